"""Random textures, drawn once and then cut from, since drawing one takes longer than the rest of a patch."""

from functools import cache

import cv2
import numpy as np

from flawline.imaging.noise import Field, smooth_noise

_SIDE_PX = 512
_COUNT = 24


def cut(bank: list[Field], shape: tuple[int, ...], random: np.random.Generator) -> Field:
    """A part of one of the bank's textures, mirrored out if it is too small. Values have mean 0 and deviation 1."""
    texture, (height, width) = bank[random.integers(len(bank))], shape[:2]
    if max(height, width) > _SIDE_PX:
        texture = cv2.copyMakeBorder(texture, 0, height, 0, width, cv2.BORDER_REFLECT)
    top, left = random.integers(len(texture) - height + 1), random.integers(texture.shape[1] - width + 1)
    return texture[top : top + height, left : left + width]


@cache
def mottled() -> list[Field]:
    """Cloudy or crumbly, a few pixels to a few dozen across."""
    random = np.random.default_rng(1)
    return [_octaves(random, random.uniform(0.8, 2.5)) for _ in range(_COUNT)]


@cache
def streaky() -> list[Field]:
    """Drawn out from top to bottom, as the grain runs."""
    random = np.random.default_rng(2)
    return [_octaves(random, random.uniform(3, 14)) for _ in range(_COUNT)]


@cache
def cloudy() -> list[Field]:
    random = np.random.default_rng(3)
    return [smooth_noise(random, (_SIDE_PX,) * 2, tuple(random.uniform(70, 300, 2))) for _ in range(_COUNT)]


@cache
def sawn() -> list[Field]:
    """Torn fibres, and in most the marks of the teeth from side to side."""
    random = np.random.default_rng(4)
    shape, textures = (_SIDE_PX,) * 2, []
    for _ in range(_COUNT):
        fibres = smooth_noise(random, shape, (random.uniform(1, 4), random.uniform(1, 2)))
        teeth = smooth_noise(random, shape, (random.uniform(1.5, 6), random.uniform(20, 200)))
        textures.append(_normalised(fibres + teeth * max(random.uniform(-0.4, 1.2), 0)))
    return textures


@cache
def patterned() -> list[Field]:
    """Anything else: stripes, weaves, print, blotches and folds, at any angle."""
    random = np.random.default_rng(5)
    ys, xs = np.indices((_SIDE_PX,) * 2, np.float32)
    textures = []
    for number in range(2 * _COUNT):
        angle, period = random.uniform(0, np.pi), np.exp(random.uniform(1.2, 3.8))
        u, v = (np.sin(2 * np.pi / period * (xs * np.cos(a) + ys * np.sin(a))) for a in (angle, angle + np.pi / 2))
        noise = _octaves(random, np.exp(random.uniform(-1.5, 0.5)))
        kinds = (
            u,
            u * v,
            np.sign(u * v),
            np.maximum(u, v),
            np.sign(noise - 0.8),
            np.abs(noise),
            noise,
            np.sin(3 * noise),
        )
        textures.append(_normalised(kinds[number % len(kinds)] + random.uniform(0, 0.3) * noise))
    return textures


def _octaves(random: np.random.Generator, stretch: float) -> Field:
    finest_px, growth = random.uniform(1, 4), random.uniform(0.5, 1.4)
    sizes_px = [finest_px * 2.5**octave for octave in range(4)]
    layers = [smooth_noise(random, (_SIDE_PX,) * 2, (max(size * stretch, 1), size)) for size in sizes_px]
    return _normalised(np.sum([layer * growth**octave for octave, layer in enumerate(layers)], axis=0))


def _normalised(values: np.ndarray) -> Field:
    return ((values - values.mean()) / values.std()).astype(np.float32)
