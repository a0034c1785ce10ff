"""Brings a picture to another scale."""

import cv2

from flawline.types import Image

_ALIASES_BELOW = 0.6  # above it, the quicker interpolation loses nothing


def zoomed(image: Image, zoom: float) -> Image:
    if zoom == 1:
        return image
    size = max(round(image.shape[1] * zoom), 1), max(round(image.shape[0] * zoom), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < _ALIASES_BELOW else cv2.INTER_LINEAR)
