"""Gathers fused labels into suspect regions: found at scale 3, and outlined at scale 1."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.outlines import cropped
from flawline.methods.wavelet.fusion import Labels
from flawline.methods.wavelet.haar import padded_to_roots
from flawline.methods.wavelet.markov_tree import UNITS_PER_NAT, Ratios
from flawline.methods.wavelet.region_features import region_features
from flawline.types import Box, Image, Mask

REGION_SCALE = 3  # the paper's choice: the finest scale with few false blocks
_REGION_PX = 2**REGION_SCALE
_FINE_BLOCKS = _REGION_PX // 2
_LEAST_NATS = 6
_EVEN_NATS = 200  # a region with this much evidence is as likely a defect as not
_STRONGEST_NATS = 12  # of one block, so that a region needs some extent as well as contrast


class Suspects:
    """The regions of a grey picture that have some evidence, from its ratios and fused labels, fine to coarse."""

    def __init__(self, grey: Image, ratios: tuple[Ratios, ...], fused: Sequence[Labels]) -> None:
        # Blocks that lie wholly in the mirrored margin belong to no region.
        rows, columns = (-(-side // _REGION_PX) for side in grey.shape)
        count, self._regions = cv2.connectedComponents(fused[REGION_SCALE - 1][:rows, :columns])
        self._evidence_nats, self._boxes = _measure(self._regions, count, ratios[REGION_SCALE - 1])
        self._chosen = np.flatnonzero(self._evidence_nats >= _LEAST_NATS)
        self._grey, self._ratios, self._finest = grey, ratios, fused[0]

    def odds(self) -> NDArray[np.float64]:
        """Each one's log-odds of being a defect, by the trees alone."""
        return np.log(self._evidence_nats[self._chosen] / _EVEN_NATS)

    def features(self) -> NDArray[np.float64]:
        grey = padded_to_roots(self._grey)
        return region_features(grey, self._ratios, self._regions, self._chosen, self._boxes, self._evidence_nats)

    def outline(self, index: int) -> tuple[Box, Mask]:
        """Cut to the picture's own size. Where scale 1 keeps nothing of a region, its blocks are its outline."""
        region, (height_px, width_px) = int(self._chosen[index]), self._grey.shape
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
