"""Colour and texture of the windows of a grid (Celis-Escudero et al., classification of woods by CBIR)."""

import numpy as np
from numpy.typing import NDArray

from flawline.types import Image

_LEVELS = 256


def to_hsi(image: Image) -> Image:
    """Hue, saturation and intensity, each from 0 to 255. A grey pixel has hue and saturation 0."""
    blue, green, red = np.moveaxis(image.astype(np.float32), 2, 0)
    intensity = (red + green + blue) / 3
    saturation = (intensity - np.minimum(np.minimum(red, green), blue)) / np.maximum(intensity, 1e-6)
    hue = np.arctan2(np.float32(3**0.5) * (green - blue), 2 * red - green - blue) / (2 * np.pi) % 1
    return np.rint(np.stack([hue * 255, saturation * 255, intensity], axis=2)).astype(np.uint8)


def homogeneity(windows: Image) -> NDArray[np.float32]:
    """The sum of P(i, j) / (1 + (i - j)²) for each window in the last two axes.

    P is the co-occurrence of a level with its right-hand neighbour. The sum is a mean over those pairs, so the matrix
    is never built. The paper prints (i + j)², which is not homogeneity.
    """
    weights = 1 / (1 + np.arange(_LEVELS, dtype=np.float32) ** 2)
    return weights[np.abs(np.diff(windows.astype(np.int16), axis=-1))].mean(axis=(-2, -1))


def window_statistics(image: Image, grid: int = 10) -> NDArray[np.float32]:
    """grid² x 9: the mean, deviation and homogeneity of hue, then of saturation, then of intensity."""
    height, width = image.shape[0] // grid, image.shape[1] // grid
    hsi = to_hsi(image[: height * grid, : width * grid])
    windows = hsi.reshape(grid, height, grid, width, 3).transpose(0, 2, 4, 1, 3).reshape(grid * grid, 3, height, width)
    statistics = windows.mean(axis=(2, 3)), windows.std(axis=(2, 3)), homogeneity(windows)
    return np.stack(statistics, axis=2).reshape(grid * grid, 9).astype(np.float32)
