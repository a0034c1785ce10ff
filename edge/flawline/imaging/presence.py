"""Tells a piece from the belt under it."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image

CONTRAST = 32
"""By how many levels, in any colour, a piece must differ from a black belt; an eighth of its level more on others."""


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
def piece_cells(rows: Image, belt: Image, first_row: int, step: int) -> NDArray[np.bool_]:
    """Where a piece lies, in every `step`th row and column."""
    cells = np.empty((max(len(rows) - first_row + step - 1, 0) // step, rows.shape[1] // step), np.bool_)
    for y in range(len(cells)):
        for x in range(cells.shape[1]):
            cells[y, x] = _differs(rows[first_row + y * step], belt, x * step + step // 2)
    return cells
