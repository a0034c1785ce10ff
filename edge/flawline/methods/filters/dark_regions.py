"""Binarises and labels only where it is needed: each dark region is flooded from its darkest point.

A depth is the share of the sheet's light that is missing. Pixels are queued as `y << 32 | x`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.filters.lighting import Lighting
from flawline.types import Image

_DEEPEST_CUT = 0.25  # so that a speck's paler parts stay with its darkest
_CORE_SHARE = 0.7  # of the depth
_CORE_PART = 0.4  # a core that holds more of its region's pixels is no speck of its own
_DARK_GROUND = 0.42  # a speck on this cannot be much darker, so it must be thicker
_COMPACT = 3.2  # outline squared over 4 pi times the area, on the pixel grid: 1.6 for a disc
_SPLINTER = 4.0
_STRINGY = 7.0
_SMALLEST_BODY_MM2 = 0.12  # once peeled
_BODY_PART = 0.25  # a thick place that holds less of a streak is just part of it
_SOFT_DEPTH_PER_MM = 0.45
_WIDEST_RIM_MM = 1.0
_STREAK_DEPTH = 0.5
_STREAK_WIDTH_MM = 0.22
_AROUND = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))

# Any other mark is the mean depth, in 255ths, of the fibre, fold or shadow that the pixel lies in.
_QUEUED, _TAKEN, _SPENT = 255, 254, 253

LEFT, TOP, RIGHT, BOTTOM, END, GROWTH, IS_CUT_OUT = range(7)


class Regions(NamedTuple):
    table: NDArray[np.int64]
    """A row for each: its box, where its pixels end, by how many it is to grow, and if it was cut out of more."""
    pixels: NDArray[np.int64]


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
) -> Regions:
    """The regions that may be dirt, darkest first. Long thin lines are left out, but not the specks on them."""
    gain = np.divide(1, lighting.sheet, dtype=np.float32)
    shares = (lighting.darkest * gain).ravel()
    cells = np.flatnonzero(shares <= 1 - least_depth)
    cells = cells[np.argsort(shares[cells], kind="stable")]
    marks, queue = np.zeros(grey.shape, np.uint8), np.empty(grey.size, np.int64)
    sheet = _Sheet(grey, gain, lighting.cell_px.bit_length() - 1, marks, queue)
    table, limits = np.empty((len(cells), 7), np.int64), (float(least_depth), float(least_area_px), float(mm_per_px))
    return Regions(table[: _grow_regions(sheet, cells, lighting.blot_depth, table, *limits)], queue)


@kernel
def _grow_regions(
    whole: _Sheet,
    cells: np.ndarray,
    blot_depth: np.ndarray,
    table: NDArray[np.int64],
    least_depth: float,
    least_area_px: float,
    mm_per_px: float,
) -> int:
    """Fills the table, and gives its length. A region's pixels stay in the queue, which goes on behind them."""
    sheet, count, end = whole, 0, 0
    reach = int(sheet.cell_bits > 2)  # at coarse scales a speck is too small to smooth
    for cell in cells:
        row, column = divmod(cell, sheet.gain.shape[1])
        y, x = _darkest_point(sheet, row, column)
        mark = sheet.marks[y, x]
        smooth_peak = _depth(sheet.grey, sheet.gain, sheet.cell_bits, y, x, reach)
        if mark >= _SPENT or smooth_peak < max(mark / 255, 0.8 * least_depth):
            continue
        if mark:
            pixels, grow_px, is_cut_out = _speck_within(sheet, y, x, reach, math.inf), 0, True
        else:
            peak, blot = _depth(sheet.grey, sheet.gain, sheet.cell_bits, y, x, 0), blot_depth[row, column]
            cut = min((peak + smooth_peak) / 4, _DEEPEST_CUT, blot / 2 if blot else 1.0)
            pixels, grow_px, is_cut_out = _outline(sheet, y, x, cut, reach, blot > 0, least_area_px, mm_per_px)
        if pixels >= least_area_px:
            _take(sheet, pixels, grow_px, table[count])
            end += pixels
            table[count, END], table[count, GROWTH], table[count, IS_CUT_OUT] = end, grow_px, is_cut_out
            sheet, count = _Sheet(whole.grey, whole.gain, whole.cell_bits, whole.marks, whole.queue[end:]), count + 1
        elif pixels:
            _mark(sheet, pixels, _SPENT)
    return count


