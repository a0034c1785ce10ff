"""Settles by their edges the cells whose colour leaves them in doubt.

What shades softly into the belt is shadow or dust. What shades softly into a piece is stain or bark. What has a sharp
edge all round is a thing of its own, however like the belt it looks.
"""

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.tracking.background import BELT, SHADE, STRONG, WEAK, Labels, is_sharp, step_at
from flawline.tracking.bare_belt import CLEAR_STEP
from flawline.types import Image

FAINT = WEAK
"""After settling: sharply outlined, but close to the belt or its shadow in colour."""

_EDGE = 4
_FORGOTTEN_AFTER = 4
_STREAK_STEP = 25.0  # levels; a piece stands out from its shadow by more than the streaks in a grey stain do
_LEAST_GRAIN = 4.0  # levels, above a camera's noise
_WIDEST_EDGE = 4  # cells; a longer run of sharp steps is a coarse texture


@kernel
def settle(cells: Image, classes: Labels, least_edge: float, body_cells: int) -> Labels:
    """Each cell becomes BELT, FAINT or STRONG. A row with `body_cells` strong cells crosses a piece."""
    settled = classes.copy()
    for y in range(len(cells)):
        row, labels = cells[y], settled[y]
        crosses_piece = _count(labels, 0, len(labels), STRONG) >= body_cells
        _mark_edges(cells, y, classes[y], labels, least_edge, max(least_edge, _STREAK_STEP * crosses_piece))
        _join_soft_runs(row, labels, settled[max(y - 1, 0)], crosses_piece, least_edge, body_cells)
        _share_out_edges(row, labels, classes[y])
        _unify_runs(labels, body_cells)
    return settled


@kernel
def bridge_dark_bands(cells: Image, labels: Labels, recent: Labels, least_edge: float, body_cells: int) -> None:
    """Where a piece seems to end but both its sides run on, it has only turned dark.

    `recent` counts down, for each column, from the last row in which a piece lay there.
    """
    for y in range(len(cells)):
        start = 0
        while start < len(recent):
            start = _run_end(recent, start, 0, 0)
            end = _run_end(recent, start, 1, _FORGOTTEN_AFTER)
            seems_ended = end - start >= body_cells and 2 * _count(labels[y], start, end, BELT) > end - start
            if seems_ended and _has_both_sides(cells[y], start, end, 0.75 * least_edge):
                for x in range(start, end):
                    labels[y, x] = max(labels[y, x], FAINT)
            start = end + 1
        for x in range(len(recent)):
            recent[x] = _FORGOTTEN_AFTER if labels[y, x] else max(recent[x], 1) - 1


@kernel
def _has_both_sides(row: Image, start: int, end: int, least: float) -> bool:
    if start < 3 or end > len(row) - 3:
        return False
    for band in range(3):
        left = right = 0.0
        for depth in range(1, 3):
            left += (float(row[start + depth, band]) - row[start - 1 - depth, band]) / 2
            right += (float(row[end - 1 - depth, band]) - row[end + depth, band]) / 2
        if min(left, right) >= least or max(left, right) <= -least:
            return True
    return False


@kernel
def _run_end(labels: Labels, start: int, lowest: int, highest: int) -> int:
    end = start
    while end < len(labels) and lowest <= labels[end] <= highest:
        end += 1
    return end


@kernel
def _count(labels: Labels, start: int, end: int, label: int) -> int:
    count = 0
    for x in range(start, end):
        count += labels[x] == label
    return count


@kernel
def _fill(labels: Labels, start: int, end: int, label: int) -> None:
    for x in range(start, end):
        labels[x] = label


@kernel
def _mark_edges(cells: Image, y: int, classes: Labels, labels: Labels, least_edge: float, least_inner: float) -> None:
    """Within plain belt or a piece, an edge would change nothing. An inner one has belt on neither side."""
    row, last = cells[y], cells.shape[1] - 1
    for x in range(len(row)):
        own = classes[x]
        if SHADE <= own <= WEAK or not classes[max(x - 1, 0)] == own == classes[min(x + 1, last)]:
            is_inner = classes[max(x - 2, 0)] != BELT and classes[min(x + 2, last)] != BELT
            # An end that lies askew is soft along a row, and sharp only from row to row.
            if is_sharp(row, x, least_inner if is_inner else least_edge) or _is_on_an_end(cells, y, x, own):
                labels[x] = _EDGE


