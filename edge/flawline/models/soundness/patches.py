"""Finds what has nearly the surface's colour but a sharp edge, such as a label on paper or tape on steel.

Uneven light changes the lightness by more than that, so colour alone cannot tell. A shadow may have a sharp edge too,
but it is not paler than all that is round it, and it keeps the surface's texture.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.colour_cells import lightness_of
from flawline.imaging.compiled import kernel
from flawline.models.soundness.cells import Cells, closed, dilated
from flawline.types import Floats, Mask

_LEAST_STEP, _STEP_OVER_USUAL = 0.05, 3.5  # in log lightness; and over the tile's own mean step
_LEAST_SIDES = 3  # the fourth may lie beyond the piece or the tile
_LEAST_EDGE_SHARE = 0.75
_MOST_PATCHES = 4
_SMOOTH_SHARE, _LEAST_SMOOTH_CELLS = 0.2, 6
_ROUGHNESS_STEP, _ROUGHNESS_BINS = 0.01, 256
_SAME_LIGHTNESS = 0.02
_SATURATED = lightness_of(245)


def sharp_patches(cells: Cells, least_cells: float) -> list[Mask]:
    """Each as a mask of cells. They may overlap."""
    least_step = max(_STEP_OVER_USUAL * _mean_step(cells.colours[0]), _LEAST_STEP)
    return _smooth_patches(cells, least_cells, least_step) + _pale_patches(cells, least_cells, least_step)


def _smooth_patches(cells: Cells, least_cells: float, least_step: float) -> list[Mask]:
    lightness, patches = cells.colours[0], []
    for core in _largest(*_smooth(lightness, cells.unexplained), _LEAST_SMOOTH_CELLS):
        # Roughness is measured over a few cells, so the core stops short of the edge.
        offsets = np.abs(lightness - lightness[core].mean())
        patch = core | dilated(core, 3) & (offsets < _SAME_LIGHTNESS)
        around = offsets[_ring(patch) & cells.surface]
        if np.count_nonzero(patch) >= least_cells and _is_edge(around > max(least_step / 2, _LEAST_STEP), 6):
            patches.append(patch)
    return patches


def _pale_patches(cells: Cells, least_cells: float, least_step: float) -> list[Mask]:
    lightness, patches = cells.colours[0], []
    for patch in _largest(*_enclosed(lightness, cells.unexplained, least_step), least_cells):
        inside, around = np.sort(lightness[patch]), lightness[_ring(patch) & cells.unexplained]
        if _is_edge(around < inside[len(inside) // 5] - least_step / 2, 4 * len(inside) ** 0.5):
            patches.append(patch)
    return patches


def _largest(marked: Mask, count: int, least_cells: float) -> list[Mask]:
    if count < least_cells:
        return []
    _, labels = cv2.connectedComponents(closed(marked).view(np.uint8), connectivity=4)
    areas = np.bincount(labels[marked])
    return [labels == label for label in np.argsort(-areas)[:_MOST_PATCHES] if areas[label] >= least_cells]


def _ring(patch: Mask) -> Mask:
    """The nearest cells are left out, as they blend."""
    return dilated(patch, 2) & ~dilated(patch, 1)


def _is_edge(differs: Mask, least_length: float) -> bool:
    return bool(np.count_nonzero(differs) > _LEAST_EDGE_SHARE * max(len(differs), least_length))


@kernel
def _smooth(lightness: Floats, counted: Mask) -> tuple[Mask, int]:
    """The cells whose Laplacian, over 3 x 3 of them, is far below the tile's upper quartile; and their number."""
    height, width = lightness.shape
    bends, roughness = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for y in range(1, height - 1):
        above, row, below, bend = lightness[y - 1], lightness[y], lightness[y + 1], bends[y]
        for x in range(width - 2):
            bend[x + 1] = abs(above[x + 1] + below[x + 1] + row[x] + row[x + 2] - np.float32(4) * row[x + 1])
    counts, total = np.zeros(_ROUGHNESS_BINS, np.int64), 0
    for y in range(2, height - 2):
        a, b, c, rough = bends[y - 1], bends[y], bends[y + 1], roughness[y]
        for x in range(width - 2):
            rough[x + 1] = a[x] + a[x + 1] + a[x + 2] + b[x] + b[x + 1] + b[x + 2] + c[x] + c[x + 1] + c[x + 2]
        for x in range(y % 4, width, 4):
            counts[min(int(rough[x] / _ROUGHNESS_STEP), _ROUGHNESS_BINS - 1)] += counted[y, x]
            total += counted[y, x]
    quartile, below_it = 0, counts[0]
    while 4 * below_it < 3 * total:
        quartile += 1
        below_it += counts[quartile]
    smooth, count = np.empty((height, width), np.bool_), 0
    limit = np.float32(_SMOOTH_SHARE * _ROUGHNESS_STEP * quartile)
    for y in range(height):
        for x in range(width):
            smooth[y, x] = counted[y, x] & (roughness[y, x] < limit) & (lightness[y, x] < _SATURATED)
            count += smooth[y, x]
    return smooth, count


