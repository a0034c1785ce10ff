"""Measures a dark region to a fraction of a pixel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.filters.dark_regions import BOTTOM, END, GROWTH, IS_CUT_OUT, LEFT, RIGHT, TOP, Regions
from flawline.types import Box, Image, Mask

# Distances from the region's outline, in chamfer steps: outside it positive, inside it negative.
_SIDE, _CORNER = 5, 7
_RIM_PX, _MARGIN_PX = 2, 6
_RIM = _RIM_PX * _SIDE  # pixels up to here may be partly covered
_RING_FROM, _RING_TO = 3 * _SIDE, _MARGIN_PX * _SIDE  # bare sheet
_FAR = 1000 * _SIDE
_SOLID = 5 * _SIDE  # pixels further in count whole, however pale
_CORE_TO = 12 * _SIDE  # a darker middle further in says nothing about the edge
_CORE_FROM = 0.6  # of the way from the outline to the middle
_EDGE_PER_BLUR = 0.205  # what a Gaussian edge adds to the sum of cover x (1 - cover), per pixel side and deviation

Steps = NDArray[np.int16]
_MEASURES = 9  # of a Speck, from x on


class Speck(NamedTuple):
    """A depth is the share of the sheet's light that is missing."""

    box_px: Box
    mask: Mask
    x: float
    y: float
    area_px: float
    depth: float
    blur_px: float  # the deviation of its edge
    thickness_px: float
    elongation: float
    raggedness: float  # 1.6 for a disc
    trailing_share: float  # of the ring around it that is dark too, as where a fibre goes on
    is_cut_out: bool


def measure_specks(grey: Image, regions: Regions, least_area_px: float) -> list[Speck]:
    """Those with this area or more. It is that inside the contour at half the speck's depth, corrected for blur."""
    table = regions.table
    sizes = (table[:, RIGHT] - table[:, LEFT] + 2 * _RIM_PX) * (table[:, BOTTOM] - table[:, TOP] + 2 * _RIM_PX)
    masks, starts = np.zeros(sizes.sum(), bool), np.cumsum(sizes) - sizes
    boxes, measures = np.zeros((len(table), 4), np.int64), np.zeros((len(table), _MEASURES))
    _measure_all(grey, table, regions.pixels, masks, starts, boxes, measures)
    kept = np.flatnonzero(measures[:, 2] >= least_area_px)
    lefts, tops, rights, bottoms = boxes[kept].T.tolist()
    boxes_px = list(zip(lefts, tops, rights, bottoms, strict=True))
    own_masks = [
        np.ndarray((bottom - top, right - left), bool, masks, start)
        for (left, top, right, bottom), start in zip(boxes_px, starts[kept].tolist(), strict=True)
    ]
    columns = boxes_px, own_masks, *measures[kept].T.tolist(), (table[kept, IS_CUT_OUT] > 0).tolist()
    return list(map(Speck._make, zip(*columns, strict=True)))


@kernel
def _measure_all(
    grey: Image,
    table: NDArray[np.int64],
    pixels: NDArray[np.int64],
    masks: Mask,
    starts: NDArray[np.int64],
    boxes: NDArray[np.int64],
    measures: NDArray[np.float64],
) -> None:
    first = 0
    for index in range(len(table)):
        row = table[index]
        window = _widened(row, _MARGIN_PX, grey)
        steps = _signed_distances(pixels[first : row[END]], row[GROWTH], window)
        _measure(
            grey, steps, window, _widened(row, _RIM_PX, grey), masks[starts[index] :], boxes[index], measures[index]
        )
        first = row[END]


@kernel
def _widened(row: NDArray[np.int64], by_px: int, grey: Image) -> Box:
    left, top = max(row[LEFT] - by_px, 0), max(row[TOP] - by_px, 0)
    return left, top, min(row[RIGHT] + by_px, grey.shape[1]), min(row[BOTTOM] + by_px, grey.shape[0])


