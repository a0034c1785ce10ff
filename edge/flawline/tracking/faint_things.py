"""Notices something on the belt that is too like it in colour to be taken for a piece."""

import cv2
import numpy as np

from flawline.types import Image

REASON = "something too like the belt in colour went by; use a belt that the pieces show on"
_CONTRAST = 12
_LEAST_SHARE = 0.15  # of the lane's width
_COLUMNS = 64
_FOLLOW_ROWS = 2000


class FaintThings:
    """Compares with the belt as it has lately looked, since a hand-written profile knows it only roughly."""

    def __init__(self, longest_px: float) -> None:
        self._longest_px = longest_px
        self._belt: np.ndarray | None = None
        self._faint_px = 0

    def are_in(self, rows: Image) -> bool:
        """`rows` hold no piece."""
        colours = cv2.resize(rows, (_COLUMNS, 8), interpolation=cv2.INTER_LINEAR).mean(axis=0, dtype=np.float32)
        if self._belt is None or self._faint_px > self._longest_px:  # no piece is that long: the belt has changed
            self._belt = colours
        # Half is enough once it is there, since the drift watch may take it for more light and dim it.
        least = (_CONTRAST + self._belt / 8) / (2 if self._faint_px else 1)
        differing = (np.abs(colours - self._belt) > least).any(axis=1)
        self._faint_px = self._faint_px + len(rows) if differing.mean() >= _LEAST_SHARE else 0
        if not self._faint_px:
            self._belt += (colours - self._belt) * min(len(rows) / _FOLLOW_ROWS, 1)
        return self._faint_px > 0
