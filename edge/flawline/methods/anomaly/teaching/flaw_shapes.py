"""The outlines of made-up flaws, each as a small picture that is 255 inside."""

import math

import cv2
import numpy as np

from flawline.types import Image

_SUBPIXEL_BITS = 3
_PAD_PX = 8
_CRACK_STEP_PX = 5


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def blob(random: np.random.Generator, least_radius_px: float, most_radius_px: float) -> Image:
    corners = random.integers(5, 14)
    angles = math.tau * (0.4 * np.sort(random.random(corners)) + 0.6 * np.arange(corners) / corners)
    radii = log_uniform(random, least_radius_px, most_radius_px) * np.exp(random.normal(0, 0.2, corners))
    stretch = log_uniform(random, 1, 1.9)
    points = radii * (np.cos(angles) * stretch + 1j * np.sin(angles) / stretch)
    return _drawn(points * np.exp(1j * random.uniform(0, math.pi)))


def crack(random: np.random.Generator) -> Image:
    """Many run along the belt or across it, as scratches and streaks do."""
    steps = int(log_uniform(random, 20, 200) / _CRACK_STEP_PX)
    start = random.uniform(0, math.tau) if random.random() < 0.6 else random.integers(4) * math.pi / 2
    bending = np.cumsum(random.normal(0, log_uniform(random, 0.01, 0.25), steps))
    jitter = random.normal(0, log_uniform(random, 0.01, 0.4), steps)
    return _drawn(np.cumsum(_CRACK_STEP_PX * np.exp(1j * (start + bending + jitter))), int(log_uniform(random, 1, 6)))


def patch(random: np.random.Generator) -> Image:
    """A large area: ragged, or a band that lies nearly square to the belt."""
    if random.random() < 0.4:
        return blob(random, 30, 100)
    size = log_uniform(random, 40, 250), log_uniform(random, 40, 250)
    return _drawn(cv2.boxPoints(((0, 0), size, random.normal(0, 12))) @ np.array([1, 1j]))


def _drawn(points: np.ndarray, line_px: int | None = None) -> Image:
    """`points` are x + iy. They are joined by a line, or else filled."""
    corners = np.stack([points.real, points.imag], axis=1)
    corners -= corners.min(axis=0) - _PAD_PX
    shape = np.zeros(corners.max(axis=0)[::-1].astype(int) + _PAD_PX + 1, np.uint8)
    fixed = [(corners * 2**_SUBPIXEL_BITS).astype(np.int32)]
    if line_px:
        return cv2.polylines(shape, fixed, False, 255, line_px, cv2.LINE_AA, _SUBPIXEL_BITS)
    return cv2.fillPoly(shape, fixed, 255, cv2.LINE_AA, _SUBPIXEL_BITS)
