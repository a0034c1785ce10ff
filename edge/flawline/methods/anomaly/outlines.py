"""Outlines flaws from a coarse map of anomaly logits, to the pixel where they are darker or brighter than the rest."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.masks import contours
from flawline.imaging.outlines import cropped, enlarged, seeded_shapes
from flawline.methods.anomaly.features import CELL_PX
from flawline.types import Box, Image, Mask

_MARGIN_CELLS = 2
_FINE_EXTENT = -2.1  # in logits; a good piece is hardly anywhere above it
_COARSE_EXTENT = -1.0  # but a piece of another lot can be, in the coarse map
_ECHO = np.ones((9, 9), np.uint8)  # in cells: so far round a small flaw, the coarse map still answers to it
_LEAST_CONTRAST = 3  # in robust deviations of the surroundings
_LARGEST_SHARPENED_PX = 400_000

Map = NDArray[np.float32]


def outline_anomalies(fine: Map, coarse: Map, limit: float, image: Image) -> Iterator[tuple[float, Box, Mask]]:
    """The peak, box and mask of each flaw. The maps have one value a cell. A flaw reaches `limit`
    somewhere, and goes on as far as they stay suspect.

    The coarse map widens an outline only where it sees more than the echo of what the fine map has found.
    """
    if max(fine.max(), coarse.max()) < limit:
        return
    marks = seeded_shapes(fine >= min(limit, _FINE_EXTENT), fine >= limit, 0.0, 8)
    unexplained = cv2.dilate(marks.astype(np.uint8), _ECHO) == 0
    flawed = marks | seeded_shapes(coarse >= min(limit, _COARSE_EXTENT), (coarse >= limit) & unexplained, 0.0, 8)
    # A large stain may stand out only along its rim.
    filled = cv2.drawContours(flawed.astype(np.uint8), contours(flawed), -1, 1, cv2.FILLED)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(filled)
    for label in range(1, count):
        left, top = np.maximum(stats[label, :2] - _MARGIN_CELLS, 0).tolist()
        right, bottom = (stats[label, :2] + stats[label, 2:4] + _MARGIN_CELLS).tolist()
        cells = np.s_[top:bottom, left:right]
        own = labels[cells] == label
        mask = _in_pixels(own, image[top * CELL_PX : bottom * CELL_PX, left * CELL_PX : right * CELL_PX])
        peak = max(fine[cells][own].max(), coarse[cells][own].max())
        yield float(peak), *cropped(mask, left * CELL_PX, top * CELL_PX)


def _in_pixels(cells: Mask, pixels: Image) -> Mask:
    rough = enlarged(cells.astype(np.uint8) * 255, CELL_PX)[: len(pixels), : pixels.shape[1]]
    return _sharpened(rough >= min(128, rough.max()), pixels)


def _sharpened(rough: Mask, pixels: Image) -> Mask:
    """The pixels that stand out by half as much as the plainest do; all of `rough` if it differs only in texture."""
    if rough.all() or rough.size > _LARGEST_SHARPENED_PX:
        return rough
    smooth = cv2.GaussianBlur(pixels, (5, 5), 1)
    ground = np.median(smooth[::2, ::2][~rough[::2, ::2]], axis=0) if not rough[::2, ::2].all() else smooth[0, 0]
    contrast = cv2.cvtColor(cv2.absdiff(smooth, np.full_like(smooth, ground)), cv2.COLOR_BGR2GRAY)
    peak = int(contrast[rough].max())
    if peak < _LEAST_CONTRAST * (1.5 * np.median(contrast[~rough]) + 1):
        return rough
    return rough & (contrast >= peak / 2)
