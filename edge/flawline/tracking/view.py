"""What tracking needs to know of a calibrated camera."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawline.imaging.correction import Correction
from flawline.imaging.tracks import Tracks
from flawline.types import Floats, Image, Scale

_OVERVIEW_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class View:
    frame_correction: Correction
    mm_per_px: float
    belt: Image
    """The empty belt after correction: one colour for each column of the frame, width x 3."""
    lane_px: tuple[int, int]
    """The columns, from and to, in which pieces travel; the rest is ignored."""
    belt_rows: Floats
    """How much brighter than that each row is, height x 1. Rollers, which stand still, make it other than 1."""

    @property
    def scale(self) -> Scale:
        return Scale.of(self.mm_per_px)

    @property
    def height_px(self) -> int:
        return self.frame_correction.size_px[1]

    @property
    def length_mm(self) -> float:
        """Along the belt."""
        return self.height_px * self.mm_per_px

    @property
    def lane_width_px(self) -> int:
        return self.lane_px[1] - self.lane_px[0]

    @cached_property
    def has_rollers(self) -> bool:
        return bool(self.belt_rows.min() < self.belt_rows.max())

    @cached_property
    def lane(self) -> tuple[Correction, Image]:
        """The correction and the empty belt for the lane alone."""
        return self._of_columns(1)

    @cached_property
    def overview(self) -> tuple[Correction, Image]:
        """The same for every row but few columns: a cheap look at a whole frame."""
        return self._of_columns(self._overview_step)

    @cached_property
    def tracks(self) -> Tracks:
        """One along each column of the overview."""
        return Tracks.of(self.frame_correction, slice(*self.lane_px, self._overview_step))

    @property
    def _overview_step(self) -> int:
        return max(self.lane_width_px // _OVERVIEW_COLUMNS, 1)

    def _of_columns(self, step: int) -> tuple[Correction, Image]:
        columns = slice(*self.lane_px, step)
        return self.frame_correction.of_columns(columns), np.ascontiguousarray(self.belt[columns])
