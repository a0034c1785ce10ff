"""The brightness, noise and detail of a picture, estimated from sixteen small patches of its green band."""

from typing import NamedTuple

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Floats, Image

PATCH_PX = 32
_PATCHES = 16
_PATCHES_APART_PX = 4 * PATCH_PX  # in a smaller picture they overlap, and their means say nothing
_OCTAVES = 4  # blocks of 1, 2, 4 and 8 px
_QUADS_PER_SIDE = 12
_MOSAIC_CONTRAST, _MOSAIC_AGREEMENT = 0.015, 0.8


class Survey(NamedTuple):
    """Noise and detail are standard deviations over the brightness, so the exposure cancels out."""

    level: float
    """Of the brightest band, 0 to 255."""
    noise: float
    detail: tuple[float, float, float, float]
    """In blocks of 2 px across and along the grain, then in blocks of 4 px; the noise is taken off."""
    structure: tuple[float, float]
    """The variation of 8 px blocks, then of the patches, over that of pixels. White noise gives 1/8 and 1/32."""
    coherence: float
    """Of the structure tensor: 0 for a texture with no direction, 1 for parallel lines."""


def survey(image: Image) -> Survey:
    """Level and detail are upper quartiles of the patches, so that a large flat defect does not lower them."""
    level, noise, fine_across, fine_along, across, along, blocks, coherence, patches = _survey(image).tolist()
    if min(image.shape[:2]) < _PATCHES_APART_PX:
        patches = 1
    return Survey(level, noise, (fine_across, fine_along, across, along), (blocks, patches), coherence)


