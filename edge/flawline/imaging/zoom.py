"""Brings a picture to another scale."""

import cv2
import numpy as np

from flawline.types import Image

_ALIASES_BELOW = 0.6  # above it, the quicker interpolation loses nothing


def zoomed(image: Image, across: float, along: float | None = None) -> Image:
    """Enlarged by these factors, which are the same unless `along` is given."""
    along = along or across
    while max(across, along) <= 0.5:  # area averaging is quick only by two
        image, across, along = halved(image), 2 * across, 2 * along
    if across == along == 1:
        return image
    size = max(round(image.shape[1] * across), 1), max(round(image.shape[0] * along), 1)
    shrinks = max(across, along) < _ALIASES_BELOW or (min(across, along) < 0.5 and max(across, along) <= 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def halved(image: np.ndarray, times: int = 1) -> np.ndarray:
    """By means of 2 x 2 pixels; an odd side is made even first."""
    for _ in range(times):
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image
