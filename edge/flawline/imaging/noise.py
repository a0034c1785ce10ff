"""Random fields that drawn surfaces are made of."""

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]


def smooth_noise(random: np.random.Generator, shape: tuple[int, int], cell_px: tuple[float, float]) -> Field:
    """Values of deviation near 1 that change over `cell_px`; both pairs are rows, then columns."""
    rows, columns = (int(side / cell) + 2 for side, cell in zip(shape, cell_px, strict=True))
    coarse = random.standard_normal((rows, columns), dtype=np.float32)
    size = max(round(columns * cell_px[1]), shape[1]), max(round(rows * cell_px[0]), shape[0])
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]


def ragged_radius(random: np.random.Generator, angles: Field, raggedness: float) -> Field:
    """The radius, near 1, of a closed irregular outline at each angle."""
    orders = np.arange(2, 8)[:, None]
    around = np.linspace(-np.pi, np.pi, 129)
    waves = random.normal(0, raggedness, orders.shape) / orders * np.cos(orders * around + random.uniform(0, 7, (6, 1)))
    return np.interp(angles, around, np.exp(waves.sum(axis=0))).astype(np.float32)
