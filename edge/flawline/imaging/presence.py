"""Tells a piece from the belt under it."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image

CONTRAST = 32
"""By how many levels, in any colour, a piece must differ from a black belt; an eighth of its level more on others."""
NARROWEST_PX = 16
"""Anything narrower is dust."""
_PROBE_PX = 4  # a narrower hole may be missed


@kernel
def _differs(row: Image, belt: Image, x: int) -> bool:
    for band in range(3):
        if abs(np.int32(row[x, band]) - np.int32(belt[x, band])) > CONTRAST + belt[x, band] // 8:
            return True
    return False


@kernel
def _first_run(row: Image, belt: Image, run_px: int, x: int, direction: int) -> int:
    """Where the first `run_px` pixels in a row that are not belt begin, going from x; -1 if nowhere."""
    while True:
        probe = x + direction * (run_px - 1)
        if probe < 0 or probe >= len(row):
            return -1
        # Looking at a run's far end first skips empty belt a whole run at a time.
        while _differs(row, belt, probe):
            if probe == x:
                return x
            probe -= direction
        x = probe + direction


@kernel
def piece_edges(rows: Image, belt: Image, run_px: int) -> NDArray[np.int32]:
    """For each row, the columns from and to which a piece lies; 0, 0 where none does.

    `belt` is width x 3. Anything narrower than `run_px` is dust.
    """
    edges = np.zeros((len(rows), 2), np.int32)
    for y in range(len(rows)):
        left = _first_run(rows[y], belt, run_px, 0, 1)
        if left >= 0:
            edges[y, 0] = left
            edges[y, 1] = _first_run(rows[y], belt, run_px, rows.shape[1] - 1, -1) + 1
    return edges


@kernel
def piece_mask(rows: Image, belt: Image, edges: NDArray[np.int32]) -> NDArray[np.bool_]:
    """True between each row's `edges`, but for where the belt shows through."""
    mask = np.zeros(rows.shape[:2], np.bool_)
    for y in range(len(rows)):
        row, own = rows[y], mask[y]
        own[edges[y, 0] : edges[y, 1]] = True
        for probe in range(edges[y, 0], edges[y, 1], _PROBE_PX):
            if not _differs(row, belt, probe):
                for x in range(max(probe - _PROBE_PX + 1, edges[y, 0]), min(probe + _PROBE_PX, edges[y, 1])):
                    own[x] = _differs(row, belt, x)
    return mask


@kernel
def mask_edges(mask: NDArray[np.bool_], before: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each row's first true column and the one after its last. An empty row has those of the row `before` it."""
    edges = np.empty((len(mask), 2), np.int32)
    left, right = before[0], before[1]
    for y in range(len(mask)):
        row, first = mask[y], 0
        while first < len(row) and not row[first]:
            first += 1
        if first < len(row):
            left, right = first, len(row)
            while not row[right - 1]:
                right -= 1
        edges[y, 0], edges[y, 1] = left, right
    return edges


@kernel
def column_spans(mask: NDArray[np.bool_], top_px: int, step: int, spans: NDArray[np.int32]) -> None:
    """Widens `spans`: for one in every `step` columns, its first true row and the one after its last, or -1."""
    for index in range(len(spans)):
        x, last = index * step + step // 2, len(mask)
        while last and not mask[last - 1, x]:
            last -= 1
        if last:
            spans[index, 1] = top_px + last
            if spans[index, 0] < 0:
                spans[index, 0] = top_px + mask[:, x].argmax()
