"""A picture at a sixteenth of its pixels, and how dark each of those cells is beside the clear wood near it."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Image, Mask
from flawline.vision.compiled import kernel

CELL_PX = 4
STRIP_CELLS = 8  # the background changes slowly along the grain, so it is kept once for this many rows of cells
STRIP_PX = STRIP_CELLS * CELL_PX
CLEAR_SHADE = 128
_MEDIAN_REACH = 4
_ACROSS_STEP_CELLS = 6
_DARKEST_BACKGROUND = 0.6  # of the usual wood: a defect wider than the medians reach must not become background
REACH_PX = (_MEDIAN_REACH + 1) * STRIP_PX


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
    grain = _running_median(_strip_means(cells, surface, wood_colour), 1)
    across = _running_median(np.ascontiguousarray(grain.transpose(0, 2, 1)), _ACROSS_STEP_CELLS)
    darkest = (wood_colour * _DARKEST_BACKGROUND).astype(np.uint8)[:, None, None]
    return Background(grain, np.maximum(across.transpose(0, 2, 1), darkest, order="C"))


def shade_maps(cells: Image, surface: Mask, background: Background) -> Image:
    """2 x rows x columns of green over its background, CLEAR_SHADE for equal and on the belt.

    The first is against the grain and smoothed all round, for knots; the second is against the surround and smoothed
    along the grain, for streaks.
    """
    shades = np.empty((2, *surface.shape), np.uint8)
    cv2.blur(_shade(cells[1], surface, background.grain[1]), (3, 3), shades[0])
    cv2.blur(_shade(cells[1], surface, background.surround[1]), (1, 5), shades[1])
    return shades


@kernel
def _strip_means(cells: Image, surface: Mask, wood_colour: Image) -> Image:
    """The belt counts as wood of the usual colour, so that it does not darken the background beside it."""
    height, width = surface.shape
    strips = np.empty((3, -(-height // STRIP_CELLS), width), np.uint8)
    sums = np.empty(width, np.uint16)
    for band in range(3):
        usual = wood_colour[band]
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
                means[x] = sums[x] // STRIP_CELLS
    return strips


@kernel
def _running_median(planes: Image, step: int) -> Image:
    """The median of nine rows, `step` apart, mirrored at the ends. Sorting whole planes at once vectorises."""
    count, (bands, height, width) = 2 * _MEDIAN_REACH + 1, planes.shape
    shifted = np.empty((count, bands, height, width), np.uint8)
    for tap in range(count):
        for y in range(height):
            source = (y + (tap - _MEDIAN_REACH) * step) % (2 * height)
            for band in range(bands):
                row, copy = planes[band, min(source, 2 * height - 1 - source)], shifted[tap, band, y]
                for x in range(width):
                    copy[x] = row[x]
    taps = shifted.reshape(count, -1)
    for rank in range(_MEDIAN_REACH + 1):
        for other in range(rank + 1, count):
            low, high = taps[rank], taps[other]
            for i in range(len(low)):
                low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])
    return shifted[_MEDIAN_REACH]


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
