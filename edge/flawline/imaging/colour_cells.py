"""A picture as a grid of cells, in an opponent colour space in which a change of exposure is a shift.

With M for the mean of the three bands, the planes are lightness, log M; warmth, (R - B) / M; and greenness,
(G - (R + B) / 2) / M.
"""

import math

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Floats, Image, Mask

LEAST_CELL_PX = 8
_SUMMED_PX = 32
_BLACK_LEVELS = 4  # added to M, or noise would swamp the colour of dark cells
_LOGS = np.log(np.arange(3 * 255 + 1) / 3 + _BLACK_LEVELS).astype(np.float32)
_SAMPLES, _CANDIDATE_STEP = 256, 8


def cell_size_px(mm_per_px: float | None) -> int:
    """Cells of about a millimetre or more: the methods themselves look for what is smaller."""
    return LEAST_CELL_PX * max(round(1 / (LEAST_CELL_PX * mm_per_px)) if mm_per_px else 1, 1)


def lightness_of(level: float) -> float:
    return math.log(level + _BLACK_LEVELS)


def colour_cells(image: Image, cell_px: int) -> Floats:
    """3 x rows x columns, each from eight runs of four pixels. What lies beyond the last whole cell is left out."""
    return _colour_cells(image.reshape(len(image), 3 * image.shape[1]), cell_px)


@kernel
def _colour_cells(lines: np.ndarray, cell_px: int) -> Floats:
    step = cell_px // LEAST_CELL_PX
    cells = np.empty((3, len(lines) // cell_px, lines.shape[1] // (3 * cell_px)), np.float32)
    sums = np.empty(cells.shape[2] * 3 * cell_px, np.uint16)
    runs = np.empty(max(len(sums) - 9, 0), np.uint16)
    for y in range(cells.shape[1]):
        top = y * cell_px + step // 2
        a, b, c, d = lines[top], lines[top + 2 * step], lines[top + 4 * step], lines[top + 6 * step]
        for i in range(len(sums)):
            sums[i] = a[i] + b[i] + c[i] + d[i]
        # Summing at every pixel and keeping a few is faster than a stride, which does not vectorise.
        for i in range(len(runs)):
            runs[i] = sums[i] + sums[i + 3] + sums[i + 6] + sums[i + 9]
        for x in range(cells.shape[2]):
            first, second = 3 * cell_px * x, 3 * cell_px * x + 12 * step
            blue = _sum_at(runs, first, second)
            green, red = _sum_at(runs, first + 1, second + 1), _sum_at(runs, first + 2, second + 2)
            total = blue + green + red
            gain = np.float32(3) / np.float32(total + 3 * _SUMMED_PX * _BLACK_LEVELS)
            cells[0, y, x] = _LOGS[np.uintp(total) // np.uintp(_SUMMED_PX)]
            cells[1, y, x] = np.float32(red - blue) * gain
            cells[2, y, x] = np.float32(2 * green - red - blue) * gain * np.float32(0.5)
    return cells


@kernel
def _sum_at(runs: np.ndarray, first: int, second: int) -> np.int64:
    return np.int64(runs[np.uintp(first)] + runs[np.uintp(second)])


@kernel
def dominant_colour(cells: Floats, surface: Mask, radii: Floats, usual: Floats) -> Floats:
    """The colour that most of the surface has, to within `radii`: a mode, found by mean shift.

    A candidate counts for less the further it lies from `usual`, so that a stain over most of a tile is not taken for
    the surface.
    """
    samples, count = np.empty((3, _SAMPLES), np.float32), 0
    for index in range(_SAMPLES):
        y, x = index * len(surface) // _SAMPLES, (index * 99 % _SAMPLES) * surface.shape[1] // _SAMPLES
        if surface[y, x]:
            for plane in range(3):
                samples[plane, count] = cells[plane, y, x] / radii[plane]
            count += 1
    near, best, most = np.empty(count, np.uint8), np.empty(3, np.float32), 0.0
    for plane in range(3):
        best[plane] = usual[plane] / radii[plane]
    for index in range(0, count, _CANDIDATE_STEP):
        candidate, distance = np.empty(3, np.float32), 0.0
        for plane in range(3):
            candidate[plane] = samples[plane, index]
            apart = candidate[plane] - usual[plane] / radii[plane]
            distance += apart * apart
        support = _mark_near(samples, candidate, near) / (1 + min(distance, 16.0) / 4)
        if support > most:
            best, most = candidate, support
    for _ in range(2):
        members = _mark_near(samples, best, near)
        for plane in range(3 if members else 0):
            total = 0.0
            for index in range(count):
                total += samples[plane, index] * near[index]
            best[plane] = total / members
    for plane in range(3):
        best[plane] *= radii[plane]
    return best


@kernel
def _mark_near(samples: Floats, centre: Floats, near: np.ndarray) -> int:
    first, second, third, count = samples[0], samples[1], samples[2], 0
    for index in range(len(near)):
        a, b, c = first[index] - centre[0], second[index] - centre[1], third[index] - centre[2]
        inside = a * a + b * b + c * c < 1
        near[index] = inside
        count += inside
    return count


def polytope_norms(cells: Floats, centre: Floats, normals: Floats) -> Floats:
    """Each cell's distance from `centre`, such that 1 is the boundary of the polytope `normals @ colour <= 1`."""
    return _polytope_norms(cells.reshape(3, -1), centre, normals).reshape(cells.shape[1:])


@kernel
def _polytope_norms(colours: Floats, centre: Floats, normals: Floats) -> Floats:
    first, second, third = colours[0], colours[1], colours[2]
    norms = np.zeros(len(first), np.float32)
    for face in range(len(normals)):
        a, b, c = normals[face, 0], normals[face, 1], normals[face, 2]
        offset = a * centre[0] + b * centre[1] + c * centre[2]
        for i in range(len(norms)):
            norm = a * first[i] + b * second[i] + c * third[i] - offset
            norms[i] = norm if norm > norms[i] else norms[i]
    return norms
