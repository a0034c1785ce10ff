"""Blends a tight crop of a defect into a patch."""

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Image
from flawline_tools.train.detector.targets import half_extents

LIT_LEVEL = 45  # green below this is taken for the belt


@kernel
def paste(patch: Image, crop: Image, defect: np.ndarray, others: np.ndarray) -> bool:
    """Lays the crop's width and height along the defect's two axes, unless it would hide another defect or the belt.

    Both pictures have four channels. The crop takes on the patch's colour, and fades out towards its rim.
    """
    across, along = half_extents(defect)
    for other in others:
        other_across, other_along = half_extents(other)
        if abs(other[0] - defect[0]) < across + other_across and abs(other[1] - defect[1]) < along + other_along:
            return False
    left, right = max(int(defect[0] - across), 0), min(int(defect[0] + across) + 1, patch.shape[1])
    top, bottom = max(int(defect[1] - along), 0), min(int(defect[1] + along) + 1, patch.shape[0])
    ground = patch[top:bottom, left:right]
    if ground.size == 0 or (ground[::4, ::4, 1] < LIT_LEVEL).mean() > 0.03:
        return False
    gains = np.minimum(np.maximum(_rim_colour(ground) / _rim_colour(crop), 0.5), 1.7)
    _blend(ground, crop, defect[0] - left, defect[1] - top, defect[2:6], gains)
    return True


@kernel
def _rim_colour(image: Image) -> np.ndarray:
    """The mean of the outermost pixels that are neither defect nor belt."""
    height, width = image.shape[:2]
    sums, total = np.full(3, 1e-3), 1e-5
    for y in range(height):
        for x in range(0, width, 1 if y in (0, height - 1) else max(width - 1, 1)):
            weight = 1.0 if image[y, x, 3] == 0 and image[y, x, 1] >= LIT_LEVEL else 0.01
            total += weight
            for channel in range(3):
                sums[channel] += weight * image[y, x, channel]
    return sums / total


@kernel
def _blend(ground: Image, crop: Image, middle_x: float, middle_y: float, axes: np.ndarray, gains: np.ndarray) -> None:
    height, width = crop.shape[:2]
    determinant = axes[0] * axes[3] - axes[1] * axes[2]
    fade_x, fade_y = min(1 + width / 10, 8.0), min(1 + height / 10, 12.0)
    for y in range(ground.shape[0]):
        for x in range(ground.shape[1]):
            dx, dy = (x + 0.5 - middle_x) / determinant, (y + 0.5 - middle_y) / determinant
            u = (dx * axes[3] - dy * axes[2] + 1) * width / 2 - 0.5
            v = (dy * axes[0] - dx * axes[1] + 1) * height / 2 - 0.5
            if not (0 <= u < width - 1 and 0 <= v < height - 1):
                continue
            cover = min((min(u, width - 1 - u) + 0.5) / fade_x, 1.0) * min((min(v, height - 1 - v) + 0.5) / fade_y, 1.0)
            i, j = int(v), int(u)
            for channel in range(4):
                upper = crop[i, j, channel] * (j + 1 - u) + crop[i, j + 1, channel] * (u - j)
                lower = crop[i + 1, j, channel] * (j + 1 - u) + crop[i + 1, j + 1, channel] * (u - j)
                value = upper * (i + 1 - v) + lower * (v - i)
                if channel < 3:
                    value = min(value * gains[channel], 255.0) * cover + ground[y, x, channel] * (1 - cover)
                ground[y, x, channel] = value + 0.5
