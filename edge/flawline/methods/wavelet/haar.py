"""The Haar wavelet transform in integers.

Nothing is divided, so nothing is rounded: a coefficient of scale j is 2**j times the orthonormal one. Four scales of
8-bit pixels just fit 16 bits: sums reach 256 x 255, details 128 x 255.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image

SCALES = 4
BANDS = 3
ROOT_PX = 2**SCALES


def padded_to_roots(grey: Image) -> Image:
    """The picture mirrored out at its right and bottom to whole blocks of the coarsest scale."""
    below, right = (-length % ROOT_PX for length in grey.shape)
    return cv2.copyMakeBorder(grey, 0, below, 0, right, cv2.BORDER_REFLECT) if below or right else grey


@kernel
def haar_step(plane: NDArray[np.unsignedinteger]) -> tuple[NDArray[np.uint16], NDArray[np.int16]]:
    """The sums of 2 x 2 blocks, and their horizontal, vertical and diagonal details as 3 x height/2 x width/2."""
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    sums = np.empty((height, width), np.uint16)
    details = np.empty((BANDS, height, width), np.int16)
    for y in range(height):
        upper, lower = plane[2 * y], plane[2 * y + 1]
        total, horizontal, vertical, diagonal = sums[y], details[0, y], details[1, y], details[2, y]
        for x in range(width):
            a, b = np.int32(upper[2 * x]), np.int32(upper[2 * x + 1])
            c, d = np.int32(lower[2 * x]), np.int32(lower[2 * x + 1])
            total[x] = a + b + c + d
            horizontal[x] = a + b - c - d
            vertical[x] = a - b + c - d
            diagonal[x] = a - b - c + d
    return sums, details


@kernel
def haar_details(grey: Image) -> tuple[NDArray[np.int16], ...]:
    """The details of scales 1 to 4, of a picture whose sides are multiples of ROOT_PX."""
    sums, first = haar_step(grey)
    sums, second = haar_step(sums)
    sums, third = haar_step(sums)
    return first, second, third, haar_step(sums)[1]
