"""Brings photos of any size to the one at which wood is described."""

import cv2
import numpy as np

from flawline.types import Image

SMALLEST_SIDE_PX = 96
_WORKING_SIDE_PX = 384
_LARGEST_ZOOM = 0.75  # a camera's finest detail is mostly noise and sharpening
_LONGEST_SHAPE = 2
_BLOCK_PX = 4
_SMALLEST_VIEW_PX = 64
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


def working_view(image: Image, side_px: float) -> Image:
    """Resized, and without the black surround that a lens tube or a turned picture leaves."""
    image = with_short_side(image, side_px)
    blocks = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=1 / _BLOCK_PX, fy=1 / _BLOCK_PX, interpolation=cv2.INTER_AREA
    )
    black = (blocks < _SURROUND_SHARE * np.quantile(blocks, 0.75)).astype(np.uint8)
    # Pores are black too, but small.
    surround = cv2.dilate(cv2.erode(black, np.ones((5, 5), np.uint8)), np.ones((7, 7), np.uint8))
    left, top, right, bottom = 0, 0, surround.shape[1], surround.shape[0]
    while min(right - left, bottom - top) * _BLOCK_PX >= _SMALLEST_VIEW_PX:
        part = surround[top:bottom, left:right]
        shares = [part[:, 0].mean(), part[0].mean(), part[:, -1].mean(), part[-1].mean()]
        if not any(shares):
            return image[top * _BLOCK_PX : bottom * _BLOCK_PX, left * _BLOCK_PX : right * _BLOCK_PX]
        side = np.argmax(shares)
        left, top, right, bottom = left + (side == 0), top + (side == 1), right - (side == 2), bottom - (side == 3)
    return image
