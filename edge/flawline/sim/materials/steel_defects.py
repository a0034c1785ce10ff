"""The six defects of hot-rolled strip. Each gives its change of brightness, as a share, and its true mask."""

from collections.abc import Callable

import numpy as np

from flawline.imaging.noise import Field, ragged_radius, smooth_noise
from flawline.types import Mask

Mark = tuple[np.ndarray, Mask]

_MARGIN = 1.5  # a canvas is this many times as large as the blob on it, so that a ragged edge fits


def _inclusion(random: np.random.Generator) -> Mark:
    """Slag, drawn out by the rolls into a dark, streaky lens."""
    radius = _blob(random, random.uniform(60, 160), random.uniform(11, 22), 0.2)
    radius += 0.16 * smooth_noise(random, radius.shape, (22, 3.5))
    streaks = 1 + 0.3 * smooth_noise(random, radius.shape, (9, 2.5))
    return -random.uniform(0.22, 0.34) * streaks * _cover(radius, 0.3), radius < 1


def _patch(random: np.random.Generator) -> Mark:
    """Oxide that the descaler left: nearly black, with a crumbling edge."""
    radius = _blob(random, random.uniform(55, 130), random.uniform(38, 70), 0.25)
    radius += 0.04 * smooth_noise(random, radius.shape, (8, 6)) + 0.03 * smooth_noise(random, radius.shape, (2, 2))
    mottle = 1 + 0.07 * smooth_noise(random, radius.shape, (9, 7)) + 0.07 * smooth_noise(random, radius.shape, (2, 2))
    return -random.uniform(0.55, 0.68) * mottle * _cover(radius, 0.25), radius < 1


def _scratch(random: np.random.Generator) -> Mark:
    """Bare metal, in grooves along the strip."""
    length, width = int(random.integers(110, 260)), random.uniform(5, 12)
    along = np.linspace(-1.1, 1.1, length, dtype=np.float32)[:, None]
    across = np.arange(-20, 21, dtype=np.float32) - random.uniform(-5, 5) * along
    radius = np.maximum(np.abs(across) / (width / 2), along**8)
    grooves = 1 + 0.25 * smooth_noise(random, radius.shape, (90, 2)) + 0.1 * smooth_noise(random, radius.shape, (5, 2))
    return random.uniform(0.45, 0.8) * grooves * _cover(radius, 0.4), radius < 1


def _pits(random: np.random.Generator) -> Mark:
    radius = _field(random)
    pits = np.clip(smooth_noise(random, radius.shape, (4, 3)) - 0.5, 0, 1.3)
    return random.uniform(0.17, 0.24) * (0.2 - pits) * _cover(radius, 0.2), radius < 1


def _scale(random: np.random.Generator) -> Mark:
    """Flakes of oxide pressed into a roughened surface."""
    radius = _field(random)
    flakes = smooth_noise(random, radius.shape, (4.5, 7)) + 0.45 * smooth_noise(random, radius.shape, (2, 2))
    shade = 0.05 * smooth_noise(random, radius.shape, (1.6, 2.5)) - 0.3 * np.clip(flakes - 1.1, 0, 1)
    return shade * _cover(radius, 0.2), radius < 1


def _crazing(random: np.random.Generator) -> Mark:
    """A net of fine cracks, mostly across the strip, in a coarse grain."""
    radius = _field(random)
    ridges = smooth_noise(random, radius.shape, (13, 42)) + 0.3 * smooth_noise(random, radius.shape, (5, 5))
    cracks = np.clip(1 - np.abs(ridges) / 0.2, 0, 1) * np.clip(
        0.7 + 0.5 * smooth_noise(random, radius.shape, (14, 14)), 0, 1
    )
    shade = 0.04 + 0.12 * smooth_noise(random, radius.shape, (1.8, 1.8)) - 0.42 * cracks
    return shade * _cover(radius, 0.2), radius < 1


def _field(random: np.random.Generator) -> Field:
    return _blob(random, random.uniform(90, 150), random.uniform(90, 150), 0.12)


def _blob(random: np.random.Generator, length_px: float, width_px: float, raggedness: float) -> np.ndarray:
    """Each pixel's distance from the middle, with 1 on a ragged outline of about this size."""
    along = np.linspace(-_MARGIN, _MARGIN, round(_MARGIN * length_px), dtype=np.float32)[:, None]
    across = np.linspace(-_MARGIN, _MARGIN, round(_MARGIN * width_px), dtype=np.float32)
    outline = ragged_radius(random, np.arctan2(along, across), raggedness)
    return np.hypot(along, across) / np.minimum(outline, 0.8 * _MARGIN)


def _cover(radius: Field, softness: float) -> Field:
    return np.clip(0.5 + (1 - radius) / softness, 0, 1)


KINDS: dict[str, Callable[[np.random.Generator], Mark]] = {
    "crazing": _crazing,
    "inclusion": _inclusion,
    "patches": _patch,
    "pitted_surface": _pits,
    "rolled-in_scale": _scale,
    "scratches": _scratch,
}
