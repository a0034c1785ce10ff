"""The rows of belt that one frame adds."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Image

OVERLAP_PX = 8
_FURTHEST_SLIDE_PX = 12


@dataclass(frozen=True, eq=False)
class Strip:
    """The lane's columns, corrected; a whole number of cells high."""

    top_px: int  # on the belt
    frame_row: int
    pixels: Image
    time_s: float
    unseen: str | None = None
    overlap: Image | None = None  # the last rows of the strip before, as this frame shows them

    @property
    def bottom_px(self) -> int:
        return self.top_px + len(self.pixels)

    def slide_px(self, before: "Strip", columns: slice) -> float:
        """How far to the right what lies in `columns` has moved since the frame before; 0 if that cannot be told."""
        if self.overlap is None or before.bottom_px != self.top_px:
            return 0.0
        return slide_px(before.pixels, self.overlap, columns) or 0.0


def slide_px(before: Image, overlap: Image, columns: slice) -> float | None:
    """`overlap` shows the last rows of `before` again. None if they match nowhere within reach."""
    reach = _FURTHEST_SLIDE_PX
    left, right = max(columns.start - reach, reach), min(columns.stop + reach, before.shape[1] - reach)
    if right - left < 2 * reach:
        return None
    then = _changes_across(before[-OVERLAP_PX:, left:right])
    fit = np.correlate(_changes_across(overlap[:, left - reach : right + reach]), then)
    best = int(fit[1:-1].argmax()) + 1
    earlier, peak, later = fit[best - 1 : best + 2].tolist()
    return best - reach + (later - earlier) / (2 * (2 * peak - earlier - later)) if peak > max(earlier, later) else None


def _changes_across(rows: Image) -> np.ndarray:
    levels = cv2.reduce(cv2.cvtColor(rows, cv2.COLOR_BGR2GRAY), 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0]
    return levels[3:] - levels[:-3]
