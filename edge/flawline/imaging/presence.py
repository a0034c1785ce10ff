"""Tells a piece from the belt under it."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image

CONTRAST = 32
"""By how many levels, in any colour, a piece must differ from a black belt; an eighth of its level more on others."""
NARROWEST_PX = 16
"""Anything narrower is dust."""
_PROBE_PX = 4  # a smaller hole may be missed

Colour = tuple[int, int, int]


@kernel
def _differs(row: Image, x: int, belt: Colour) -> bool:
    """`row` is flat. One unsigned comparison tells whether a level lies outside a range."""
    at, differs = np.uintp(3 * x), False
    for band in range(3):
        reach = CONTRAST + (belt[band] >> 3)
        differs |= bool(np.uintp(row[at + np.uintp(band)] + (reach - belt[band])) > np.uintp(2 * reach))
    return differs


@kernel
def _first_run(row: Image, belt: Colour, x: int, direction: int) -> int:
    """Where the first run of a piece's pixels begins, going from x; -1 if nowhere."""
    while True:
        probe = x + direction * (NARROWEST_PX - 1)
        if probe < 0 or 3 * probe >= len(row):
            return -1
        # Looking at a run's far end first skips empty belt a whole run at a time.
        while _differs(row, probe, belt):
            if probe == x:
                return x
            probe -= direction
        x = probe + direction


@kernel
def piece_edges(rows: Image, belt: Colour) -> NDArray[np.int32]:
    """For each flat row, the columns from and to which a piece lies on a plain belt; 0, 0 where none does."""
    edges = np.zeros((len(rows), 2), np.int32)
    for y in range(len(rows)):
        left = _first_run(rows[y], belt, 0, 1)
        if left >= 0:
            edges[y, 0], edges[y, 1] = left, _first_run(rows[y], belt, rows.shape[1] // 3 - 1, -1) + 1
    return edges


@kernel
def piece_mask(rows: Image, belt: Colour, edges: NDArray[np.int32]) -> NDArray[np.bool_]:
    """True between each flat row's `edges`, but for where the belt shows through."""
    mask = np.zeros((len(rows), rows.shape[1] // 3), np.bool_)
    for y in range(len(rows)):
        line = mask[y]
        for x in range(np.uintp(edges[y, 0]), np.uintp(edges[y, 1])):
            line[x] = True
    for row in range(0, len(rows), _PROBE_PX):
        probed = rows[row]
        for probe in range(edges[row, 0], edges[row, 1], _PROBE_PX):
            if not _differs(probed, probe, belt):
                for y in range(max(row - _PROBE_PX + 1, 0), min(row + _PROBE_PX, len(rows))):
                    for x in range(max(probe - _PROBE_PX + 1, edges[y, 0]), min(probe + _PROBE_PX, edges[y, 1])):
                        mask[y, x] = _differs(rows[y], x, belt)
    return mask


@kernel
def edge_points(edges: NDArray[np.int32], across: float, along: float) -> NDArray[np.float32]:
    """Both edges in 64 evenly spaced rows, as x, y in units of this size. Empty rows give the row before."""
    points, y = np.empty((128, 2), np.float32), 0
    for index in range(len(points)):
        row = index // 2 * (len(edges) - 1) // 63
        y = row if edges[row, 1] else y
        points[index, 0], points[index, 1] = edges[y, index % 2] * across, y * along
    return points


@kernel
def mask_edges(mask: NDArray[np.bool_], before: NDArray[np.int32], start: int, end: int) -> NDArray[np.int32]:
    """Each row's first true column and the one after its last. An empty row has those of the row `before` it.

    Only the columns from `start` to `end` hold any.
    """
    edges = np.empty((len(mask), 2), np.int32)
    left, right = before[0], before[1]
    for y in range(len(mask)):
        row, first = mask[y], start
        while first < end and not row[first]:
            first += 1
        if first < end:
            left, right = first, end
            while not row[right - 1]:
                right -= 1
        edges[y, 0], edges[y, 1] = left, right
    return edges


@kernel
def column_spans(
    mask: NDArray[np.bool_], top_px: int, step: int, spans: NDArray[np.int32], start: int, end: int
) -> None:
    """Widens `spans`: for one in every `step` columns, its first true row and the one after its last, or -1."""
    for index in range(start // step, min(end // step + 1, len(spans))):
        x, last = index * step + step // 2, len(mask)
        while last and not mask[last - 1, x]:
            last -= 1
        if last:
            spans[index, 1] = top_px + last
            if spans[index, 0] < 0:
                first = 0
                while not mask[first, x]:
                    first += 1
                spans[index, 0] = top_px + first
