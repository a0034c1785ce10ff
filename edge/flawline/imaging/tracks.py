"""Reads a raw frame along a few straight tracks of the corrected picture, without correcting the rest."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.correction import Correction
from flawline.types import Floats, Image

_BREADTH_PX = 6  # so that a track bears noise, and a piece that slides sideways


@dataclass(frozen=True, eq=False)
class Tracks:
    source_xy: NDArray[np.float32]  # columns x rows x 2: where each track runs in the raw frame

    @classmethod
    def of(cls, correction: Correction, columns: slice) -> "Tracks":
        if maps := correction.of_columns(columns).maps:
            source_xy = cv2.convertMaps(*maps, cv2.CV_32FC2)[0]
        else:
            width, height = correction.size_px
            source_xy = np.stack(np.meshgrid(np.arange(width)[columns], np.arange(height)), axis=-1)
        return cls(np.ascontiguousarray(source_xy.swapaxes(0, 1), np.float32))

    def sample(self, raw: Image, chosen: np.ndarray) -> Floats:
        """The green level along the `chosen` tracks: tracks x rows."""
        return _sample(raw, self.source_xy, chosen)


@kernel
def _sample(raw: Image, source_xy: Floats, chosen: np.ndarray) -> Floats:
    levels = np.empty((len(chosen), source_xy.shape[1]), np.float32)
    last_left, last_row = raw.shape[1] - _BREADTH_PX, raw.shape[0] - 1
    for row in range(source_xy.shape[1]):
        for index in range(len(chosen)):
            left = min(max(int(source_xy[chosen[index], row, 0]) - _BREADTH_PX // 2, 0), last_left)
            y = min(max(source_xy[chosen[index], row, 1], 0), last_row)
            upper, total, below = int(y), 0, 0
            for x in range(left, left + _BREADTH_PX):
                total += int(raw[upper, x, 1])
            if y > upper:
                for x in range(left, left + _BREADTH_PX):
                    below += int(raw[upper + 1, x, 1])
            levels[index, row] = (total + (y - upper) * (below - total)) / _BREADTH_PX
    return levels
