"""Shows a picture as another lamp and camera would."""

from functools import cache

import cv2
import numpy as np

from flawline.types import Image
from flawline_tools.train.detector.recipe import Variation

_NOISE_SIDE_PX = 640
_LUMA = np.array([[0.114, 0.587, 0.299]] * 3)


def factor(random: np.random.Generator, most: float) -> float:
    """Between 1 / most and most, more often near 1."""
    return most ** (random.random() - random.random()) if random.random() < 0.5 else most ** random.uniform(-1, 1)


def augment_light(image: Image, variation: Variation, random: np.random.Generator) -> Image:
    """Takes B, G, R and ignores a fourth channel."""
    image = cv2.cvtColor(image, cv2.COLOR_BGRA2BGR) if image.shape[2] == 4 else image
    if random.random() < variation.blur_share:
        image = _blurred(image, random)
    image = cv2.transform(image, _colour_matrix(image, variation, random))
    if random.random() < variation.noise_share:
        height, width = image.shape[:2]
        top, left = random.integers(_NOISE_SIDE_PX - height + 1), random.integers(_NOISE_SIDE_PX - width + 1)
        strength = random.uniform(0.05, 0.5)
        noise = _noise()[random.integers(2), top : top + height, left : left + width]
        image = cv2.addWeighted(image, 1, noise, strength, -128 * strength)
    return image


def _colour_matrix(image: Image, variation: Variation, random: np.random.Generator) -> np.ndarray:
    warmth, green = factor(random, variation.tint), factor(random, variation.tint**0.3)
    saturation = factor(random, variation.tint**1.5)
    gains = factor(random, variation.exposure) * np.array([[1 / warmth], [green], [warmth]])
    mix = gains * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    if random.random() < variation.grey_share:
        mix = _LUMA @ mix
    contrast = factor(random, variation.contrast)
    mean = mix @ cv2.mean(image[::8])[:3]
    return np.column_stack([contrast * mix, (1 - contrast) * mean])


def _blurred(image: Image, random: np.random.Generator) -> Image:
    length = int(random.integers(2, 5))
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
