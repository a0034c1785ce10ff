"""Finds the dark spots on a sheet, and says when the sheet cannot show them."""

import math
from dataclasses import dataclass

import numpy as np

from flawline.methods.filters.dark_regions import find_dark_regions
from flawline.methods.filters.lighting import Lighting, estimate_lighting
from flawline.methods.filters.speck_measures import Speck, measure_specks
from flawline.types import Image

_FAINTEST_DEPTH = 0.12
_ROUGHEST_DEPTH = 0.5
_DIMMEST_LEVEL = 24
_MOST_DIM_SHARE = 0.01
_FEWEST_CELLS = 400  # to tell the sheet's roughness from its dirt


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
    regions = find_dark_regions(grey, lighting, least_depth, least_area_px / 2, mm_per_px)
    specks = measure_specks(grey, regions, least_area_px)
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
    if np.count_nonzero(lighting.sheet < _DIMMEST_LEVEL) > _MOST_DIM_SHARE * lighting.sheet.size:
        return "part of the sheet is too dark to show dirt; add light or lengthen the exposure"
    if least_depth > _ROUGHEST_DEPTH:
        return "the surface is too rough or the picture too noisy to show dirt; check the material and the gain"
    return None
