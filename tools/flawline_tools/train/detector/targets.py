"""What the network should answer for a patch, and the loss of what it did answer."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from flawline.imaging.compiled import kernel
from flawline.methods.detector.cells import CELL_PX, CLASSES, HEAT, OUTLINE, PARTS, REACH_PX, SIDES
from flawline_tools.train.detector.recipe import Recipe
from flawline_tools.train.detector.scenes import Defects

# The channels of a target. All but the sides and the class are weights.
_CORE, _CLEAR, _NEAR, _BODY, _CLASS, _SIDES = 0, 1, 2, 3, 4, 5
TARGET_CHANNELS = _SIDES + 4

# Radii, with 1 on the edge of the box. The heat between core and rim is left to the network.
_CORE_RADIUS, _BODY_RADIUS, _RIM_RADIUS = 0.5, 0.75, 0.9
_NEAR_PX = 14
_WIDEST_STREAK_PX = 28
_SMALLEST_RADIUS_PX = 12.0  # so that every core holds a cell


class Batch(NamedTuple):
    pictures: Tensor  # N x H x W x 3 bytes
    targets: Tensor  # N x rows x columns x TARGET_CHANNELS
    outlines: Tensor  # N x H/2 x W/2 bytes


@kernel
def half_extents(defect: np.ndarray) -> tuple[float, float]:
    """Of the upright box around a defect, which is taken to have round ends."""
    first, second = np.hypot(defect[2], defect[3]), np.hypot(defect[4], defect[5])
    a, b = min(second / first, 1.0), min(first / second, 1.0)
    across = abs(defect[2]) * (1 - a) + abs(defect[4]) * (1 - b) + np.hypot(defect[2] * a, defect[4] * b)
    along = abs(defect[3]) * (1 - a) + abs(defect[5]) * (1 - b) + np.hypot(defect[3] * a, defect[5] * b)
    return across, along


@kernel
def paint_targets(defects: Defects, target: np.ndarray, streak_weight: float) -> None:
    """Fills a target of zeros. Smaller defects are painted last, so that they win the cells that they share."""
    target[..., _CLEAR] = 1
    areas = np.abs(defects[:, 2] * defects[:, 5] - defects[:, 3] * defects[:, 4])
    for index in np.argsort(-areas):
        first, second = np.hypot(defects[index, 2], defects[index, 3]), np.hypot(defects[index, 4], defects[index, 5])
        streak = min(first, second) < min(_WIDEST_STREAK_PX / 2, max(first, second) / 5)
        _paint_defect(defects[index], target, streak_weight if streak else 1.0)


@kernel
def _paint_defect(defect: np.ndarray, target: np.ndarray, weight: float) -> None:
    size_px = len(target) * CELL_PX
    across, along = half_extents(defect)
    left, top = max(defect[0] - across, 0.0), max(defect[1] - along, 0.0)
    right, bottom = min(defect[0] + across, size_px), min(defect[1] + along, size_px)
    if right <= left or bottom <= top:
        return
    radii, near = _radii(defect, len(target))
    # Of a slanting defect that leaves the patch, only the part in view is boxed.
    rows, columns = np.nonzero(radii < 1)
    if len(rows) == 0:
        return
    left, right = max(left, (columns.min() - 1.0) * CELL_PX), min(right, (columns.max() + 2.0) * CELL_PX)
    top, bottom = max(top, (rows.min() - 1.0) * CELL_PX), min(bottom, (rows.max() + 2.0) * CELL_PX)
    # A sliver at the patch's edge may be taken either way.
    sliver = right - left < min(0.8 * across, 40) or bottom - top < min(0.8 * along, 40)
    core = max(_CORE_RADIUS, min(radii.min(), _BODY_RADIUS))
    # Large defects count for more than small ones, but not by their area.
    core_weight, body_weight = max((radii <= core).sum(), 1) ** -0.6, max((radii <= _BODY_RADIUS).sum(), 1) ** -0.8
    core_weight *= weight
    near_weight = max(near.sum(), 1) ** -0.7
    for y in range(len(target)):
        for x in range(len(target)):
            cell, radius = target[y, x], radii[y, x]
            if radius < (1.2 if sliver else _RIM_RADIUS):
                cell[_CLEAR] = 0
            if sliver or not near[y, x]:
                continue
            cell[_NEAR] = near_weight
            if radius <= core or (radius <= _BODY_RADIUS and cell[_CORE] == 0):
                cell[_CORE], cell[_BODY], cell[_CLASS] = core_weight * (radius <= core), body_weight, defect[6]
                middle_x, middle_y = (x + 0.5) * CELL_PX, (y + 0.5) * CELL_PX
                for side, distance in enumerate((middle_x - left, middle_y - top, right - middle_x, bottom - middle_y)):
                    cell[_SIDES + side] = min(distance, REACH_PX) / CELL_PX


@kernel
def _radii(defect: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's distance from the defect's middle, which for a long defect is a line; and whether it is near."""
    halves = np.hypot(defect[2], defect[3]), np.hypot(defect[4], defect[5])
    end = min(max(min(halves), 24.0), 64.0)
    radii, near = np.zeros((cells, cells), np.float32), np.ones((cells, cells), np.bool_)
    for axis in range(2):
        half, rounded = halves[axis], min(halves[axis], end)
        unit_x, unit_y = defect[2 + 2 * axis] / half, defect[3 + 2 * axis] / half
        for y in range(cells):
            for x in range(cells):
                offset = abs(((x + 0.5) * CELL_PX - defect[0]) * unit_x + ((y + 0.5) * CELL_PX - defect[1]) * unit_y)
                radii[y, x] += (max(offset - half + rounded, 0.0) / max(rounded, _SMALLEST_RADIUS_PX)) ** 2
                near[y, x] &= offset < half + _NEAR_PX
    return np.sqrt(radii), near


def detection_loss(cells: Tensor, batch: Batch, recipe: Recipe) -> Tensor:
    targets = batch.targets
    heat = cells[..., HEAT].float()
    # The many plainly clear cells are played down, as in the focal loss of Lin et al. (2017).
    clear = targets[..., _CLEAR] * heat.sigmoid().detach() * functional.softplus(heat)
    loss = (targets[..., _CORE] * functional.softplus(-heat) + recipe.clear_weight * clear).sum()

    picture, row, column = targets[..., _NEAR].nonzero(as_tuple=True)
    near, wanted = cells[picture, row, column].float(), targets[picture, row, column]
    count, rows, columns, _ = targets.shape
    outlines = batch.outlines.view(count, rows, PARTS, columns, PARTS)[picture, row, :, column].flatten(1) / 255
    outline = functional.binary_cross_entropy_with_logits(near[:, OUTLINE], outlines, reduction="none").mean(1)
    sides = wanted[:, _SIDES:]
    side = (functional.smooth_l1_loss(near[:, SIDES], sides, reduction="none", beta=0.2) / (sides.abs() + 1)).sum(1)
    kind = functional.cross_entropy(near[:, CLASSES], wanted[:, _CLASS].long(), reduction="none", label_smoothing=0.03)
    loss = loss + (wanted[:, _BODY] * (side + recipe.class_weight * kind)).sum()
    return (loss + recipe.outline_weight * (wanted[:, _NEAR] * outline).sum()) / count
