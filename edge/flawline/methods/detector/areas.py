"""Finds the defects that may be of any size, such as cracks, wane and stains, as connected cells."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.boxes import iou
from flawline.imaging.compiled import kernel
from flawline.imaging.outlines import cropped, enlarged
from flawline.methods.detector.cells import CELL_PX, FIRST_CLASS, FIRST_PART, PARTS, PRESENCE, Cells, box_of
from flawline.types import Box, Floats, Mask

Numbers = NDArray[np.int32]
"""Of each cell: its area's number from 1, or 0."""

Areas = NDArray[np.float32]
"""One row each: left, top, right and bottom in cells, the score, and the class's number."""

SCORE, CLASS = 4, 5

_FAINTEST_LOGIT = -1.0
_SUREST_CELLS = 4  # an area's score is their mean presence
_USUAL_CELLS = 8  # the odds of a larger area grow with the root of its size
_EDGE_LOGIT = -0.5
_FAINT_LOGIT = 0.5  # a likely cell is outlined at least this far below its likeliest part
_NO_PART_LOGIT = -4.0
_UNVISITED, _UNVISITED_THIN = -1, -2
_SAME_IOU = 0.55  # of the boxes that two neighbouring cells of one thin defect propose
_GAPING_PX = 4 * CELL_PX  # a wider box is of a gaping split, whose rims would come apart as cracks of their own
_SLENDER, _LONG_PX, _THIN_PX = 3.0, 128, 2 * CELL_PX


def runs_long(sizes_px: np.ndarray) -> bool:
    """Whether a class is best found as areas, by N x 2 widths and lengths of its defects."""
    return bool(np.median(sizes_px[:, 1] / sizes_px[:, 0]) >= _SLENDER or np.percentile(sizes_px[:, 1], 75) >= _LONG_PX)


def is_thin(sizes_px: np.ndarray) -> bool:
    """Whether two areas of a class could lie in neighbouring cells and still be two, as cracks do."""
    return bool(np.median(sizes_px[:, 0]) < _THIN_PX)


@kernel
def is_area_cell(cell: Floats, is_area: Mask) -> bool:
    """Whether the area classes together are likelier than the others."""
    balance = 0.0
    for kind in range(len(is_area)):
        balance += np.exp(cell[FIRST_CLASS + kind]) * (1 if is_area[kind] else -1)
    return balance > 0


@kernel
def find_areas(cells: Cells, is_area: Mask, thin: Mask, width_px: int, height_px: int) -> tuple[Numbers, Areas]:
    """Eight-connected cells, whatever their classes: the class is a vote of the whole area.

    Two cells of `thin` classes are connected only if they propose much the same box.
    """
    rows, columns, _ = cells.shape
    numbers, count = np.zeros((rows, columns), np.int32), 0
    for y in range(rows):
        for x in range(columns):
            if cells[y, x, PRESENCE] > _FAINTEST_LOGIT and is_area_cell(cells[y, x], is_area):
                likeliest = 0
                for kind in range(len(thin)):
                    if cells[y, x, FIRST_CLASS + kind] > cells[y, x, FIRST_CLASS + likeliest]:
                        likeliest = kind
                left, top, right, bottom = box_of(cells, y, x, width_px, height_px)
                is_line = thin[likeliest] and min(right - left, bottom - top) < _GAPING_PX
                numbers[y, x], count = _UNVISITED_THIN if is_line else _UNVISITED, count + 1
    areas, places, number = np.empty((count, CLASS + 1), np.float32), np.empty((count, 3), np.int64), 0
    for y in range(rows):
        for x in range(columns):
            if numbers[y, x] < 0:
                number += 1
                size = _flood(cells, numbers, y, x, number, places, width_px, height_px)
                _describe(cells, is_area, places[:size], areas[number - 1])
    return numbers, areas[:number]


@kernel
def _flood(
    cells: Cells,
    numbers: Numbers,
    y: int,
    x: int,
    number: int,
    places: NDArray[np.int64],
    width_px: int,
    height_px: int,
) -> int:
    """Numbers the cells that are connected to one, and counts them. `places` gets their row, column and mark."""
    places[0, 0], places[0, 1], places[0, 2], numbers[y, x] = y, x, numbers[y, x], number
    count, done = 1, 0
    while done < count:
        y, x, mark, done = places[done, 0], places[done, 1], places[done, 2], done + 1
        own = box_of(cells, y, x, width_px, height_px)
        for row in range(max(y - 1, 0), min(y + 2, numbers.shape[0])):
            for column in range(max(x - 1, 0), min(x + 2, numbers.shape[1])):
                other = numbers[row, column]
                are_thin = other == mark == _UNVISITED_THIN
                if other >= 0 or (are_thin and iou(own, box_of(cells, row, column, width_px, height_px)) < _SAME_IOU):
                    continue
                places[count, 0], places[count, 1], places[count, 2], numbers[row, column] = row, column, other, number
                count += 1
    return count


