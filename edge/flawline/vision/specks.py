"""Finds the dark spots on a sheet and measures each to a fraction of a pixel."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.types import Box, Image, Mask
from flawline.vision.compiled import kernel
from flawline.vision.dark_regions import MARGIN_PX, find_dark_regions
from flawline.vision.lighting import Lighting, estimate_lighting

_FAINTEST_DEPTH = 0.12
_ROUGHEST_DEPTH = 0.5
_DIMMEST_LEVEL = 24
_MOST_DIM_SHARE = 0.01
_FEWEST_CELLS = 400  # to tell the sheet's roughness from its dirt
_RIM_PX = 2.0
_CORE_FROM = 0.6  # of the way from the outline to the middle
_CORE_TO_PX = 12.0  # a darker middle further in says nothing about the edge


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


@dataclass(frozen=True, eq=False)
class Survey:
    specks: list[Speck]
    least_depth: float  # what stands out from this sheet's own texture
    lighting: Lighting
    unseen: str | None

    def is_blot(self, speck: Speck) -> bool:
        left, top, right, bottom = (side // self.lighting.cell_px for side in speck.box_px)
        return bool(self.lighting.blot_depth[top : bottom + 1, left : right + 1].mean() > 0.02)


def survey_sheet(grey: Image, mm_per_px: float, least_area_mm2: float) -> Survey:
    """Every candidate for dirt in a grey picture; some will be bits of fibres, folds and shadows."""
    lighting = estimate_lighting(grey, mm_per_px)
    least_depth, least_area_px = _least_depth(lighting), least_area_mm2 / mm_per_px**2
    specks = []
    for left, top, mask, is_cut_out in find_dark_regions(grey, lighting, least_depth, least_area_px / 2, mm_per_px):
        speck = _measure(grey, left, top, mask, is_cut_out)
        if speck.area_px >= least_area_px:
            specks.append(speck)
    return Survey(specks, least_depth, lighting, _unseen(lighting, least_depth))


def _least_depth(lighting: Lighting) -> float:
    """Well past the depth of a cell's darkest point; the spread is taken on the pale side, which dirt cannot reach."""
    step = max(math.isqrt(lighting.sheet.size // (4 * _FEWEST_CELLS)), 1)
    grid = np.s_[::step, ::step]
    shares = (lighting.darkest[grid] / lighting.sheet[grid])[lighting.blot_depth[grid] == 0]
    if len(shares) < _FEWEST_CELLS:
        return _FAINTEST_DEPTH
    shares.sort()
    usual, pale = 1 - shares[len(shares) // 2], 1 - shares[len(shares) * 5 // 6]
    return max(float(usual + 4 * (usual - pale)), _FAINTEST_DEPTH)


def _unseen(lighting: Lighting, least_depth: float) -> str | None:
    if (dim_share := np.count_nonzero(lighting.sheet < _DIMMEST_LEVEL) / lighting.sheet.size) > _MOST_DIM_SHARE:
        return f"{dim_share:.0%} of a part of the sheet is too dark to show dirt; add light or lengthen the exposure"
    if least_depth > _ROUGHEST_DEPTH:
        return "the surface is too rough or the picture too noisy to show dirt; check the material and the gain"
    return None


@kernel
def _measure(grey: Image, left: int, top: int, region: Mask, is_cut_out: bool) -> Speck:
    """The area is that inside the contour at half the speck's depth, corrected for blur."""
    height, width = region.shape
    pixels = grey[top : top + height, left : left + width]
    inwards, outwards = _distances(region, True), _distances(region, False)
    sheet, ink, thickness = _levels(pixels, inwards, outwards)
    mask = np.zeros((height, width), np.bool_)
    area = edge = ring = trailing = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    x0, y0, x1, y1 = width, height, 0, 0
    for y in range(height):
        for x in range(width):
            share = (sheet - pixels[y, x]) / max(sheet - ink, 1.0)
            if outwards[y, x] > _RIM_PX:
                if _RIM_PX + 1 < outwards[y, x] < MARGIN_PX:
                    ring += 1
                    trailing += min(max(2 * share - 0.3, 0.0), 1.0)
                continue
            cover = 1.0 if inwards[y, x] > 2 * _RIM_PX + 1 else min(max((share - 0.2) / 0.6, 0.0), 1.0)
            area += cover
            edge += cover * (1 - cover)
            sum_x, sum_y = sum_x + cover * x, sum_y + cover * y
            sum_xx, sum_yy, sum_xy = sum_xx + cover * x * x, sum_yy + cover * y * y, sum_xy + cover * x * y
            if cover >= 0.5:
                mask[y, x] = True
                x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x + 1), max(y1, y + 1)
    area = max(area, 1e-6) if x1 else 1e-6
    middle_x, middle_y = sum_x / area, sum_y / area
    elongation = _elongation(
        sum_xx / area - middle_x**2, sum_yy / area - middle_y**2, sum_xy / area - middle_x * middle_y
    )
    outline = max(_outline_px(mask), 4)
    blur = edge / (0.205 * outline)  # a straight Gaussian edge gives 0.26 deviations per unit of true length
    return Speck(
        (left + x0, top + y0, left + x1, top + y1),
        mask[y0:y1, x0:x1],
        left + middle_x,
        top + middle_y,
        area * _blur_correction(area, edge),
        1 - ink / max(sheet, 1.0),
        blur,
        2 * thickness - 1,
        elongation,
        outline**2 / (4 * math.pi * max(area, 1.0)),
        trailing / max(ring, 1.0),
        is_cut_out,
    )


@kernel
def _blur_correction(area: float, edge: float) -> float:
    """Blur pulls a curved contour inwards; but it pales the smallest specks, whose half depth then lies too far out.

    The factors are the medians for drawn specks under blurs of 0.3 to 1.3 px, at 7 to 15 px/mm.
    """
    softness = math.sqrt((edge / area) ** 2 + 0.25 / area)
    return 1 + 0.16 * min(softness, 0.18) - 2.2 * min(max(softness - 0.18, 0.0), 0.11)


@kernel
def _levels(pixels: Image, inwards: np.ndarray, outwards: np.ndarray) -> tuple[float, float, float]:
    """The median of a ring around the speck, the mean of its core, and how far the core's middle lies inside."""
    counts = np.zeros(256, np.int64)
    thickness, ring, brightest = 0.0, 0, 0
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            thickness, brightest = max(thickness, inwards[y, x]), max(brightest, pixels[y, x])
            if _RIM_PX + 1 < outwards[y, x] < MARGIN_PX:
                counts[pixels[y, x]] += 1
                ring += 1
    level, below = 0, 0
    while level < brightest and 2 * (below + counts[level]) <= ring:
        below += counts[level]
        level += 1
    sheet = level - 0.5 + (ring / 2 - below) / counts[level] if ring else float(brightest)
    total = core = 0.0
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            if _CORE_FROM * min(thickness, _CORE_TO_PX) <= inwards[y, x] <= _CORE_TO_PX:
                weight = max(sheet - pixels[y, x], 1.0) ** 2  # blur pales a small speck's core towards its edge
                total += weight * pixels[y, x]
                core += weight
    return sheet, total / core, thickness


@kernel
def _distances(region: Mask, inside: bool) -> NDArray[np.float32]:
    """For the pixels inside the region, or those outside, the chamfer distance to the nearest of the others."""
    height, width = region.shape
    far = np.full((height + 2, width + 2), np.float32(height + width), np.float32)
    side, corner = np.float32(1), np.float32(1.4)
    for y in range(height):
        above, line = far[y], far[y + 1]
        for x in range(width):
            nearest = min(min(above[x + 1], line[x]) + side, min(above[x], above[x + 2]) + corner, line[x + 1])
            line[x + 1] = nearest if region[y, x] == inside else 0
    for y in range(height, 0, -1):
        below, line = far[y + 1], far[y]
        for x in range(width, 0, -1):
            line[x] = min(min(below[x], line[x + 1]) + side, min(below[x - 1], below[x + 1]) + corner, line[x])
    return far[1:-1, 1:-1]


@kernel
def _outline_px(mask: Mask) -> int:
    """The number of pixel sides that face outwards."""
    sides = 0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                sides += 4 - 2 * (y > 0 and mask[y - 1, x]) - 2 * (x > 0 and mask[y, x - 1])
    return sides


@kernel
def _elongation(xx: float, yy: float, xy: float) -> float:
    """Length over width, from the second moments; a pixel's own are 1/12."""
    mean, spread = (xx + yy) / 2 + 1 / 12, math.hypot((xx - yy) / 2, xy)
    return math.sqrt((mean + spread) / max(mean - spread, 1 / 12))
