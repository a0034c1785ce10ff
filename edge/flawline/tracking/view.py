"""What tracking needs to know of a calibrated camera."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawline.imaging.correction import Correction
from flawline.imaging.tracks import Tracks
from flawline.types import Floats, Image, Scale

_OVERVIEW_COLUMNS = 64
_GAP_BRIGHTNESS = 1.4  # over the darkest rows
_SHORTEST_GAP, _GAP_WITHIN = 0.15, (0.2, 0.85)  # of the view: room above for a lost frame, and below to notice a piece
_ROLLER_RIM_PX = 8


def gap_rows(belt_rows: Floats) -> slice | None:
    """The longest dark gap between rollers, if there is a long one about the middle of the view."""
    gains, (first, last) = belt_rows[:, 0], (round(share * len(belt_rows)) for share in _GAP_WITHIN)
    is_dark = gains < _GAP_BRIGHTNESS * gains.min()
    if is_dark.all():
        return None
    runs = np.flatnonzero(np.diff(is_dark[first:last], prepend=False, append=False)).reshape(-1, 2) + first
    top, end = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    top, end = top + _ROLLER_RIM_PX, end - _ROLLER_RIM_PX
    return slice(top, end) if end - top >= _SHORTEST_GAP * len(gains) else None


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
    def gap_rows(self) -> slice | None:
        """Rollers shine, and more so with dust on them, so pieces show best over the gap between two."""
        return gap_rows(self.belt_rows)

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
