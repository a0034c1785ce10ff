"""Binarises and labels only where it is needed: each dark region is flooded from its darkest point.

A depth is the share of the sheet's light that is missing. Pixels are queued as `y << 32 | x`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.types import Image, Mask
from flawline.vision.compiled import kernel
from flawline.vision.lighting import Lighting

MARGIN_PX = 6

_DEEPEST_CUT = 0.25  # so that a speck's paler parts stay with its darkest
_CORE_SHARE = 0.7  # of the depth
_CORE_PART = 0.4  # a core that holds more of its region's pixels is no speck of its own
_DARK_GROUND = 0.42  # a speck on this cannot be much darker, so it must be thicker
_COMPACT = 3.2  # outline squared over 4 pi times the area, on the pixel grid: 1.6 for a disc
_STRINGY = 7.0
_SOFT_DEPTH_PER_MM = 0.45
_STREAK_DEPTH = 0.5
_STREAK_WIDTH_MM = 0.22

# Any other mark is the mean depth, in 255ths, of the fibre, fold or shadow that the pixel lies in.
_QUEUED, _TAKEN, _SPENT = 255, 254, 253

Region = tuple[int, int, Mask, bool]
"""Left, top and mask, with a margin where the picture has one; and whether it was cut out of something larger."""


class _Sheet(NamedTuple):
    grey: Image
    gain: NDArray[np.float32]  # per cell, 1 over the sheet's level
    cell_bits: int
    marks: Image
    queue: NDArray[np.int64]


class _Flood(NamedTuple):
    pixels: int
    raggedness: float
    width_px: float
    mean_depth: float
    edge_step: float  # the mean drop in depth across the outline
    border_share: float  # of the outline, on the picture's edge
    touches_taken: bool


def find_dark_regions(
    grey: Image, lighting: Lighting, least_depth: float, least_area_px: float, mm_per_px: float
) -> list[Region]:
    """The regions that may be dirt, darkest first. Long thin lines are left out, but not the specks on them."""
    gain = np.float32(1) / lighting.sheet
    shares = (lighting.darkest * gain).ravel()
    cells = np.flatnonzero(shares <= 1 - least_depth)
    cells = cells[np.argsort(shares[cells], kind="stable")]
    marks, queue = np.zeros(grey.shape, np.uint8), np.empty(grey.size, np.int64)
    sheet = _Sheet(grey, gain, lighting.cell_px.bit_length() - 1, marks, queue)
    return _grow_regions(sheet, cells, lighting.blot_depth, float(least_depth), float(least_area_px), float(mm_per_px))


@kernel
def _grow_regions(
    sheet: _Sheet, cells: np.ndarray, blot_depth: np.ndarray, least_depth: float, least_area_px: float, mm_per_px: float
) -> list[Region]:
    regions = []
    reach = int(sheet.cell_bits > 2)  # at coarse scales a speck is too small to smooth
    for cell in cells:
        row, column = divmod(cell, sheet.gain.shape[1])
        y, x = _darkest_point(sheet, row, column)
        peak = _depth(sheet.grey, sheet.gain, sheet.cell_bits, y, x, 0)
        mark = sheet.marks[y, x]
        if mark >= _SPENT:
            continue
        smooth_peak = _depth(sheet.grey, sheet.gain, sheet.cell_bits, y, x, reach)
        if smooth_peak < max(mark / 255, 0.8 * least_depth):
            continue
        blot = blot_depth[row, column]
        cut = min((peak + smooth_peak) / 4, _DEEPEST_CUT, blot / 2 if blot else 1.0)
        whole_pixels = 0
        if mark == 0:
            whole = _flood(sheet, y, x, cut, 0)
            stands_alone = not whole.touches_taken and whole.pixels >= least_area_px
            is_plain = whole.raggedness < _COMPACT and whole.edge_step > _SOFT_DEPTH_PER_MM * mm_per_px
            if stands_alone and (blot or is_plain or _is_streak(whole, mm_per_px)):
                regions.append(_take(sheet, whole.pixels, False))
                continue
            whole_pixels = whole.pixels if stands_alone and whole.raggedness < _STRINGY else 0
            _mark(sheet, whole.pixels, min(max(int(255 * whole.mean_depth), 1), _SPENT))
        core_pixels = _speck_within(sheet, y, x, reach, _CORE_PART * whole_pixels or math.inf)
        if core_pixels >= least_area_px:
            regions.append(_take(sheet, core_pixels, True))
        elif whole_pixels:
            regions.append(_take(sheet, _flood(sheet, y, x, cut, 0).pixels, False))
    return regions


@kernel
def _speck_within(sheet: _Sheet, y: int, x: int, reach: int, most_pixels: float) -> int:
    """Queue a speck that lies on a fibre, a fold or a shadow, being darker or thicker; 0 pixels if there is none."""
    ground = sheet.marks[y, x] / 255
    reach, least_peak = (reach + 1, ground) if ground > _DARK_GROUND else (reach, ground * 1.3)
    peak = _depth(sheet.grey, sheet.gain, sheet.cell_bits, y, x, reach)
    if peak < least_peak:
        return 0
    core = _flood(sheet, y, x, _CORE_SHARE * peak, reach)
    _mark(sheet, core.pixels, _SPENT)
    return core.pixels if core.raggedness < _COMPACT and not core.touches_taken and core.pixels < most_pixels else 0


@kernel
def _is_streak(flood: _Flood, mm_per_px: float) -> bool:
    """Too dark and thick for a fibre or a fold, and not just what lies beyond the sheet's edge."""
    is_thick = flood.width_px > max(_STREAK_WIDTH_MM / mm_per_px, 2)
    return is_thick and flood.mean_depth > _STREAK_DEPTH and flood.border_share < 0.35


