"""Widens a piece over a stain of the belt's own colour, which would else be cut off and never judged.

A true side is a sharp step. Where the outline is soft instead, the piece goes on for as far as its grain does: lines
that run along, of which a belt shows far less. All sizes are in cells.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flawline.imaging.compiled import kernel
from flawline.tracking.background import step_at
from flawline.types import Floats, Image, Mask

_LEAST_STEP, _LEAST_STEP_SHARE, _RAMP = 25.0, 0.7, 8  # of a true side: in levels, and of the step over a ramp's length
_SOFT_SHARE = 0.25  # of the rows
_LINE_ROWS, _GRAIN_ROWS, _ROW_STEP, _STRAIGHT_SAMPLES = 9, 25, 4, 21
_LEAST_GRAIN, _GRAIN_OVER_BELT = 1.0, 2.8
_BLOOM = 2  # the blurs carry a side's own step this far out
_WIDEST_BREAK, _LEAST_COVER = 10, 0.5


def soft_side_cells(colours: Image, belt: Floats, things: Mask, body: int) -> Mask | None:
    """What to add to `things`, if anything. `belt` has the empty belt's columns; no stain is narrower than `body`."""
    sides, is_soft = _outer_sides(colours, things, body)
    rows, added = np.flatnonzero(sides[:, 0] >= 0), None
    for side, outward in enumerate((-1, 1)):
        if np.count_nonzero(is_soft[:, side]) < max(_SOFT_SHARE * len(rows), body / 2):
            continue
        grainy = _grainy(colours, belt, things)
        for own in np.split(rows, np.flatnonzero(np.diff(rows) > _LINE_ROWS) + 1):  # of one piece each
            columns, sampled = sides[own, side], own[::_ROW_STEP].tolist()
            ends = [sides[y, side] + outward * _reach(grainy[y, sides[y, side] :: outward]) for y in sampled]
            # A running median, so that no seam or chip draws the side out.
            windows = sliding_window_view(np.pad(ends, _STRAIGHT_SAMPLES // 2, "symmetric"), _STRAIGHT_SAMPLES)
            outer = np.interp(own, sampled, np.median(windows, axis=1)).round()
            if np.median((outer - columns) * outward) >= body:
                added = np.zeros_like(things) if added is None else added
                across = np.arange(things.shape[1]) * outward
                added[own] |= (across > columns[:, None] * outward) & (across <= outer[:, None] * outward)
    return added


def _grainy(colours: Image, belt: Floats, things: Mask) -> Mask:
    lines = cv2.blur(colours[..., 1] - belt[:, 1], (1, _LINE_ROWS))
    grain = cv2.blur(np.abs(lines - cv2.blur(lines, (3, 1))), (3, _GRAIN_ROWS))
    beside = grain[~things]
    quiet = len(beside) // 8  # the stain may be most of what passes for belt
    return grain > max(_GRAIN_OVER_BELT * float(np.partition(beside, quiet)[quiet]), _LEAST_GRAIN)


def _reach(grainy: Mask) -> int:
    """How far grain goes on outward from a side. The two edges of a shadow are too little of it."""
    places = np.flatnonzero(np.append(True, grainy[1:]))
    last = int(np.append(np.diff(places) > _WIDEST_BREAK, True).argmax())
    return max(int(places[last]) - _BLOOM, 0) if last >= _LEAST_COVER * places[last] else 0


@kernel
def _outer_sides(colours: Image, things: Mask, body: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows x 2: the first and the last column of the broad runs, or -1; and whether each is soft."""
    sides, is_soft = np.empty((len(things), 2), np.int32), np.empty((len(things), 2), np.bool_)
    for y in range(len(things)):
        row, start = things[y], 0
        sides[y, 0], sides[y, 1] = -1, -1
        for end in range(len(row) + 1):
            if end == len(row) or not row[np.uintp(end)]:
                if end - start >= body:
                    sides[y, 0], sides[y, 1] = start if sides[y, 0] < 0 else sides[y, 0], end - 1
                start = end + 1
        for side in range(2):
            x = int(sides[y, side])
            step = max(float(step_at(colours[y], x, 2)), float(step_at(colours[y], x + 2 * side - 1, 2)))
            least = max(_LEAST_STEP, _LEAST_STEP_SHARE * float(step_at(colours[y], x, _RAMP)))
            is_soft[y, side] = _RAMP < x < len(row) - _RAMP and step < least
    return sides, is_soft
