"""A picture at a sixteenth of its pixels, and how dark each of those cells is beside the clear wood near it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image, Mask

CELL_PX = 4
STRIP_CELLS = 8  # the background changes slowly along the grain, so it is kept once for this many rows of cells
STRIP_PX = STRIP_CELLS * CELL_PX
CLEAR_SHADE = 128
_MEDIAN_REACH = 4
_ACROSS_STEP_CELLS = 6
_DARKEST_BACKGROUND = 0.6  # of the usual wood: a defect wider than the medians reach must not become background
REACH_PX = (_MEDIAN_REACH + 1) * STRIP_PX

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # in numba, int() leaves a byte unsigned


@dataclass(frozen=True, eq=False)
class Background:
    """What clear wood would look like, 3 x strips x columns of cells. The grain runs from top to bottom."""

    grain: Image  # the median along each column: it keeps the lines of the grain, and loses knots
    surround: Image  # the median of that across columns: it loses cracks, resin and pith too


@kernel
def cell_means(image: Image) -> Image:
    """3 x rows x columns of cells; the last pixels are repeated to fill the last cells."""
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    cells = np.empty((3, -(-height // CELL_PX), -(-width // CELL_PX)), np.uint8)
    sums = np.empty(cells.shape[2] * 3 * CELL_PX, np.uint16)
    means = np.empty(len(sums) - 9, np.uint8)
    for y in range(cells.shape[1]):
        top, last = y * CELL_PX, height - 1
        a, b, c, d = rows[top], rows[min(top + 1, last)], rows[min(top + 2, last)], rows[min(top + 3, last)]
        for i in range(len(a)):
            sums[i] = a[i] + b[i] + c[i] + d[i]
        for i in range(len(a), len(sums)):
            sums[i] = sums[i - 3]
        # Summing at every pixel and keeping each fourth is faster than a stride, which does not vectorise.
        for i in range(len(means)):
            means[i] = np.uint16(sums[i] + sums[i + 3] + sums[i + 6] + sums[i + 9] + 8) >> 4
        for x in range(cells.shape[2]):
            for band in range(3):
                cells[band, y, x] = means[3 * CELL_PX * x + band]
    return cells


def estimate_background(cells: Image, surface: Mask, wood_colour: Image) -> Background:
    grain = _running_median(_strip_means(cells, surface, wood_colour), 1, 0)
    return Background(grain, _running_median(grain, 0, _ACROSS_STEP_CELLS))


@kernel
def shade_maps(green: Image, surface: Mask, grain: Image, surround: Image) -> Image:
    """2 x rows x columns of green over its background's green, CLEAR_SHADE for equal and on the belt.

    The first is against the grain and smoothed all round, for knots; the second is against the surround and smoothed
    along the grain, for streaks.
    """
    height, width = green.shape
    shades = np.empty((2, height, width), np.uint8)
    knots, streaks = _shade(green, surface, grain), _shade(green, surface, surround)
    sums = np.empty(width + 2, np.uint16)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        a, b, c, smooth = knots[above], knots[y], knots[below], shades[0, y]
        for x in range(width):
            sums[x + 1] = a[x] + b[x] + c[x]
        sums[0], sums[-1] = sums[1], sums[-2]
        for x in range(width):
            smooth[x] = np.uint16(sums[x] + sums[x + 1] + sums[x + 2] + 4) // np.uint16(9)
        a, b, c, smooth = streaks[above], streaks[y], streaks[below], shades[1, y]
        d, e = streaks[max(y - 2, 0)], streaks[min(y + 2, height - 1)]
        for x in range(width):
            smooth[x] = np.uint16(a[x] + b[x] + c[x] + d[x] + e[x] + 2) // np.uint16(5)
    return shades


@kernel
def _strip_means(cells: Image, surface: Mask, wood_colour: Image) -> Image:
    """The belt counts as wood of the usual colour, so that it does not darken the background beside it."""
    height, width = surface.shape
    strips = np.empty((3, -(-height // STRIP_CELLS), width), np.uint8)
    sums = np.empty(width, np.uint16)
    for band in range(3):
        usual, darkest = wood_colour[band], np.uint16(_DARKEST_BACKGROUND * wood_colour[band])
        for strip in range(strips.shape[1]):
            sums[:] = STRIP_CELLS // 2
            for row in range(STRIP_CELLS):
                y = min(strip * STRIP_CELLS + row, height - 1)
                values, on_surface = cells[band, y], surface[y]
                for x in range(width):
                    value = values[x]
                    sums[x] += value if on_surface[x] else usual
            means = strips[band, strip]
            for x in range(width):
                means[x] = max(np.uint16(sums[x] // STRIP_CELLS), darkest)
    return strips


@kernel
def _running_median(planes: Image, row_step: int, column_step: int) -> Image:
    """The median of nine values in a line, mirrored at the ends. Sorting whole planes at once vectorises."""
    padded = _padded(planes, _MEDIAN_REACH * row_step, _MEDIAN_REACH * column_step)
    flat, count, step = padded.ravel(), 2 * _MEDIAN_REACH + 1, row_step * padded.shape[2] + column_step
    taps = np.zeros((count, len(flat)), np.uint8)
    for tap in range(count):
        _copy(flat[tap * step :], taps[tap])
    for rank in range(_MEDIAN_REACH + 1):
        for other in range(rank + 1, count):
            low, high = taps[rank], taps[other]
            for i in range(len(low)):
                low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])
    middle, medians = taps[_MEDIAN_REACH].reshape(padded.shape), np.empty_like(planes)
    for band in range(len(planes)):
        for y in range(planes.shape[1]):
            _copy(middle[band, y], medians[band, y])
    return medians


@kernel
def _padded(planes: Image, row_margin: int, column_margin: int) -> Image:
    rows, columns = _mirrored(planes.shape[1], row_margin), _mirrored(planes.shape[2], column_margin)
    padded = np.empty((len(planes), len(rows), len(columns)), np.uint8)
    for band in range(len(planes)):
        for y in range(len(rows)):
            row, wider = planes[band, rows[y]], padded[band, y]
            _copy(row, wider[column_margin:])
            for x in range(column_margin):
                wider[x], wider[-1 - x] = row[columns[x]], row[columns[-1 - x]]
    return padded


@kernel
def _copy(source: Image, target: Image) -> None:
    """As much as fits. numba's own slice assignment is many times slower."""
    for index in range(min(len(source), len(target))):
        target[index] = source[index]


@kernel
def _mirrored(length: int, margin: int) -> NDArray[np.uint32]:
    """The indices of a line with a margin of its mirror image at each end."""
    indices = np.empty(length + 2 * margin, np.uint32)
    for place in range(len(indices)):
        folded = (place - margin) % (2 * length)
        indices[place] = min(folded, 2 * length - 1 - folded)
    return indices


@kernel
def _shade(green: Image, surface: Mask, background: Image) -> Image:
    shade = np.empty(green.shape, np.uint8)
    gains = np.empty(green.shape[1], np.float32)
    for y in range(len(green)):
        if y % STRIP_CELLS == 0:
            clear = background[y // STRIP_CELLS]
            for x in range(len(gains)):
                gains[x] = np.float32(CLEAR_SHADE) / max(np.float32(clear[x]), np.float32(1))
        values, on_surface, shades = green[y], surface[y], shade[y]
        for x in range(len(gains)):
            value = np.uint8(min(np.int32(np.float32(values[x]) * gains[x] + np.float32(0.5)), np.int32(255)))
            shades[x] = value if on_surface[x] else np.uint8(CLEAR_SHADE)
    return shade