@kernel
def _mean_step(lightness: Floats) -> float:
    """Between cells two apart, in every fourth row."""
    total, count = 0.0, 0
    for y in range(1, len(lightness) - 1, 4):
        above, row, below = lightness[y - 1], lightness[y], lightness[y + 1]
        for x in range(len(row) - 2):
            total += abs(row[x + 2] - row[x]) + abs(below[x] - above[x])
            count += 2
    return total / max(count, 1)


@kernel
def _enclosed(lightness: Floats, counted: Mask, least_step: float) -> tuple[Mask, int]:
    """The cells that are reached from most sides by a step up and none down after it, and their number."""
    height, width = lightness.shape
    across, along = np.zeros((height, width), np.int8), np.zeros((height, width), np.int8)
    least, steps = np.float32(least_step), 0
    for y in range(1, height - 1):
        steps += _mark_steps(lightness[y], lightness[y, 2:], counted[y, 1:], least, across[y, 1:])
        steps += _mark_steps(lightness[y - 1, :], lightness[y + 1, :], counted[y, :], least, along[y, :])
    enclosed, count = np.zeros((height, width), np.bool_), 0
    if steps < 4 * _LEAST_SIDES:
        return enclosed, count
    sides, from_top, from_bottom = np.zeros_like(across), np.zeros(width, np.int8), np.zeros(width, np.int8)
    for y in range(height):
        _sweep(along[y], 1, from_top, sides[y])
        _sweep(along[height - 1 - y], -1, from_bottom, sides[height - 1 - y])
    for y in range(height):
        row, reached, from_left, from_right = across[y], sides[y], 0, 0
        for x in range(width):
            from_left = row[x] if row[x] else from_left
            reached[x] += from_left > 0
        for x in range(width - 1, -1, -1):
            at = np.uintp(x)
            from_right = row[at] if row[at] else from_right
            enclosed[y, at] = counted[y, at] & (reached[at] + (from_right < 0) >= _LEAST_SIDES)
            count += enclosed[y, at]
    return enclosed, count


@kernel
def _mark_steps(before: Floats, after: Floats, counted: Mask, least: np.float32, signs: NDArray[np.int8]) -> int:
    count = 0
    for x in range(len(after)):
        step = after[x] - before[x]
        up, down = counted[x] & (step > least), counted[x] & (step < -least)
        signs[x] = np.int8(up) - np.int8(down)
        count += up | down
    return count


@kernel
def _sweep(signs: NDArray[np.int8], up: int, last: NDArray[np.int8], sides: NDArray[np.int8]) -> None:
    """Takes the `last` step of each column one row further, and counts a side where that step was up."""
    for x in range(len(signs)):
        last[x] = signs[x] if signs[x] else last[x]
        sides[x] += last[x] == up