@kernel
def _measure(
    grey: Image, steps: Steps, window: Box, near: Box, mask: Mask, box: NDArray[np.int64], measures: NDArray[np.float64]
) -> None:
    """`steps` covers the `window` and a frame of one pixel. Only what is `near` can be covered."""
    counts, ring, thickness, brightest = _ring_counts(grey, steps, window)
    sheet = _median(counts, ring) if ring else float(brightest)
    ink = _core_level(grey, steps, window, near, sheet, thickness)
    gain, width, height = 1 / max(sheet - ink, 1.0), near[2] - near[0], near[3] - near[1]
    area = edge = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    x0, y0, x1, y1, outline = width, height, 0, 0, 0
    for y in range(height):
        levels, away = grey[near[1] + y, near[0] :], steps[near[1] - window[1] + y + 1, near[0] - window[0] + 1 :]
        row_area = row_x = 0.0
        before = False
        for x in range(width):
            cover = min(max(((sheet - levels[x]) * gain - 0.2) * (1 / 0.6), 0.0), 1.0)
            cover = max(cover * (away[x] <= _RIM), 1.0 * (away[x] < -_SOLID))
            row_area, row_x, sum_xx = row_area + cover, row_x + cover * x, sum_xx + cover * x * x
            edge += cover * (1 - cover)
            mask[np.uintp(y * width + x)] = covered = cover >= 0.5
            if covered:
                outline += 4 - 2 * (y > 0 and mask[np.uintp((y - 1) * width + x)]) - 2 * before
                x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x + 1), y + 1
            before = covered
        area, sum_x, sum_y = area + row_area, sum_x + row_x, sum_y + row_area * y
        sum_yy, sum_xy = sum_yy + row_area * y * y, sum_xy + row_x * y
    if not outline:
        return
    for y in range(y1 - y0):  # cut to its box
        for x in range(x1 - x0):
            mask[np.uintp(y * (x1 - x0) + x)] = mask[np.uintp((y0 + y) * width + x0 + x)]
    box[0], box[1], box[2], box[3] = near[0] + x0, near[1] + y0, near[0] + x1, near[1] + y1
    trailing = 0.0
    for level in range(256):
        if counts[level]:
            trailing += counts[level] * min(max(2 * (sheet - level) * gain - 0.3, 0.0), 1.0)
    mean_x, mean_y = sum_x / area, sum_y / area
    values = (
        near[0] + mean_x,
        near[1] + mean_y,
        area * _blur_correction(area, edge),
        1 - ink / max(sheet, 1.0),
        edge / (_EDGE_PER_BLUR * outline),
        2 * thickness / _SIDE - 1,
        _elongation(sum_xx / area - mean_x * mean_x, sum_yy / area - mean_y * mean_y, sum_xy / area - mean_x * mean_y),
        outline * outline / (4 * math.pi * max(area, 1.0)),
        trailing / max(ring, 1),
    )
    for place in range(_MEASURES):
        measures[place] = values[place]


@kernel
def _blur_correction(area: float, edge: float) -> float:
    """Blur pulls a curved contour inwards; but it pales the smallest specks, whose half depth then lies too far out.

    The factors follow the medians for drawn specks under blurs of 0.3 to 1.3 px, at 7 to 15 px/mm.
    """
    softness = math.sqrt((edge / area) ** 2 + 0.25 / area)
    return 1 + 0.16 * min(softness, 0.18) - 2.2 * min(max(softness - 0.18, 0.0), 0.11)


@kernel
def _ring_counts(grey: Image, steps: Steps, window: Box) -> tuple[NDArray[np.int32], int, int, int]:
    """A histogram of the bare sheet around the speck, and its total; the greatest depth inside, and the top level."""
    counts, ring, thickness, brightest = np.zeros(256, np.int32), 0, 0, 0
    for y in range(window[3] - window[1]):
        levels, away = grey[window[1] + y, window[0] :], steps[y + 1, 1:]
        for x in range(window[2] - window[0]):
            if _RING_FROM < away[x] < _RING_TO:
                counts[levels[x]] += 1
                ring += 1
            thickness, brightest = max(thickness, -away[x]), max(brightest, levels[x])
    return counts, ring, thickness, brightest


