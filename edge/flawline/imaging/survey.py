"""The brightness, noise and detail of a picture, estimated from sixteen small patches of its green band."""

import math
from typing import NamedTuple

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Floats, Image

PATCH_PX = 32
_PATCHES, _MIDDLE = 16, 8
_PATCHES_APART_PX = 4 * PATCH_PX  # in a smaller picture they overlap, and their means say nothing
_OCTAVES = 4  # blocks of 1, 2, 4 and 8 px
_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))  # down and right: across, along and the diagonals
_ROUNDING_LEVELS, _MOST_ROUNDING = 0.23, 0.0027  # the false detail that compression gives to blocks of 4 px
_SURE_NOISE, _MOST_NOISE = 0.9, 0.012  # a share of its estimate; and in blocks of 2 px, beyond which it may be texture
_POOR, _RICH = 6, 12  # ranks among the patches
_SATURATING_LEVEL = 235
_QUADS_PER_SIDE = 12
_MOSAIC_CONTRAST, _MOSAIC_AGREEMENT = 0.015, 0.8


class Survey(NamedTuple):
    """Noise and detail are standard deviations over the brightness, so the exposure cancels out."""

    level: float
    """Of the brightest band, 0 to 255."""
    noise: float
    detail: tuple[float, float]
    """In blocks of 2 px and of 4 px, in the direction that has more; the noise is taken off."""
    weak_detail: float
    """In blocks of 4 px, in the poorest of four directions; what rounding and compression leave is taken off too."""
    local_detail: tuple[float, float]
    """Likewise, but in each patch's better direction: of a rather poor patch, and of a rather rich one."""
    structure: tuple[float, float]
    """The variation of 8 px blocks, then of the patches, over that of pixels. White noise gives 1/8 and 1/32."""
    coherence: float
    """Of the structure tensor: 0 for a texture with no direction, 1 for parallel lines."""


