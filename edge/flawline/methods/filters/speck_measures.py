"""Measures a dark region to a fraction of a pixel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.filters.dark_regions import MARGIN_PX, Region
from flawline.types import Box, Image, Mask

# Distances from the region's outline, in chamfer steps: outside it positive, inside it negative.
_SIDE, _CORNER = 5, 7
_RIM = 2 * _SIDE  # pixels up to here may be partly covered
_RING_FROM, _RING_TO = 3 * _SIDE, MARGIN_PX * _SIDE  # bare sheet
_SOLID = 5 * _SIDE  # pixels further in count whole, however pale
_CORE_TO = 12 * _SIDE  # a darker middle further in says nothing about the edge
_CORE_FROM = 0.6  # of the way from the outline to the middle
_EDGE_PER_BLUR = 0.205  # what a Gaussian edge adds to the sum of cover x (1 - cover), per pixel side and deviation

Steps = NDArray[np.int16]
_Measures = tuple[float, float, float, float, float, float, float, float, float]  # of a Speck, from x on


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


def measure_speck(grey: Image, region: Region) -> Speck:
    """The area is that inside the contour at half the speck's depth, corrected for blur."""
    left, top, pixels, is_cut_out = region
    mask = np.zeros(pixels.shape, bool)
    # Plain numbers leave a kernel several times quicker than arrays and named tuples do.
    (x0, y0, x1, y1), measures = _measure(grey, left, top, pixels, mask)
    return Speck((left + x0, top + y0, left + x1, top + y1), mask[y0:y1, x0:x1], *measures, is_cut_out)


@kernel
def _measure(grey: Image, left: int, top: int, region: Mask, mask: Mask) -> tuple[Box, _Measures]:
    height, width = region.shape
    pixels, steps = grey[top : top + height, left : left + width], _signed_distances(region)
    thickness = -steps.min()
    sheet = _ring_level(pixels, steps)
    ink = _core_level(pixels, steps, sheet, thickness)
    gain = 1 / max(sheet - ink, 1.0)
    area = edge = ring = trailing = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    x0, y0, x1, y1, outline = width, height, 0, 0, 0
    for y in range(height):
        for x in range(width):
            share = (sheet - pixels[y, x]) * gain
            if steps[y, x] <= _RIM:
                cover = 1.0 if steps[y, x] < -_SOLID else min(max((share - 0.2) / 0.6, 0.0), 1.0)
                area += cover
                edge += cover * (1 - cover)
                sum_x, sum_y = sum_x + cover * x, sum_y + cover * y
                sum_xx, sum_yy, sum_xy = sum_xx + cover * x * x, sum_yy + cover * y * y, sum_xy + cover * x * y
                if cover >= 0.5:
                    mask[y, x] = True
                    outline += 4 - 2 * (y > 0 and mask[y - 1, x]) - 2 * (x > 0 and mask[y, x - 1])
                    x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x + 1), max(y1, y + 1)
            elif _RING_FROM < steps[y, x] < _RING_TO:
                ring += 1
                trailing += min(max(2 * share - 0.3, 0.0), 1.0)
    if not outline:
        return (0, 0, 0, 0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    mean_x, mean_y = sum_x / area, sum_y / area
    return (x0, y0, x1, y1), (
        left + mean_x,
        top + mean_y,
        area * _blur_correction(area, edge),
        1 - ink / max(sheet, 1.0),
        edge / (_EDGE_PER_BLUR * outline),
        2 * thickness / _SIDE - 1,
        _elongation(sum_xx / area - mean_x**2, sum_yy / area - mean_y**2, sum_xy / area - mean_x * mean_y),
        outline**2 / (4 * math.pi * max(area, 1.0)),
        trailing / max(ring, 1.0),
    )


@kernel
def _blur_correction(area: float, edge: float) -> float:
    """Blur pulls a curved contour inwards; but it pales the smallest specks, whose half depth then lies too far out.

    The factors follow the medians for drawn specks under blurs of 0.3 to 1.3 px, at 7 to 15 px/mm.
    """
    softness = math.sqrt((edge / area) ** 2 + 0.25 / area)
    return 1 + 0.16 * min(softness, 0.18) - 2.2 * min(max(softness - 0.18, 0.0), 0.11)


@kernel
def _ring_level(pixels: Image, steps: Steps) -> float:
    """The median of the bare sheet around the speck, between whole levels; with no ring, the brightest pixel."""
    counts = np.zeros(256, np.int32)
    ring = 0
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            if _RING_FROM < steps[y, x] < _RING_TO:
                counts[pixels[y, x]] += 1
                ring += 1
    below = 0
    for level in range(256):
        if 2 * (below + counts[level]) > ring:
            return level - 0.5 + (ring / 2 - below) / counts[level]
        below += counts[level]
    return float(pixels.max())


@kernel
def _core_level(pixels: Image, steps: Steps, sheet: float, thickness: int) -> float:
    """The darkest pixels weigh most, since blur pales a small speck's core towards its edge."""
    core_to = min(thickness, _CORE_TO)
    core_from = math.ceil(_CORE_FROM * core_to)
    total = weights = 0.0
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            if core_from <= -steps[y, x] <= core_to:
                weight = max(sheet - pixels[y, x], 1.0) ** 2
                total += weight * pixels[y, x]
                weights += weight
    return total / weights if weights else sheet


@kernel
def _signed_distances(region: Mask) -> Steps:
    """Each pixel's distance to the nearest on the other side of the outline, up to 1000 pixels."""
    height, width = region.shape
    far = np.int16(1000 * _SIDE)
    inwards, outwards = np.full((height + 2, width + 2), far), np.full((height + 2, width + 2), far)
    for y in range(height):
        for x in range(width):
            inwards[y + 1, x + 1], outwards[y + 1, x + 1] = (far, np.int16(0)) if region[y, x] else (np.int16(0), far)
    _chamfer(inwards)
    _chamfer(outwards)
    steps = np.empty((height, width), np.int16)
    for y in range(height):
        for x in range(width):
            steps[y, x] = outwards[y + 1, x + 1] - inwards[y + 1, x + 1]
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
