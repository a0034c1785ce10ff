"""Gathers fused labels into suspect regions: found at scale 3, and outlined at scale 1."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.outlines import cropped
from flawline.methods.wavelet.fusion import Labels
from flawline.methods.wavelet.haar import ROOT_PX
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
    """The regions of a grey picture that have some evidence."""

    def __init__(
        self,
        padded: Image,
        shape: tuple[int, ...],
        ratios: tuple[Ratios, ...],
        fused: Labels,
        finest: Callable[[Box], Labels],
    ) -> None:
        """`ratios` are of scales 3 and 4, and `fused` of scale 3. `finest` fuses scale 1 in a box of root blocks."""
        # Blocks that lie wholly in the mirrored margin belong to no region.
        rows, columns = (-(-side // _REGION_PX) for side in shape)
        count, self._regions = cv2.connectedComponents(fused[:rows, :columns])
        self._evidence_nats, self._boxes = _measure(self._regions, count, ratios[0])
        self._chosen = np.flatnonzero(self._evidence_nats >= _LEAST_NATS)
        self._padded, self._shape, self._ratios, self._finest = padded, shape, ratios, finest

    def odds(self) -> NDArray[np.float64]:
        """Each one's log-odds of being a defect, by the trees alone."""
        return np.log(self._evidence_nats[self._chosen] / _EVEN_NATS)

    def features(self) -> NDArray[np.float64]:
        chosen = self._chosen
        return region_features(self._padded, self._ratios, self._regions, chosen, self._boxes, self._evidence_nats)

    def outline(self, index: int) -> tuple[Box, Mask]:
        """Cut to the picture's own size. Where scale 1 keeps nothing of a region, its blocks are its outline."""
        region, (height_px, width_px) = int(self._chosen[index]), self._shape
        left, top, right, bottom = (self._boxes[region] * _REGION_PX).tolist()
        # A block's label depends on its neighbours, so a few pixels more are fused all round.
        first_x, first_y = max(left - 1, 0) // ROOT_PX, max(top - 1, 0) // ROOT_PX
        finest = self._finest((first_x, first_y, right // ROOT_PX + 1, bottom // ROOT_PX + 1))
        first = (top - first_y * ROOT_PX) // 2, (left - first_x * ROOT_PX) // 2
        for keep_all in (False, True):
            painted = _paint(self._regions, region, self._boxes[region], finest, first, keep_all)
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
def _paint(
    regions: NDArray[np.int32],
    region: int,
    box: NDArray[np.int64],
    finest: Labels,
    first: tuple[int, int],
    keep_all: bool,
) -> Labels:
    """`first` is the row and column in `finest` of the box's corner."""
    left, top, right, bottom = box
    painted = np.empty(((bottom - top) * _REGION_PX, (right - left) * _REGION_PX), np.uint8)
    pairs = painted.view(np.uint16)  # a block of scale 1 is two pixels wide
    inside = np.empty(pairs.shape[1], np.uint16)
    for row in range(top, bottom):
        for x in range(len(inside)):
            inside[x] = 0x0101 * (regions[row, left + x // _FINE_BLOCKS] == region)
        for y in range((row - top) * _FINE_BLOCKS, (row - top + 1) * _FINE_BLOCKS):
            labels, upper, lower = finest[first[0] + y, first[1] :], pairs[2 * y], pairs[2 * y + 1]
            for x in range(len(inside)):
                upper[x] = lower[x] = inside[x] * (labels[x] | keep_all)
    return painted
