"""How rough the strip is around each block, which tells what its background should look like there."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.wavelet.haar import ROOT_PX
from flawline.types import Image

_WINDOW_ROOTS = 5
REACH_PX = _WINDOW_ROOTS // 2 * ROOT_PX


def roughness(grey: Image) -> NDArray[np.uint16]:
    """For each root block, the sum of the steps from row to row; a median of blocks, so a defect does not raise it.

    Steps along the strip, because its harmless streaks run that way.
    """
    return cv2.medianBlur(_row_steps(grey), _WINDOW_ROOTS)


def surfaces(grey: Image, limits: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """The kind of surface at each root block: how many of the rising `limits` its roughness reaches."""
    return (roughness(grey) >= limits[:, None, None]).sum(axis=0, dtype=np.uint8)


@kernel
def _row_steps(grey: Image) -> NDArray[np.uint16]:
    height, width = grey.shape
    steps = np.zeros((height // ROOT_PX, width // ROOT_PX), np.uint16)
    columns = np.empty(width, np.uint16)
    for row in range(height // ROOT_PX):
        columns[:] = 0
        for y in range(row * ROOT_PX, (row + 1) * ROOT_PX, 2):
            upper, lower = grey[y], grey[y + 1]
            for x in range(width):
                columns[x] += max(upper[x], lower[x]) - min(upper[x], lower[x])
        for column in range(width // ROOT_PX):
            total = 0
            for x in range(ROOT_PX):
                total += columns[np.uintp(column * ROOT_PX + x)]
            steps[row, column] = total
    return steps