@kernel
def _is_on_an_end(cells: Image, y: int, x: int, own: int) -> bool:
    above, below, step = max(y - 1, 0), min(y + 1, len(cells) - 1), 0
    for band in range(3):
        step = max(step, int(abs(np.int32(cells[above, x, band]) - np.int32(cells[below, x, band]))))
    return own >= WEAK and step >= CLEAR_STEP


@kernel
def _join_soft_runs(
    row: Image, labels: Labels, above: Labels, crosses_piece: bool, least_edge: float, body_cells: int
) -> None:
    start = 0
    while start < len(labels):
        if not SHADE <= labels[start] <= WEAK:
            start = _run_end(labels, start, labels[start], labels[start])
            continue
        end = _run_end(labels, start, SHADE, WEAK)
        left = labels[start - 1] if start else _EDGE
        right = labels[end] if end < len(labels) else _EDGE
        is_shadow = end - start >= 3 and 2 * _count(labels, start, end, SHADE) > end - start
        # Compression blurs a change of hue, which is all that tells dark wood from a black belt.
        is_outlined = bool(min(step_at(row, start, 2), step_at(row, end - 1, 2)) >= least_edge)
        if is_shadow:  # a grey piece on a white belt may fade into its own shadow on one side
            is_outlined = (start > 0 and left == _EDGE) or (end < len(labels) and right == _EDGE)
        if end - start >= 2 * body_cells and is_outlined and not crosses_piece:
            _fill(labels, start, end, FAINT)
        elif (
            crosses_piece
            and not is_shadow
            and _count(above, start, end, STRONG) >= max(0.9 * (end - start), body_cells)
        ):
            _fill(labels, start, end, STRONG)  # a dim piece beside a knot of the belt's colour
        elif left == BELT or right == BELT:
            on_piece = left == STRONG or right == STRONG
            for x in range(start, end):
                labels[x] = STRONG if on_piece and labels[x] == WEAK else BELT
        elif left == STRONG or right == STRONG:
            _fill(labels, start, end, FAINT if is_shadow and not crosses_piece else STRONG)
        elif crosses_piece and 2 * (end - start) >= 3 * body_cells and _has_grain(row, start, end, least_edge):
            _fill(labels, start, end, STRONG)  # a broad grey stain on a pale belt
        else:
            _fill(
                labels, start, end, BELT if crosses_piece and (is_shadow or start == 0 or end == len(labels)) else FAINT
            )
        start = end


@kernel
def _has_grain(row: Image, start: int, end: int, least_edge: float) -> bool:
    """Belt in shadow is smoother than belt in the light, whose mean step is about a quarter of `least_edge`."""
    steps = 0.0
    for x in range(start + 1, end - 1):
        steps += float(step_at(row, x, 1))
    return steps > (end - start - 2) * max(least_edge / 4, _LEAST_GRAIN)


@kernel
def _share_out_edges(row: Image, labels: Labels, classes: Labels) -> None:
    """A cell on an edge is a blend, and goes to the side that it is more like."""
    start = 0
    while start < len(labels):
        start = _run_end(labels, start, BELT, STRONG)
        end = _run_end(labels, start, _EDGE, _EDGE)
        for x in range(start, end):
            if classes[x] == BELT or start == 0 or end == len(labels) or end - start > _WIDEST_EDGE:
                labels[x] = FAINT if classes[x] == SHADE else classes[x]
            else:
                nearer = start - 1 if _apart(row, x, start - 1) < _apart(row, x, end) else end
                labels[x] = labels[nearer]
        start = end + 1


@kernel
def _unify_runs(labels: Labels, body_cells: int) -> None:
    """Faint cells that adjoin a strong body are part of the same thing. A narrow faint thing is a mark on the belt."""
    start = 0
    while start < len(labels):
        start = _run_end(labels, start, BELT, BELT)
        end = _run_end(labels, start, FAINT, STRONG)
        strong = _count(labels, start, end, STRONG)
        if strong >= body_cells or 2 * strong > end - start:
            _fill(labels, start, end, STRONG)
        elif not strong and end - start < body_cells:
            _fill(labels, start, end, BELT)
        start = end + 1


@kernel
def _apart(row: Image, x: int, other: int) -> int:
    total = 0
    for band in range(3):
        total += int(abs(np.int32(row[x, band]) - np.int32(row[other, band])))
    return total
