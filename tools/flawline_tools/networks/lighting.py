"""Shows a picture as another lamp and camera would."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from flawline.types import Image

_NOISE_SIDE_PX = 640
_BRIGHTEST_MEAN = 205
_LUMA = np.array([[0.114, 0.587, 0.299]] * 3)


@dataclass(frozen=True)
class Lighting:
    """A `_share` is the share of pictures changed that way."""

    exposure: float = 1.6  # up to this many times brighter or darker
    dim_share: float = 0.0  # darker again by up to half, as a dark material is
    tint: float = 1.25  # likewise for red against blue
    contrast: float = 1.3
    grey_share: float = 0.03
    blur_share: float = 0.15
    noise_share: float = 0.3


def factor(random: np.random.Generator, most: float) -> float:
    """Between 1 / most and most, more often near 1."""
    return most ** (random.random() - random.random()) if random.random() < 0.5 else most ** random.uniform(-1, 1)


def augment_light(image: Image, lighting: Lighting, random: np.random.Generator) -> Image:
    if random.random() < lighting.blur_share:
        image = _blurred(image, random)
    image = cv2.transform(image, _colour_matrix(image, lighting, random))
    if random.random() < lighting.noise_share:
        height, width = image.shape[:2]
        top, left = random.integers(_NOISE_SIDE_PX - height + 1), random.integers(_NOISE_SIDE_PX - width + 1)
        strength = random.uniform(0.05, 0.35)
        noise = _noise()[random.integers(2), top : top + height, left : left + width]
        image = cv2.addWeighted(image, 1, noise, strength, -128 * strength)
    return image


def _colour_matrix(image: Image, lighting: Lighting, random: np.random.Generator) -> np.ndarray:
    warmth, green = factor(random, lighting.tint), factor(random, lighting.tint**0.3)
    saturation = factor(random, lighting.tint**1.5)
    gains = factor(random, lighting.exposure) * np.array([[1 / warmth], [green], [warmth]])
    if random.random() < lighting.dim_share:
        gains *= random.uniform(0.45, 0.8)
    mix = gains * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    if random.random() < lighting.grey_share:
        mix = _LUMA @ mix
    contrast = factor(random, lighting.contrast)
    mean = mix @ cv2.mean(image[::8])[:3]
    if mean[1] > _BRIGHTEST_MEAN:  # or labelled defects would vanish in saturation
        mix, mean = mix * _BRIGHTEST_MEAN / mean[1], mean * _BRIGHTEST_MEAN / mean[1]
    return np.column_stack([contrast * mix, (1 - contrast) * mean])


def _blurred(image: Image, random: np.random.Generator) -> Image:
    length = int(random.integers(2, 4))
    # Spread over an odd number of pixels, so that the picture does not shift against its labels.
    smear = np.convolve(np.ones(length), [0.5, 0.5] if length % 2 == 0 else [1]) / length
    still, soft = np.ones(1), np.array([0.25, 0.5, 0.25])
    across, along = ((smear, still), (still, smear), (soft, soft))[random.integers(3)]
    return cv2.sepFilter2D(image, -1, across, along)


@cache
def _noise() -> Image:
    """Coloured and grey, around 128; drawing it afresh would take longer than the rest of a patch."""
    noise = np.random.default_rng(0).normal(128, 16, (2, _NOISE_SIDE_PX, _NOISE_SIDE_PX, 3)).astype(np.uint8)
    noise[1] = noise[1, ..., :1]
    return noise
