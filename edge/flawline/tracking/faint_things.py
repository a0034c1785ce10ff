"""Notices something on the belt whose colour is the belt's own, by its two long, sharp sides."""

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.tracking.background import is_sharp
from flawline.types import Floats

REASON = "something too like the belt in colour went by; clean the belt, or use one that the pieces show on"
_ASKEW = np.ones((1, 7), np.uint8)  # so far a side may move from strip to strip


class FaintThings:
    def __init__(self, width_cells: int, shortest_cells: int) -> None:
        self._shortest = shortest_cells
        self._lengths = np.zeros((1, width_cells), np.float32)  # of the side that has run along each column

    def are_in(self, tracks: Floats | None, row_count: int, least_edge: float) -> bool:
        """`tracks` is how each column of an empty strip differs from the belt; None for a strip that is not empty."""
        is_side = False if tracks is None else _sharp_columns(tracks, least_edge)
        self._lengths = (cv2.dilate(self._lengths, _ASKEW) + np.float32(row_count)) * is_side
        sides = np.flatnonzero(self._lengths >= 2 * self._shortest)
        return bool(sides.size and sides[-1] - sides[0] >= self._shortest)


@kernel
def _sharp_columns(tracks: Floats, least_edge: float) -> np.ndarray:
    found = np.empty(len(tracks), np.bool_)
    for x in range(len(tracks)):
        found[x] = is_sharp(tracks, x, least_edge)
    return found
