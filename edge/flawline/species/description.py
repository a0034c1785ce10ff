"""Turns a photo of wood into numbers that hardly change with its turn or its lamp."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.models.backbone import Backbone
from flawline.types import Floats, Image

VERSION = 3
"""Rises whenever the numbers change, so that libraries describe their photos anew."""
LENGTH = 1888
QUARTERS = 4

_TURNS_DEGREES = (22.5, 67.5, 292.5, 337.5)  # none is upright, so all are resampled alike
_STRIDE_PX = 32
_LIGHT_BLOCK_PX = 16
_LIGHT_SPREAD_BLOCKS = 4


@dataclass(frozen=True, eq=False)
class Description:
    """The mean and deviation of each of the backbone's maps, over all turns."""

    whole: Floats
    quarters: Floats  # they show what varies within one piece of wood


def describe(image: Image) -> Description:
    """`image` is a `working_view`."""
    relative, quarters = _relative_to_light(image), _quarters(*image.shape[:2])
    turns = (
        (_turned(relative, turn, cv2.BORDER_REFLECT), _turned(quarters, turn, cv2.BORDER_CONSTANT))
        for turn in _TURNS_DEGREES
    )
    moments = np.mean([_moments(*turn) for turn in turns], axis=0)
    return Description(_mean_and_deviation(moments.mean(axis=1)), _mean_and_deviation(moments))


def _relative_to_light(image: Image) -> Floats:
    """Each colour over its own mean round about. That takes out the lamp's colour, strength and fall-off."""
    height, width = image.shape[:2]
    pixels = image.astype(np.float32)
    blocks = cv2.resize(pixels, (width // _LIGHT_BLOCK_PX, height // _LIGHT_BLOCK_PX), interpolation=cv2.INTER_AREA)
    light = cv2.GaussianBlur(blocks, (0, 0), _LIGHT_SPREAD_BLOCKS, borderType=cv2.BORDER_REFLECT)
    return pixels / cv2.resize(light + 1, (width, height)) - 1


def _quarters(height: int, width: int) -> Floats:
    """One plane for each quarter of the picture, which is 1 inside it."""
    return cv2.resize(
        np.eye(QUARTERS, dtype=np.float32).reshape(2, 2, QUARTERS), (width, height), interpolation=cv2.INTER_NEAREST
    )


def _turned(planes: Floats, degrees: float, border: int) -> Floats:
    height, width = planes.shape[:2]
    upright = abs(math.cos(math.radians(degrees))) > 0.5**0.5
    # The network's outermost cells see its padding. A margin keeps them off the wood, or small photos would differ.
    size = [(math.ceil(side / _STRIDE_PX) + 2) * _STRIDE_PX for side in (width, height)[:: 1 if upright else -1]]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    matrix[:, 2] += np.subtract(size, (width, height)) / 2
    smoothly = cv2.INTER_CUBIC if border == cv2.BORDER_REFLECT else cv2.INTER_NEAREST
    return cv2.warpAffine(planes, matrix, size, flags=smoothly, borderMode=border)


def _moments(relative: Floats, quarters: Floats) -> Floats:
    """2 x quarters x maps: the mean and the mean square. What the turn mirrored in has no weight."""
    moments = []
    for maps in Backbone().maps(relative):
        weights = cv2.resize(quarters, maps.shape[:0:-1], interpolation=cv2.INTER_AREA).reshape(-1, QUARTERS) + 1e-9
        weights /= weights.sum(axis=0)
        values = maps.reshape(len(maps), -1).T
        moments.append([weights.T @ values, weights.T @ values**2])
    return np.concatenate(moments, axis=2)


def _mean_and_deviation(moments: Floats) -> Floats:
    mean, mean_square = moments
    return np.concatenate([mean, np.sqrt(np.maximum(mean_square - mean**2, 0))], axis=-1)
