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
        reach = _FURTHEST_SLIDE_PX
        left, right = max(columns.start - reach, reach), min(columns.stop + reach, self.pixels.shape[1] - reach)
        if right - left < 2 * reach:
            return 0.0
        then = _changes_across(before.pixels[-OVERLAP_PX:, left:right])
        now = _changes_across(self.overlap[:, left - reach : right + reach])
        fit = np.correlate(now, then)
        best = int(fit[1:-1].argmax()) + 1
        earlier, peak, later = fit[best - 1 : best + 2].tolist()
        return (
            best - reach + (later - earlier) / (2 * (2 * peak - earlier - later)) if peak > max(earlier, later) else 0.0
        )


def _changes_across(rows: Image) -> np.ndarray:
    levels = cv2.reduce(cv2.cvtColor(rows, cv2.COLOR_BGR2GRAY), 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0]
    return levels[3:] - levels[:-3]
