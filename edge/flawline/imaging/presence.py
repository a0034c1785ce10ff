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
def _differs(pixels: Image, y: int, x: int, belt: Colour) -> bool:
    row, column, differs = np.uintp(y), np.uintp(x), False
    for band in range(3):
        differs |= abs(pixels[row, column, band] - belt[band]) > CONTRAST + (belt[band] >> 3)
    return differs


@kernel
def _first_run(pixels: Image, y: int, belt: Colour, x: int, direction: int) -> int:
    """Where the first run of a piece's pixels begins, going from x; -1 if nowhere."""
    while True:
        probe = x + direction * (NARROWEST_PX - 1)
        if probe < 0 or probe >= pixels.shape[1]:
            return -1
        # Looking at a run's far end first skips empty belt a whole run at a time.
        while _differs(pixels, y, probe, belt):
            if probe == x:
                return x
            probe -= direction
        x = probe + direction


@kernel
def piece_edges(pixels: Image, belt: Colour) -> NDArray[np.int32]:
    """For each row, the columns from and to which a piece lies on a plain belt; 0, 0 where none does."""
    edges = np.zeros((len(pixels), 2), np.int32)
    for y in range(len(pixels)):
        left = _first_run(pixels, y, belt, 0, 1)
        if left >= 0:
            edges[y, 0], edges[y, 1] = left, _first_run(pixels, y, belt, pixels.shape[1] - 1, -1) + 1
    return edges


@kernel
def piece_mask(pixels: Image, belt: Colour, edges: NDArray[np.int32]) -> NDArray[np.bool_]:
    """True between each row's `edges`, but for where the belt shows through."""
    mask = np.zeros(pixels.shape[:2], np.bool_)
    for y in range(len(pixels)):
        mask[y, edges[y, 0] : edges[y, 1]] = True
    for row in range(0, len(pixels), _PROBE_PX):
        for probe in range(edges[row, 0], edges[row, 1], _PROBE_PX):
            if not _differs(pixels, row, probe, belt):
                for y in range(max(row - _PROBE_PX + 1, 0), min(row + _PROBE_PX, len(pixels))):
                    for x in range(max(probe - _PROBE_PX + 1, edges[y, 0]), min(probe + _PROBE_PX, edges[y, 1])):
                        mask[y, x] = _differs(pixels, y, x, belt)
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