def survey(image: Image) -> Survey:
    """Medians over the patches; the level is their upper quartile, so that a large black defect does not lower it."""
    level, coherence, *variances = _survey(image)
    noise, fine, coarse, weak, poor, rich, blocks, patches = (math.sqrt(max(each, 0)) for each in variances)
    if min(image.shape[:2]) < _PATCHES_APART_PX:
        patches = 1
    return Survey(level, noise, (fine, coarse), weak, (poor, rich), (blocks, patches), coherence)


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
            x = 2 * ((column * _QUADS_PER_SIDE + row) * columns // (_QUADS_PER_SIDE * _QUADS_PER_SIDE))
            a, b = float(image[y, x, 1]), float(image[y, x + 1, 1])
            c, d = float(image[y + 1, x, 1]), float(image[y + 1, x + 1, 1])
            total += a + b + c + d
            for index, detail in enumerate((a + b - c - d, a - b + c - d, a - b - c + d)):
                signed[index] += detail
                absolute[index] += abs(detail)
    repeats = False
    for index in range(3):
        repeats |= abs(signed[index]) > max(_MOSAIC_AGREEMENT * absolute[index], _MOSAIC_CONTRAST * total)
    return repeats


@kernel
def _survey(image: Image) -> tuple[float, ...]:
    patches, levels = _patches(image)
    noises, energies = _noise_variance(patches), np.empty((_OCTAVES, len(_STEPS), _PATCHES), np.float32)
    for octave in range(_OCTAVES):
        for direction in range(4 if 0 < octave < 3 else 2):
            _curvature(patches, _STEPS[direction][0], _STEPS[direction][1], energies[octave, direction])
        patches = _halved(patches)
        if octave == 0:
            coherence = _ranked(_coherence(patches), _MIDDLE)
    greens = patches[0]
    noise, by_octave = _median_over_square(noises, greens), np.empty((_OCTAVES, 3))
    for octave in range(_OCTAVES):
        in_x, in_y = _median_over_square(energies[octave, 0], greens), _median_over_square(energies[octave, 1], greens)
        by_octave[octave, 0], by_octave[octave, 1] = max(in_x, in_y), min(in_x, in_y)
        by_octave[octave, 2] = min(in_x, in_y)
        for direction in range(2, 4 if 0 < octave < 3 else 2):
            by_octave[octave, 2] = min(by_octave[octave, 2], _median_over_square(energies[octave, direction], greens))
    # Compression removes the finest noise and leaves the rest, so the coarser octave takes its noise from the finer.
    fine, coarse = by_octave[1, 0] - noise / 4, by_octave[2, 0] - max(noise / 4, by_octave[1, 1]) / 4
    green = _ranked(greens, _MIDDLE) + 1
    weak = by_octave[2, 2] - _false_detail(by_octave[1, 2], green)
    poor, rich = _local_detail(energies[1], energies[2], greens)
    pixels, blocks = (by_octave[0, 0] + by_octave[0, 1]) / 2 + 1e-12, (by_octave[3, 0] + by_octave[3, 1]) / 2
    spread = (_ranked(greens, _PATCHES - 3) - _ranked(greens, 2)) / 2 / green  # one deviation
    variances = (noise, fine, coarse, weak, poor, rich, blocks / pixels, spread * spread / pixels)
    return (_ranked(levels, 3 * _PATCHES // 4), coherence) + variances  # noqa: RUF005  (numba cannot unpack here)


@kernel
def _local_detail(fine: Floats, coarse: Floats, greens: Floats) -> tuple[float, float]:
    """A patch that saturates has lost its detail to glare, which has its own limit; it counts as rich."""
    shares = np.empty(_PATCHES, np.float32)
    for patch in range(_PATCHES):
        green = greens[patch] + 1.0
        false = _false_detail(min(fine[0, patch], fine[1, patch]) / (green * green), green)
        share = max(coarse[0, patch], coarse[1, patch]) / (green * green) - false
        shares[patch] = share if green < _SATURATING_LEVEL else 1e-4
    return _ranked(shares, _POOR), _ranked(shares, _RICH)


@kernel
def _false_detail(fine: float, green: float) -> float:
    """The variance that noise and rounding give to blocks of 4 px. It errs low: a dim or noisy picture is not soft."""
    rounding = min(_ROUNDING_LEVELS / green, _MOST_ROUNDING)
    return _SURE_NOISE * min(fine, _MOST_NOISE * _MOST_NOISE) / 4 + rounding * rounding


@kernel
def _median_over_square(variances: Floats, greens: Floats) -> float:
    shares = np.empty(_PATCHES, np.float32)
    for patch in range(_PATCHES):
        green = greens[patch] + 1
        shares[patch] = variances[patch] / (green * green)
    return _ranked(shares, _MIDDLE)


@kernel
def _patches(image: Image) -> tuple[Floats, Floats]:
    """Rows x (columns x patches), so that every later loop works on all patches at once; and each one's level.

    The patches lie on a lattice in which no two share a row or a column. A small picture's last pixels are repeated.
    """
    height, width, _ = image.shape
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
def _curvature(patches: Floats, down: int, right: int, energies: Floats) -> None:
    """The mean squared second difference in one direction, scaled so that white noise gives its variance."""
    sums = np.zeros(patches.shape[1] - 2 * _PATCHES, np.float32)
    for y in range(1, len(patches) - 1):
        before, middle = patches[y - down, (1 - right) * _PATCHES :], patches[y, _PATCHES:]
        after = patches[y + down, (1 + right) * _PATCHES :]
        for i in range(len(sums)):
            bend = before[i] + after[i] - middle[i] - middle[i]
            sums[i] += bend * bend
    means = _means(sums, 6 * (len(patches) - 2))
    for patch in range(_PATCHES):
        energies[patch] = means[patch]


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
        apart = xx[patch] - yy[patch]
        xy[patch] = np.sqrt(apart * apart + 4 * xy[patch] * xy[patch]) / (xx[patch] + yy[patch] + 1e-6)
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
