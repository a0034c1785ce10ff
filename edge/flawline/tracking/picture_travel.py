"""Belt travel measured from the pictures themselves, for a belt with no encoder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawline.imaging.presence import piece_edges
from flawline.imaging.shift import Signature, shift_px
from flawline.tracking.travel import Position
from flawline.tracking.view import View
from flawline.types import Frame, Image

_TEXTURE_LIMIT = 10
_RUN_COLUMNS = 3
_LEAST_STEP_PX = 8  # smaller steps are measured from the same frame, so that their errors do not add up
_DOUBT = "the belt's travel could not be told from the pictures; slow the belt, draw marks across it, or fit an encoder"


@dataclass(frozen=True, eq=False)
class Look:
    """A frame, reduced to what its travel is measured from."""

    view: View
    overview: Image
    piece_rows: np.ndarray
    piece_columns: tuple[int, int] | None

    @classmethod
    def at(cls, frame: Frame, view: View) -> "Look":
        correction, belt = view.overview
        overview = correction.apply(frame.pixels)
        edges = piece_edges(overview, belt, _RUN_COLUMNS)
        rows = np.flatnonzero(edges[:, 1])
        return cls(view, overview, rows, (edges[rows, 0].min(), edges[rows, 1].max()) if rows.size else None)

    @cached_property
    def texture(self) -> Signature:
        return Signature.of(self.overview, _TEXTURE_LIMIT)

    @cached_property
    def ends(self) -> Signature:
        return Signature.of(self.overview, 255)


@dataclass(frozen=True)
class _Fix:
    time_s: float
    mm: float
    speed_mm_s: float


class PictureTravel:
    """Where the pictures cannot tell, the belt is taken to keep its last speed."""

    def __init__(self, doubt_empty_belt: bool = False) -> None:
        """A gate needs the travel of the empty belt too, which no piece's length depends on."""
        self._doubt_empty_belt = doubt_empty_belt
        self._fix = _Fix(0.0, 0.0, 0.0)
        self._reference: Look | None = None
        self._reference_mm = 0.0

    def position_mm(self, time_s: float) -> float:
        fix = self._fix
        return fix.mm + fix.speed_mm_s * (time_s - fix.time_s)

    def locate(self, frame: Frame, view: View) -> Position:
        look, reference = Look.at(frame, view), self._reference
        if reference is None or reference.view is not view:
            return self._guess(look, frame.time_s, self.position_mm(frame.time_s), None)
        moved_px = step_px(reference, look, (self.position_mm(frame.time_s) - self._reference_mm) / view.mm_per_px)
        if moved_px is None:
            return self._without_match(reference, look, frame.time_s)
        position_mm = self._reference_mm + moved_px * view.mm_per_px
        speed_mm_s = (position_mm - self._fix.mm) / max(frame.time_s - self._fix.time_s, 1e-6)
        self._fix = _Fix(frame.time_s, position_mm, speed_mm_s)
        if abs(moved_px) >= _LEAST_STEP_PX:
            self._reference, self._reference_mm = look, position_mm
        return Position(position_mm)

    def _without_match(self, reference: Look, look: Look, time_s: float) -> Position:
        guess_mm = self.position_mm(time_s)
        height_px, mm_per_px = look.view.height_px, look.view.mm_per_px
        last_row = reference.piece_rows[-1] if reference.piece_rows.size else -1
        first_row = look.piece_rows[0] if look.piece_rows.size else height_px
        if last_row < min(first_row, height_px / 2):
            # No piece is in both frames, so none is measured wrongly; one that shows now came at least this far.
            least_px = height_px - first_row
            doubt = None if first_row and not self._doubt_empty_belt else _DOUBT
        else:
            # If the ends have moved, so has the belt, even if it was never yet seen to.
            ends_moved = abs(look.piece_rows.size - reference.piece_rows.size) > _LEAST_STEP_PX
            least_px = height_px // 4 if ends_moved and abs(self._fix.speed_mm_s) < 1 else 0
            doubt = _DOUBT
        least_mm = self._reference_mm + float(least_px) * mm_per_px
        if least_px and least_mm > guess_mm:
            speed_mm_s = (least_mm - self._fix.mm) / max(time_s - self._fix.time_s, 1e-6)
            self._fix, guess_mm = _Fix(time_s, least_mm, speed_mm_s), least_mm
        return self._guess(look, time_s, guess_mm, doubt)

    def _guess(self, look: Look, time_s: float, position_mm: float, doubt: str | None) -> Position:
        self._fix = _Fix(time_s, position_mm, self._fix.speed_mm_s)
        self._reference, self._reference_mm = look, position_mm
        return Position(position_mm, doubt)


def step_px(before: Look, after: Look, expected_px: float = 0) -> float | None:
    """Only the piece is compared, or else the middle of the belt: rails beside it stand still."""
    if columns := after.piece_columns or before.piece_columns:
        moved_px = shift_px(before.texture, after.texture, slice(*columns), expected_px)
        return shift_px(before.ends, after.ends, slice(*columns)) if moved_px is None else moved_px
    width = after.overview.shape[1]
    return shift_px(before.texture, after.texture, slice(width // 4, width - width // 4), expected_px)
