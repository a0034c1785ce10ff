"""Picks the cells from which the belt's colour may be learnt.

A piece that was learnt would be invisible, and dust that was not would be a piece. Dust fades into the belt, while a
piece begins with a step that a broad plateau follows.
"""

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Floats, Mask

BLOCK_ROWS = 4
"""Rows of cells that are judged together: a piece's side shows in each of them, and speckle averages out."""

_FURTHEST_DUST = 100.0  # levels from the belt's colour
CLEAR_STEP = 35.0
"""No drift of dust rises by so many levels within two cells."""
_STEP_SHARE = 0.7  # of a plateau's height is reached within two cells
_SUDDEN_STEP = 15.0  # from one block to the next
_HOLD_PER_SIGHTING, _LONGEST_HOLD = 4, 16  # blocks; a side does not show where the dust beside it happens to match
_RIM_CELLS = 2


class BareBelt:
    def __init__(self, width_cells: int, body_cells: int) -> None:
        self._body_cells = max(body_cells, 3)
        self._holds = np.zeros(width_cells, np.int32)  # for how many more blocks each column counts as under a piece
        self._before = np.full((width_cells, 3), np.nan, np.float32)  # the last block

    @property
    def follows_a_piece(self) -> bool:
        return bool(self._holds.any())

    def columns(self, differences: Floats, unlike: Mask, shaded: Mask, least_step: float) -> Mask:
        """Blocks x columns. `differences` are each cell's from the belt; the masks tell how it was classed."""
        return ~_covered(differences, unlike, shaded, self._holds, self._before, self._body_cells, least_step)


@kernel
def _covered(
    differences: Floats, unlike: Mask, shaded: Mask, holds: np.ndarray, before: Floats, body: int, least_step: float
) -> Mask:
    width = differences.shape[1]
    covered = np.zeros((len(differences) // BLOCK_ROWS, width), np.bool_)
    for index in range(len(covered)):
        block, is_thing = np.zeros((width, 3), np.float32), np.zeros(width, np.bool_)
        is_near_piece, jumps = False, 0
        for x in range(width):
            is_near_piece |= holds[x] > 0
        for y in range(index * BLOCK_ROWS, (index + 1) * BLOCK_ROWS):
            for x in range(width):
                is_thing[x] |= unlike[y, x]
                covered[index, x] |= is_near_piece & shaded[y, x]
                for band in range(3):
                    block[x, band] += differences[y, x, band] / BLOCK_ROWS
        for x in range(width):
            for band in range(3):
                jumps += abs(block[x, band] - before[x, band]) > _SUDDEN_STEP
                before[x, band] = block[x, band]
        under_piece = _under_pieces(block, is_thing, body, least_step)
        is_seam = 2 * jumps > block.size and is_thing[0] and is_thing[-1]  # or a piece that is wider than the lane
        for x in range(width):
            is_chip = is_thing[x] and _apart(block, max(x - 1, 0), min(x + 1, width - 1)) > CLEAR_STEP
            is_far = _from_belt(block, x) > _FURTHEST_DUST
            if under_piece[x] or is_seam:
                holds[x] = min(holds[x] + _HOLD_PER_SIGHTING, _LONGEST_HOLD)
            if holds[x] or is_chip or is_far:
                covered[index, max(x - _RIM_CELLS, 0) : x + _RIM_CELLS + 1] = True
            holds[x] = max(holds[x] - (1 if is_thing[x] else _HOLD_PER_SIGHTING), 0)
    return covered


@kernel
def _under_pieces(block: Floats, is_thing: Mask, body: int, least_step: float) -> Mask:
    """From each step inwards, as far as the plateau goes."""
    width = len(block)
    under = np.zeros(width, np.bool_)
    for inward in (1, -1):
        for x in range(1, width - 1):
            outside, first, last = x - inward, x + inward, x + inward * body
            if not (0 <= last < width and is_thing[first] and is_thing[last]) or under[first]:
                continue
            if _apart(block, outside, first) < least_step:
                continue
            if _from_belt(block, outside) > _from_belt(block, first) + CLEAR_STEP / 2:  # a step down from a chip
                continue
            end = first
            while 0 <= end < width and is_thing[end] and _rise(block, outside, first, end) > 0.5:
                end += inward
            further_out = min(max(outside - 2 * inward, 0), width - 1)
            height = _rise(block, outside, first, first + 2 * inward) - _rise(block, outside, first, further_out)
            if abs(end - first) >= body and height < 1 / _STEP_SHARE:
                under[min(x, end - inward) : max(x, end - inward) + 1] = True
    return under


@kernel
def _from_belt(block: Floats, x: int) -> float:
    return max(abs(block[x, 0]), abs(block[x, 1]), abs(block[x, 2]))


@kernel
def _apart(block: Floats, one: int, other: int) -> float:
    apart = 0.0
    for band in range(3):
        apart = max(apart, abs(block[one, band] - block[other, band]))
    return apart


@kernel
def _rise(block: Floats, foot: int, top: int, x: int) -> float:
    """How far up the step from `foot` to `top` the colour at `x` lies: 0 at the foot and 1 at the top."""
    along = length = 0.0
    for band in range(3):
        step = block[top, band] - block[foot, band]
        along, length = along + step * (block[x, band] - block[foot, band]), length + step * step
    return along / length