@kernel
def _median(counts: NDArray[np.int32], total: int) -> float:
    """Between whole levels."""
    level, above = 255, 0
    while 2 * (total - above - counts[level]) > total:
        above += counts[level]
        level -= 1
    return level + 0.5 - (total / 2 - above) / counts[level]


@kernel
def _core_level(grey: Image, steps: Steps, window: Box, near: Box, sheet: float, thickness: int) -> float:
    """The darkest pixels weigh most, since blur pales a small speck's core towards its edge."""
    core_to = min(thickness, _CORE_TO)
    core_from = math.ceil(_CORE_FROM * core_to)
    total = weights = 0.0
    for y in range(near[1], near[3]):
        levels, away = grey[y, near[0] :], steps[y - window[1] + 1, near[0] - window[0] + 1 :]
        for x in range(near[2] - near[0]):
            if core_from <= -away[x] <= core_to:
                depth = max(sheet - levels[x], 1.0)
                total += depth * depth * levels[x]
                weights += depth * depth
    return total / weights if weights else sheet


@kernel
def _signed_distances(pixels: NDArray[np.int64], grow_px: int, window: Box) -> Steps:
    """Each pixel's distance to the nearest on the other side of the outline, up to 1000 pixels, in a frame of one."""
    width, height = window[2] - window[0], window[3] - window[1]
    stride = width + 2
    signs, steps = np.zeros((height + 2) * stride, np.int16), np.empty((height + 2, stride), np.int16)
    for y in range(height):
        for x in range(width):
            signs[np.uintp((y + 1) * stride + x + 1)] = 1
    for point in pixels:
        y, x = (point >> 32) - window[1], (point & 0xFFFFFFFF) - window[0]
        for v in range(max(y - grow_px, 0), min(y + grow_px + 1, height)):
            for u in range(max(x - grow_px, 0), min(x + grow_px + 1, width)):
                signs[np.uintp((v + 1) * stride + u + 1)] = -1
    # Rows are short, so all of them are taken as one.
    flat, above, beside, below = steps.reshape(len(signs)), signs, signs[stride:], signs[2 * stride :]
    for i in range(len(flat)):
        flat[i] = _FAR
    inner = flat[stride + 1 :]
    for i in range(len(below) - 2):
        other = -beside[i + 1]
        side = (above[i + 1] == other) | (below[i + 1] == other) | (beside[i] == other) | (beside[i + 2] == other)
        corner = (above[i] == other) | (above[i + 2] == other) | (below[i] == other) | (below[i + 2] == other)
        inner[i] = _FAR if other == 0 else _SIDE if side else _CORNER if corner else _FAR
    _chamfer(steps)
    for i in range(len(flat)):
        flat[i] *= signs[i]
    return steps


@kernel
def _chamfer(far: Steps) -> None:
    """Two sweeps, in place, inside a frame of one pixel."""
    height, width = far.shape[0] - 2, far.shape[1] - 2
    for y in range(height):
        last = far[y + 1, 0]
        for x in range(width):
            above = min(far[y + 1, x + 1], far[y, x + 1] + _SIDE, min(far[y, x], far[y, x + 2]) + _CORNER)
            far[y + 1, x + 1] = last = min(above, last + _SIDE)
    for y in range(height - 1, -1, -1):
        last = far[y + 1, width + 1]
        for done in range(width):
            # Unsigned, which spares a test for a negative index.
            x = np.uint32(width - 1 - done)  # type: ignore[assignment]
            below = min(far[y + 1, x + 1], far[y + 2, x + 1] + _SIDE, min(far[y + 2, x], far[y + 2, x + 2]) + _CORNER)
            far[y + 1, x + 1] = last = min(below, last + _SIDE)


@kernel
def _elongation(xx: float, yy: float, xy: float) -> float:
    """Length over width, from the second moments; a pixel's own are 1/12."""
    mean, spread = (xx + yy) / 2 + 1 / 12, math.hypot((xx - yy) / 2, xy)
    return math.sqrt((mean + spread) / max(mean - spread, 1 / 12))