@kernel
def _darkest_point(sheet: _Sheet, row: int, column: int) -> tuple[int, int]:
    grey, bits = sheet.grey, sheet.cell_bits
    lowest, place = 256, (0, 0)
    for y in range(row << bits, min(((row + 1) << bits) + 1, grey.shape[0])):
        for x in range(column << bits, min(((column + 1) << bits) + 1, grey.shape[1])):
            if grey[y, x] < lowest:
                lowest, place = grey[y, x], (y, x)
    return place


@kernel
def _depth(grey: Image, gain: np.ndarray, cell_bits: int, y: int, x: int, reach: int) -> float:
    """The mean depth within `reach` of a pixel."""
    total = count = 0
    for v in range(max(y - reach, 0), min(y + reach + 1, grey.shape[0])):
        for u in range(max(x - reach, 0), min(x + reach + 1, grey.shape[1])):
            total += grey[v, u]
            count += 1
    return 1 - total * gain[y >> cell_bits, x >> cell_bits] / count


@kernel
def _flood(sheet: _Sheet, y: int, x: int, cut: float, reach: int) -> _Flood:
    """Queue the pixels deeper than `cut` that hang together with one."""
    grey, gain, bits, marks, queue = sheet.grey, sheet.gain, sheet.cell_bits, sheet.marks, sheet.queue
    queue[0], marks[y, x] = y << 32 | x, _QUEUED
    done, count, outline, border, depths, steps, touches_taken = 0, 1, 0, 0, 0.0, 0.0, False
    while done < count:
        y, x = queue[done] >> 32, queue[done] & 0xFFFFFFFF
        done += 1
        depth = 1 - grey[y, x] * gain[y >> bits, x >> bits]
        depths += depth
        for v in range(y - 1, y + 2):
            for u in range(x - 1, x + 2):
                is_side = v == y or u == x
                if not (0 <= v < grey.shape[0] and 0 <= u < grey.shape[1]):
                    border += is_side
                elif marks[v, u] == _TAKEN:
                    touches_taken = True
                elif marks[v, u] != _QUEUED:
                    beside = 1 - grey[v, u] * gain[v >> bits, u >> bits]
                    if beside > cut and (reach == 0 or _depth(grey, gain, bits, v, u, reach) > cut):
                        queue[count], marks[v, u] = v << 32 | u, _QUEUED
                        count += 1
                    elif is_side:
                        outline += 1
                        steps += depth - beside
    around = max(outline + border, 1)
    raggedness = around**2 / (4 * math.pi * count)
    return _Flood(
        count, raggedness, 2 * count / around, depths / count, steps / max(outline, 1), border / around, touches_taken
    )


@kernel
def _mark(sheet: _Sheet, pixels: int, mark: int) -> None:
    marks = sheet.marks
    for point in sheet.queue[:pixels]:
        marks[point >> 32, point & 0xFFFFFFFF] = mark


@kernel
def _take(sheet: _Sheet, pixels: int, is_cut_out: bool) -> Region:
    height, width = sheet.grey.shape
    left, top, right, bottom = width, height, 0, 0
    for point in sheet.queue[:pixels]:
        y, x = point >> 32, point & 0xFFFFFFFF
        left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), max(bottom, y + 1)
    left, top = max(left - MARGIN_PX, 0), max(top - MARGIN_PX, 0)
    mask = np.zeros((min(bottom + MARGIN_PX, height) - top, min(right + MARGIN_PX, width) - left), np.bool_)
    for point in sheet.queue[:pixels]:
        mask[(point >> 32) - top, (point & 0xFFFFFFFF) - left] = True
    _mark(sheet, pixels, _TAKEN)
    return left, top, mask, is_cut_out