@kernel
def _describe(cells: Cells, is_area: Mask, places: NDArray[np.int64], area: Floats) -> None:
    surest, votes = np.zeros(_SUREST_CELLS), np.zeros(len(is_area))
    area[0], area[1], area[2], area[3] = np.inf, np.inf, 0, 0
    for index in range(len(places)):
        y, x = places[index, 0], places[index, 1]
        area[0], area[1], area[2], area[3] = min(area[0], x), min(area[1], y), max(area[2], x + 1), max(area[3], y + 1)
        presence, odds = 1 / (1 + np.exp(-cells[y, x, PRESENCE])), 0.0
        for kind in range(len(votes)):
            odds += np.exp(cells[y, x, FIRST_CLASS + kind])
        for kind in range(len(votes)):
            votes[kind] += presence / odds * np.exp(cells[y, x, FIRST_CLASS + kind]) * is_area[kind]
        for rank in range(_SUREST_CELLS):
            surest[rank], presence = max(surest[rank], presence), min(surest[rank], presence)
    likelihood, winner = 0.0, 0
    for presence in surest:
        likelihood += presence / min(len(places), _SUREST_CELLS)
    for kind in range(len(votes)):
        winner = kind if votes[kind] > votes[winner] else winner
    support = np.sqrt(max(len(places) / _USUAL_CELLS, 1.0))
    area[SCORE], area[CLASS] = likelihood * support / (likelihood * support + 1 - likelihood), winner


@kernel
def share_within(numbers: Numbers, number: int, area: Floats, box_px: Floats) -> float:
    """Of an area's cells, those whose middles lie in a box or within half a cell of it."""
    count, inside = 0, 0
    for y in range(int(area[1]), int(area[3])):
        for x in range(int(area[0]), int(area[2])):
            if numbers[y, x] == number:
                count += 1
                inside += (
                    box_px[0] - CELL_PX <= x * CELL_PX <= box_px[2] and box_px[1] - CELL_PX <= y * CELL_PX <= box_px[3]
                )
    return inside / count


@kernel
def is_mostly_area(cells: Cells, numbers: Numbers, areas: Areas, box: Floats) -> bool:
    """Whether most of the likely cells that a box touches belong to areas which score higher than it."""
    balance = 0
    for y in range(int(box[1]) // CELL_PX, min((int(box[3]) - 1) // CELL_PX + 1, len(numbers))):
        for x in range(int(box[0]) // CELL_PX, min((int(box[2]) - 1) // CELL_PX + 1, numbers.shape[1])):
            if cells[y, x, PRESENCE] > 0:
                balance += 1 if numbers[y, x] and areas[numbers[y, x] - 1, SCORE] > box[SCORE] else -1
    return balance > 0


def area_outline(parts: Floats, area: Floats, size_px: tuple[int, int]) -> tuple[Box, Mask]:
    """From `take_parts`, in a picture of this width and height."""
    x, y = int(area[0]) * CELL_PX, int(area[1]) * CELL_PX
    logits = enlarged(parts, 2)[: size_px[1] - y, : size_px[0] - x]
    return cropped(logits > min(float(logits.max()) - _FAINT_LOGIT, _EDGE_LOGIT), x, y)


@kernel
def take_parts(cells: Cells, numbers: Numbers, number: int, area: Floats) -> Floats:
    """An area's outline logits as one map. They are erased from `cells`, so that no knot's outline runs along it."""
    left, top, right, bottom = int(area[0]), int(area[1]), int(area[2]), int(area[3])
    parts = np.empty(((bottom - top) * PARTS, (right - left) * PARTS), np.float32)
    parts[:] = _NO_PART_LOGIT
    for y in range(top, bottom):
        for x in range(left, right):
            if numbers[y, x] != number:
                continue
            own = cells[y, x, FIRST_PART:FIRST_CLASS]
            lift = np.inf if cells[y, x, PRESENCE] > 0 else 0.0
            for logit in own:
                lift = min(lift, max(_EDGE_LOGIT + _FAINT_LOGIT - logit, 0.0))
            for part in range(PARTS * PARTS):
                parts[(y - top) * PARTS + part // PARTS, (x - left) * PARTS + part % PARTS] = own[part] + lift
                own[part] = _NO_PART_LOGIT
    return parts
