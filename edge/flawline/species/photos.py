"""Brings photos of any size to the one at which wood is described."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Image

SMALLEST_SIDE_PX = 96
KEPT_SIDE_PX = 768
_WORKING_SIDE_PX = 384
_LARGEST_ZOOM = 0.75  # a camera's finest detail is mostly noise and sharpening
_LONGEST_SHAPE = 2
_BLOCK_PX = 8
_SURROUND_SHARE = 0.1  # of the wood's brightness


def short_side_px(image: Image) -> int:
    return min(image.shape[:2])


def working_side_px(side_px: float) -> float:
    return min(_LARGEST_ZOOM * side_px, _WORKING_SIDE_PX)


def with_short_side(image: Image, side_px: float) -> Image:
    """Resized; of a long strip, only the middle."""
    side = short_side_px(image)
    top, left = (max(length - _LONGEST_SHAPE * side, 0) // 2 for length in image.shape[:2])
    middle = image[top : top + _LONGEST_SHAPE * side, left : left + _LONGEST_SHAPE * side]
    size = round(middle.shape[1] * side_px / side), round(middle.shape[0] * side_px / side)
    return cv2.resize(middle, size, interpolation=cv2.INTER_AREA if side_px < side else cv2.INTER_CUBIC)


def wood_share(image: Image) -> NDArray[np.float32]:
    """1 on wood, and 0 on a black surround, such as a lens tube leaves. Pores are too small to count as that."""
    height, width = image.shape[:2]
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    blocks = cv2.resize(grey, (width // _BLOCK_PX, height // _BLOCK_PX), interpolation=cv2.INTER_AREA)
    black = (blocks < _SURROUND_SHARE * np.quantile(blocks, 0.75)).astype(np.uint8)
    surround = cv2.dilate(cv2.erode(black, np.ones((3, 3), np.uint8)), np.ones((7, 7), np.uint8))
    if surround.mean() > 0.9:
        return np.ones((height, width), np.float32)
    return cv2.resize(1 - surround.astype(np.float32), (width, height))
