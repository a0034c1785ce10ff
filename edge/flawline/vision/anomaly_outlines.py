"""Outlines flaws from a coarse map of suspicion, to the pixel where they are darker or brighter than the rest."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Box, Image, Mask
from flawline.vision.surface_cells import CELL_PX

_MARGIN_CELLS = 2
_LEAST_CONTRAST = 4  # in robust deviations of the surroundings
_LARGEST_SHARPENED_PX = 400_000


def outline_anomalies(
    suspicion: NDArray[np.float32], limit: float, extent: float, image: Image
) -> Iterator[tuple[float, Box, Mask]]:
    """The peak, box and mask of each area above `extent` that reaches `limit`. `suspicion` has one value a cell."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((suspicion >= extent).astype(np.uint8))
    for label in np.unique(labels[suspicion >= limit]):
        left, top, width, height = stats[label, :4].tolist()
        left, top, right, bottom = (
            max(left - _MARGIN_CELLS, 0),
            max(top - _MARGIN_CELLS, 0),
            left + width + _MARGIN_CELLS,
            top + height + _MARGIN_CELLS,
        )
        own = labels[top:bottom, left:right] == label
        pixels = image[top * CELL_PX : bottom * CELL_PX, left * CELL_PX : right * CELL_PX]
        rough = cv2.resize(own.astype(np.uint8) * 255, None, fx=CELL_PX, fy=CELL_PX)[: len(pixels), : pixels.shape[1]]
        mask = _sharpened(rough >= min(128, rough.max()), pixels)
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        box = left * CELL_PX + x, top * CELL_PX + y, left * CELL_PX + x + width, top * CELL_PX + y + height
        yield float(suspicion[top:bottom, left:right][own].max()), box, mask[y : y + height, x : x + width]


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