@kernel
def _outline(
    sheet: _Sheet, y: int, x: int, cut: float, reach: int, is_blot: bool, least_area_px: float, mm_per_px: float
) -> tuple[int, int, bool]:
    """Queue the dirt at a fresh point. Gives its pixel count, how far it was peeled, and whether it was cut out."""
    whole = _flood(sheet, y, x, cut, 0)
    is_sharp = whole.edge_step > _SOFT_DEPTH_PER_MM * mm_per_px
    is_rim = whole.touches_taken and whole.width_px * mm_per_px < _WIDEST_RIM_MM  # of a speck already taken
    if not is_rim and (is_blot or (is_sharp and whole.raggedness < _COMPACT)):
        return whole.pixels, 0, False
    _mark(sheet, whole.pixels, min(max(int(255 * whole.mean_depth), 1), _SPENT))
    is_streak = _is_streak(whole, mm_per_px)
    may_be_dirt = not is_rim and (is_streak or whole.raggedness < _STRINGY)
    if is_sharp and whole.raggedness > _SPLINTER:
        fewest_pixels = max(_SMALLEST_BODY_MM2 / mm_per_px**2, _BODY_PART * whole.pixels * is_streak)
        body_pixels = _body_within(sheet, whole.pixels, cut, reach + 1, fewest_pixels)
        if body_pixels:
            return body_pixels, reach + 1, True
    if not (is_streak and may_be_dirt):
        core_pixels = _speck_within(sheet, y, x, reach, _CORE_PART * whole.pixels if may_be_dirt else math.inf)
        if core_pixels >= least_area_px:
            return core_pixels, 0, True
    return _flood(sheet, y, x, cut, 0).pixels if may_be_dirt else 0, 0, False


@kernel
def _body_within(sheet: _Sheet, pixels: int, cut: float, peel_px: int, fewest_pixels: float) -> int:
    """Queue what is left of the queued region once peeling has removed its fibres; 0 pixels if that is no speck."""
    grey, gain, bits = sheet.grey, sheet.gain, sheet.cell_bits
    for point in sheet.queue[:pixels]:
        y, x = point >> 32, point & 0xFFFFFFFF
        if _depth(grey, gain, bits, y, x, -peel_px - 1) > cut:
            mark = sheet.marks[y, x]
            body = _flood(sheet, y, x, cut, -peel_px)
            _mark(sheet, body.pixels, mark)
            is_speck = body.raggedness < _SPLINTER and not body.touches_taken and body.pixels >= fewest_pixels
            return body.pixels if is_speck else 0
    return 0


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
    least = 256 << 48  # the level, then the place, so that no comparison branches
    for y in range(row << bits, min(((row + 1) << bits) + 1, grey.shape[0])):
        for x in range(column << bits, min(((column + 1) << bits) + 1, grey.shape[1])):
            least = min(least, grey[np.uintp(y), np.uintp(x)] * 2**48 + (y << 24 | x))
    return least >> 24 & 0xFFFFFF, least & 0xFFFFFF


@kernel
def _depth(grey: Image, gain: np.ndarray, cell_bits: int, y: int, x: int, reach: int) -> float:
    """The mean depth within `reach` of a pixel or, for a negative reach, the least."""
    total = count = palest = 0
    for v in range(max(y - abs(reach), 0), min(y + abs(reach) + 1, grey.shape[0])):
        for u in range(max(x - abs(reach), 0), min(x + abs(reach) + 1, grey.shape[1])):
            total, count, palest = total + grey[v, u], count + 1, max(palest, grey[v, u])
    return 1 - (total / count if reach >= 0 else palest) * gain[y >> cell_bits, x >> cell_bits]


@kernel
def _flood(sheet: _Sheet, y: int, x: int, cut: float, reach: int) -> _Flood:
    """Queue the pixels deeper than `cut` that hang together with one."""
    grey, gain, bits, marks, queue = sheet.grey, sheet.gain, sheet.cell_bits, sheet.marks, sheet.queue
    height, width, shift = np.uintp(grey.shape[0]), np.uintp(grey.shape[1]), np.uintp(bits)
    queue[0], marks[y, x] = y << 32 | x, _QUEUED
    done, count, outline, border, depths, steps, touches_taken = 0, 1, 0, 0, 0.0, 0.0, False
    while done < count:
        y, x = queue[done] >> 32, queue[done] & 0xFFFFFFFF
        done += 1
        depth = 1 - grey[y, x] * gain[y >> bits, x >> bits]
        depths += depth
        for down, right in _AROUND:
            v, u, is_side = np.uintp(y + down), np.uintp(x + right), down * right == 0
            if v >= height or u >= width:  # unsigned, so beyond either edge
                border += is_side
            elif marks[v, u] == _TAKEN:
                touches_taken = True
            elif marks[v, u] != _QUEUED:
                beside = 1 - grey[v, u] * gain[v >> shift, u >> shift]
                if beside > cut and (reach == 0 or _depth(grey, gain, bits, y + down, x + right, reach) > cut):
                    queue[count], marks[v, u] = (y + down) << 32 | (x + right), _QUEUED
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
def _take(sheet: _Sheet, pixels: int, grow_px: int, row: NDArray[np.int64]) -> None:
    height, width = sheet.grey.shape
    left, top, right, bottom = width, height, 0, 0
    for point in sheet.queue[:pixels]:
        y, x = point >> 32, point & 0xFFFFFFFF
        left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), max(bottom, y + 1)
    row[LEFT], row[TOP] = max(left - grow_px, 0), max(top - grow_px, 0)
    row[RIGHT], row[BOTTOM] = min(right + grow_px, width), min(bottom + grow_px, height)
    _mark(sheet, pixels, _TAKEN)
