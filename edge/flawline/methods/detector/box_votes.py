"""Finds the defects that a box describes well, such as knots.

Each cell proposes a whole box. The best-fitting proposals stand, each averaged with its neighbours', so that boxes
may overlap and may be as large as a texture such as crazing.
"""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.boxes import iou, non_maximum_suppression
from flawline.imaging.compiled import kernel
from flawline.methods.detector.areas import is_area_cell
from flawline.methods.detector.cells import FIRST_CLASS, FIT, PRESENCE, Cells, box_of
from flawline.types import Floats, Mask

_WORST_FIT_LOGIT = -2.75
_VOTING_CELLS = 2  # to each side of a peak
_AGREEING_IOU = 0.4
_SAME_IOU, _COVERED_SHARE = 0.25, 0.6
_RIVAL_PX, _RIVAL_POWER = 96, 0.75

_Proposals = NDArray[np.float32]  # one row each, with these columns
_BOX, _FIT, _PRESENCE, _CLASS = 4, 4, 5, 6


@kernel
def find_boxes(cells: Cells, is_area: Mask, width_px: int, height_px: int) -> Floats:
    """One row each, best fit first: left, top, right and bottom in pixels, the score, and the class's number."""
    proposals = _proposals(cells, is_area, width_px, height_px)
    kept = non_maximum_suppression(proposals, proposals[:, _FIT], _COVERED_SHARE, _SAME_IOU, np.inf)
    boxes = np.empty((len(kept), _BOX + 2), np.float32)
    for rank in range(len(kept)):
        own = proposals[kept[rank]]
        for side in range(_BOX):
            boxes[rank, side] = own[side]
        boxes[rank, _BOX], boxes[rank, _BOX + 1] = _score(own, proposals, kept), own[_CLASS]
    return boxes


@kernel
def _proposals(cells: Cells, is_area: Mask, width_px: int, height_px: int) -> _Proposals:
    """One for each cell that fits at least as well as its eight neighbours."""
    rows, columns, _ = cells.shape
    proposals = np.empty((rows * columns, _CLASS + 1), np.float32)
    count = 0
    for y in range(rows):
        for x in range(columns):
            if cells[y, x, FIT] > _WORST_FIT_LOGIT and _is_peak(cells, y, x) and not is_area_cell(cells[y, x], is_area):
                _vote(cells, is_area, y, x, width_px, height_px, proposals[count])
                count += 1
    return proposals[:count]


@kernel
def _is_peak(cells: Cells, y: int, x: int) -> bool:
    """Of equal neighbours the first counts, or an even texture would make a peak of every cell."""
    for row in range(max(y - 1, 0), min(y + 2, cells.shape[0])):
        for column in range(max(x - 1, 0), min(x + 2, cells.shape[1])):
            other, own = cells[row, column, FIT], cells[y, x, FIT]
            if other > own or (other == own and (row, column) < (y, x)):
                return False
    return True


@kernel
def _vote(cells: Cells, is_area: Mask, y: int, x: int, width_px: int, height_px: int, proposal: Floats) -> None:
    own = box_of(cells, y, x, width_px, height_px)
    sums, total, presence = np.zeros(_BOX + cells.shape[2] - FIRST_CLASS), 0.0, -np.inf
    for row in range(max(y - _VOTING_CELLS, 0), min(y + _VOTING_CELLS + 1, cells.shape[0])):
        for column in range(max(x - _VOTING_CELLS, 0), min(x + _VOTING_CELLS + 1, cells.shape[1])):
            presence = max(presence, cells[row, column, PRESENCE])
            box = box_of(cells, row, column, width_px, height_px)
            if iou(own, box) >= _AGREEING_IOU:
                weight = _sigmoid(cells[row, column, FIT])
                total += weight
                for index in range(len(sums)):
                    sums[index] += weight * (
                        box[index] if index < _BOX else cells[row, column, FIRST_CLASS + index - _BOX]
                    )
    for side in range(2):
        proposal[side] = min(round(sums[side] / total), (width_px, height_px)[side] - 1)
        proposal[side + 2] = max(round(sums[side + 2] / total), proposal[side] + 1)
    proposal[_FIT], proposal[_PRESENCE] = _sigmoid(cells[y, x, FIT]), _sigmoid(presence)
    proposal[_CLASS], most = 0, -np.inf
    for kind in range(len(is_area)):
        if not is_area[kind] and sums[_BOX + kind] > most:
            proposal[_CLASS], most = kind, sums[_BOX + kind]


@kernel
def _score(own: Floats, proposals: _Proposals, kept: NDArray[np.int64]) -> float:
    """The presence, times the fit beside the best fit nearby.

    No box fits crazing well, since people box it in many ways; its best one must be reported all the same.
    """
    for index in kept:  # best first; at the latest it meets itself
        rival = proposals[index]
        if max(own[0] - rival[2], rival[0] - own[2], own[1] - rival[3], rival[1] - own[3]) < _RIVAL_PX:
            break
    return own[_PRESENCE] * own[_FIT] / rival[_FIT] ** _RIVAL_POWER


@kernel
def _sigmoid(logit: float) -> float:
    return 1 / (1 + np.exp(-logit))