@kernel
def is_mosaic(image: Image) -> bool:
    """Whether the same pattern repeats in nearly every 2 x 2 block, as in a Bayer picture that was never demosaiced."""
    rows, columns = image.shape[0] // 2, image.shape[1] // 2
    if min(rows, columns) < _QUADS_PER_SIDE:
        return False
    signed, absolute, total = np.zeros(3), np.zeros(3), 1.0
    for row in range(_QUADS_PER_SIDE):
        y = 2 * ((2 * row + 1) * rows // (2 * _QUADS_PER_SIDE))
        for column in range(_QUADS_PER_SIDE):
            x = 2 * ((column * _QUADS_PER_SIDE + row) * columns // _QUADS_PER_SIDE**2)
            a, b = float(image[y, x, 1]), float(image[y, x + 1, 1])
            c, d = float(image[y + 1, x, 1]), float(image[y + 1, x + 1, 1])
            total += a + b + c + d
            for index, detail in enumerate((a + b - c - d, a - b + c - d, a - b - c + d)):
                signed[index] += detail
                absolute[index] += abs(detail)
    return bool((np.abs(signed) > np.maximum(_MOSAIC_AGREEMENT * absolute, _MOSAIC_CONTRAST * total)).any())


@kernel
def _survey(image: Image) -> Floats:
    patches, levels = _patches(image)
    noise = _noise_variance(patches)
    energies = np.empty((_OCTAVES, 2, _PATCHES), np.float32)
    values = np.empty((8, _PATCHES), np.float32)
    for octave in range(_OCTAVES):
        _curvature(patches, energies[octave])
        patches = _halved(patches)
        if octave == 0:
            values[7] = _coherence(patches)
    for patch in range(_PATCHES):
        green = patches[0, patch] + 1
        values[0, patch], values[1, patch] = levels[patch], np.sqrt(noise[patch]) / green
        for octave in (1, 2):
            one, other = energies[octave, 0, patch], energies[octave, 1, patch]
            for index, energy in enumerate((max(one, other), min(one, other))):
                values[2 * octave + index, patch] = np.sqrt(max(energy - noise[patch] / 4**octave, 0)) / green
        values[6, patch] = np.sqrt(energies[-1, :, patch].sum() / (energies[0, :, patch].sum() + 1e-6))
    summary = np.empty(len(values) + 1, np.float32)
    for index, quarter in enumerate((3, 2, 3, 3, 3, 3, 2, 2)):
        summary[index] = _ranked(values[index], quarter * _PATCHES // 4)
    spread = (_ranked(patches[0], _PATCHES - 3) - _ranked(patches[0], 2)) / 2  # about one standard deviation
    summary[-1] = spread / np.sqrt(_ranked(energies[0, 0], _PATCHES // 2) + 1e-6)
    return summary


@kernel
def _patches(image: Image) -> tuple[Floats, Floats]:
    """Rows x (columns x patches), so that every later loop works on all patches at once; and each one's level.

    The patches lie on a lattice in which no two share a row or a column. A small picture's last pixels are repeated.
    """
    height, width = image.shape[:2]
    patches, levels = np.empty((PATCH_PX, PATCH_PX * _PATCHES), np.float32), np.zeros(_PATCHES, np.float32)
    for patch in range(_PATCHES):
        top = max(height - PATCH_PX, 0) * (2 * patch + 1) // (2 * _PATCHES)
        left = max(width - PATCH_PX, 0) * (2 * (7 * patch % _PATCHES) + 1) // (2 * _PATCHES)
        for y in range(PATCH_PX):
            pixels, row = image[min(top + y, height - 1)], patches[y]
            for x in range(PATCH_PX):
                row[np.uintp(x * _PATCHES + patch)] = pixels[np.uintp(min(left + x, width - 1)), 1]
            x = min(left + y, width - 1)
            levels[patch] += max(pixels[x, 0], pixels[x, 1], pixels[x, 2]) / PATCH_PX
    return patches, levels


@kernel
def _noise_variance(patches: Floats) -> Floats:
    """From the diagonal Haar details, which straight grain leaves empty (Donoho and Johnstone, 1994)."""
    sums = np.zeros(patches.shape[1] - _PATCHES, np.float32)
    for y in range(0, len(patches), 2):
        a, b, c, d = patches[y], patches[y, _PATCHES:], patches[y + 1], patches[y + 1, _PATCHES:]
        for i in range(len(sums)):
            detail = a[i] - b[i] - c[i] + d[i]
            sums[i] += detail * detail
    return _means(sums, 4 * len(patches) // 2)


@kernel
def _curvature(patches: Floats, energies: Floats) -> None:
    """The mean squared second difference in x and in y, scaled so that white noise gives its variance."""
    in_x = np.zeros(patches.shape[1] - 2 * _PATCHES, np.float32)
    in_y = np.zeros_like(in_x)
    for y in range(1, len(patches) - 1):
        left, middle, right = patches[y], patches[y, _PATCHES:], patches[y, 2 * _PATCHES :]
        above, below = patches[y - 1, _PATCHES:], patches[y + 1, _PATCHES:]
        for i in range(len(in_x)):
            across, along = left[i] + right[i] - middle[i] - middle[i], above[i] + below[i] - middle[i] - middle[i]
            in_x[i] += across * across
            in_y[i] += along * along
    energies[0], energies[1] = _means(in_x, 6 * (len(patches) - 2)), _means(in_y, 6 * (len(patches) - 2))


@kernel
def _coherence(patches: Floats) -> Floats:
    sums = np.zeros((3, patches.shape[1] - _PATCHES), np.float32)
    xx, yy, xy = sums[0], sums[1], sums[2]
    for y in range(len(patches) - 1):
        a, b, c, d = patches[y], patches[y, _PATCHES:], patches[y + 1], patches[y + 1, _PATCHES:]
        for i in range(len(xx)):
            across, along = b[i] + d[i] - a[i] - c[i], c[i] + d[i] - a[i] - b[i]
            xx[i] += across * across
            yy[i] += along * along
            xy[i] += across * along
    xx, yy, xy = _means(xx, 1), _means(yy, 1), _means(xy, 1)
    for patch in range(_PATCHES):
        xy[patch] = np.sqrt((xx[patch] - yy[patch]) ** 2 + 4 * xy[patch] ** 2) / (xx[patch] + yy[patch] + 1e-6)
    return xy


@kernel
def _halved(patches: Floats) -> Floats:
    halved = np.empty((len(patches) // 2, patches.shape[1] // 2), np.float32)
    sums = np.empty(patches.shape[1], np.float32)
    for y in range(len(halved)):
        upper, lower, row = patches[2 * y], patches[2 * y + 1], halved[y]
        for i in range(len(sums)):
            sums[i] = (upper[i] + lower[i]) * np.float32(0.25)
        for start in range(0, len(row), _PATCHES):
            for patch in range(_PATCHES):
                first = np.uintp(2 * start + patch)
                row[np.uintp(start + patch)] = sums[first] + sums[first + np.uintp(_PATCHES)]
    return halved


@kernel
def _means(sums: Floats, divisor: int) -> Floats:
    """For each patch, the mean of its columns over `divisor`."""
    means, share = np.zeros(_PATCHES, np.float32), np.float32(_PATCHES / len(sums) / divisor)
    for start in range(0, len(sums), _PATCHES):
        for patch in range(_PATCHES):
            means[patch] += sums[np.uintp(start + patch)] * share
    return means


@kernel
def _ranked(values: Floats, rank: int) -> float:
    """`np.sort(values)[rank]`, whose compiling would add seconds to the first start."""
    best = np.inf
    for value in values:
        not_above = 0
        for other in values:
            not_above += other <= value
        if not_above > rank:
            best = min(best, value)
    return best
