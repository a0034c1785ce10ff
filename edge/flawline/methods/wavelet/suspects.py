"""Gathers fused labels into suspect regions: found at scale 3, and outlined at scale 1."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.outlines import cropped
from flawline.methods.wavelet.fusion import Labels
from flawline.methods.wavelet.markov_tree import UNITS_PER_NAT, Ratios
from flawline.types import Box, Mask

REGION_SCALE = 3  # the paper's choice: the finest scale with few false blocks
_REGION_PX = 2**REGION_SCALE
_FINE_BLOCKS = _REGION_PX // 2
_STRONGEST_NATS = 12  # of one block, so that a region needs some extent as well as contrast


class Suspects:
    """Regions are numbered from 1; `evidence_nats[0]`, of the background, is 0."""

    def __init__(self, labels: Labels, ratios: Ratios, finest: Labels) -> None:
        count, self._regions = cv2.connectedComponents(labels)
        self.evidence_nats, self._boxes = _measure(self._regions, count, ratios)
        self._finest = finest

    def outline(self, region: int, height_px: int, width_px: int) -> tuple[Box, Mask]:
        """Cut to the picture's own size. Where scale 1 keeps nothing of a region, its blocks are its outline."""
        left, top = (self._boxes[region, :2] * _REGION_PX).tolist()
        for keep_all in (False, True):
            painted = _paint(self._regions, region, self._boxes[region], self._finest, keep_all)
            box, mask = cropped(painted[: height_px - top, : width_px - left].view(bool), left, top)
            if mask.size:
                break
        return box, mask


@kernel
def _measure(regions: NDArray[np.int32], count: int, ratios: Ratios) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    evidence, boxes = np.zeros(count, np.int64), np.zeros((count, 4), np.int64)
    boxes[:, 0], boxes[:, 1] = regions.shape[1], regions.shape[0]
    for y in range(regions.shape[0]):
        for x in range(regions.shape[1]):
            region = regions[y, x]
            if region:
                evidence[region] += min(max(ratios[y, x] // UNITS_PER_NAT, 1), _STRONGEST_NATS)
                boxes[region, 0], boxes[region, 1] = min(boxes[region, 0], x), min(boxes[region, 1], y)
                boxes[region, 2], boxes[region, 3] = max(boxes[region, 2], x + 1), y + 1
    return evidence, boxes


@kernel
def _paint(regions: NDArray[np.int32], region: int, box: NDArray[np.int64], finest: Labels, keep_all: bool) -> Labels:
    left, top, right, bottom = box
    painted = np.empty(((bottom - top) * _REGION_PX, (right - left) * _REGION_PX), np.uint8)
    pairs = painted.view(np.uint16)  # a block of scale 1 is two pixels wide
    inside = np.empty(pairs.shape[1], np.uint16)
    for row in range(top, bottom):
        for x in range(len(inside)):
            inside[x] = 0x0101 * (regions[row, left + x // _FINE_BLOCKS] == region)
        for y in range(row * _FINE_BLOCKS, (row + 1) * _FINE_BLOCKS):
            labels = finest[y, left * _FINE_BLOCKS : right * _FINE_BLOCKS]
            upper, lower = pairs[2 * (y - top * _FINE_BLOCKS)], pairs[2 * (y - top * _FINE_BLOCKS) + 1]
            for x in range(len(inside)):
                upper[x] = lower[x] = inside[x] * (labels[x] | keep_all)
    return painted
