"""Belt travel measured from the pictures themselves, for a belt with no encoder."""

import statistics
from collections import deque
from dataclasses import dataclass

from flawline.tracking.look import Look
from flawline.tracking.travel import Position

FURTHEST_LEAP = 0.6
"""Of the view: so far the belt may have moved for the frames between to be passed over."""

_STEADY_PX, _STEADY_SHARE = 2.0, 0.08  # from where a steady belt would be
_LEAST_STEP_PX = 8  # smaller steps are measured from the same frame, so that their errors do not add up
_FURTHEST_STEP = 0.8  # of the view; frames that lie further apart share too little
_HARDEST_START_MM_S2 = 10_000.0  # at 1 g a piece would slide
_PARALLAX_LIMITS = (0.95, 1.15)  # beyond these, the belt has changed its speed
_DOUBT = "the belt's travel could not be told from the pictures; slow the belt, draw marks across it, or fit an encoder"


@dataclass(frozen=True)
class _Fix:
    time_s: float
    mm: float
    speed_mm_s: float


class _Parallax:
    """The belt lies below the faces, for which the scale holds, so it seems slower. Each arrival shows by how much."""

    def __init__(self) -> None:
        self.gain = 1.0
        self._belt_mm_s: deque[float] = deque(maxlen=3)
        self._gains: deque[float] = deque(maxlen=15)

    def note(self, seen_mm_s: float, is_face: bool) -> None:
        if not is_face:
            self._belt_mm_s.append(seen_mm_s)
        elif self._belt_mm_s:
            belt_mm_s = statistics.median(self._belt_mm_s)
            self._belt_mm_s.clear()
            if 0 < _PARALLAX_LIMITS[0] * belt_mm_s < seen_mm_s < _PARALLAX_LIMITS[1] * belt_mm_s:
                self._gains.append(seen_mm_s / belt_mm_s)
                self.gain = max(statistics.median(self._gains), 1.0)


class PictureTravel:
    """Where the pictures cannot tell, the belt is taken to keep its last speed."""

    def __init__(self, doubt_empty_belt: bool = False) -> None:
        """A gate needs the travel of the empty belt too, which no piece's length depends on."""
        self._doubt_empty_belt = doubt_empty_belt
        self._fix = _Fix(0.0, 0.0, 0.0)
        self._reference: Look | None = None
        self._reference_mm = self._interval_s = 0.0
        self._parallax = _Parallax()
        self._refused_mm_s: float | None = None

    def position_mm(self, time_s: float) -> float:
        fix = self._fix
        return fix.mm + fix.speed_mm_s * (time_s - fix.time_s)

    def is_steady_until(self, look: Look) -> bool:
        reference = self._reference
        if reference is None or reference.view is not look.view:
            return False
        expected_px, gain = self._expected_px(look), self._gain(reference, look)
        if not 0 <= expected_px <= FURTHEST_LEAP * look.view.height_px:
            return False
        if look.entered_px > expected_px and not reference.shares_a_piece_with(look):
            return False  # the belt's step would go into the piece's length, and it is less exact than the face's
        moved_px = step_px(reference, look, expected_px / gain)
        if moved_px is None or moved_px < _least_step_px(reference, look):
            return False
        return abs(moved_px * gain - expected_px) <= _STEADY_PX + _STEADY_SHARE * expected_px

    def locate(self, look: Look) -> Position:
        reference, time_s, mm_per_px = self._reference, look.frame.time_s, look.view.mm_per_px
        if reference is None or reference.view is not look.view:
            return self._guess(look, self.position_mm(time_s), None)
        expected_px = self._expected_px(look)
        elapsed_s, usual_s = max(time_s - self._fix.time_s, 1e-6), self._interval_s
        self._interval_s = elapsed_s
        if abs(expected_px) > _FURTHEST_STEP * look.view.height_px and elapsed_s > 1.5 * usual_s:
            doubt = _DOUBT if reference.face_rows.size and look.face_rows.size else None
            return self._guess(look, self.position_mm(time_s), doubt)  # frames were lost, and any match would be chance
        gain = self._gain(reference, look)
        moved_px = step_px(reference, look, expected_px / gain)
        if moved_px is None or moved_px < _least_step_px(reference, look):
            return self._without_match(reference, look)
        position_mm = self._reference_mm + moved_px * gain * mm_per_px
        speed_mm_s = (position_mm - self._fix.mm) / elapsed_s
        if not self._is_believable(speed_mm_s, elapsed_s):
            return self._without_match(reference, look)
        self._fix = _Fix(time_s, position_mm, speed_mm_s)
        self._parallax.note(speed_mm_s / gain, reference.shares_a_piece_with(look))
        if abs(moved_px) >= _LEAST_STEP_PX:
            self._reference, self._reference_mm = look, position_mm
        return Position(position_mm)

    def _expected_px(self, look: Look) -> float:
        return (self.position_mm(look.frame.time_s) - self._reference_mm) / look.view.mm_per_px

    def _gain(self, reference: Look, look: Look) -> float:
        return 1.0 if reference.shares_a_piece_with(look) else self._parallax.gain

    def _is_believable(self, speed_mm_s: float, elapsed_s: float) -> bool:
        """A belt may jam at once, and a lost frame looks like a leap, but it cannot leap back.

        A speed that is refused is believed when the next frame shows it again.
        """
        change_mm_s, refused_mm_s = _HARDEST_START_MM_S2 * elapsed_s, self._refused_mm_s
        is_possible = speed_mm_s >= min(self._fix.speed_mm_s, 0) - change_mm_s
        self._refused_mm_s = None if is_possible else speed_mm_s
        return is_possible or (refused_mm_s is not None and abs(speed_mm_s - refused_mm_s) < change_mm_s / 4)

    def _without_match(self, reference: Look, look: Look) -> Position:
        time_s, least_px = look.frame.time_s, _least_step_px(reference, look)
        if reference.shares_a_piece_with(look):
            # If the ends have moved, so has the belt, even if it was never yet seen to.
            ends_moved = abs(look.face_rows.size - reference.face_rows.size) > 1
            least_px = look.view.height_px // 4 if ends_moved and abs(self._fix.speed_mm_s) < 1 else 0
            doubt: str | None = _DOUBT
        else:
            # No piece is in both frames, so none is measured wrongly, unless its leading end has already left.
            came_unseen = look.entered_px >= look.view.height_px and least_px > 0
            doubt = _DOUBT if came_unseen or self._doubt_empty_belt else None
            if abs(self._fix.speed_mm_s) < 1:  # no rows were taken yet, so none can be taken twice
                least_px = look.into_gap_px or least_px
        guess_mm, least_mm = self.position_mm(time_s), self._reference_mm + least_px * look.view.mm_per_px
        if least_px > 0 and least_mm > guess_mm:
            speed_mm_s = (least_mm - self._fix.mm) / max(time_s - self._fix.time_s, 1e-6)
            self._fix, guess_mm = _Fix(time_s, least_mm, speed_mm_s), least_mm
        return self._guess(look, guess_mm, doubt)

    def _guess(self, look: Look, position_mm: float, doubt: str | None) -> Position:
        self._fix = _Fix(look.frame.time_s, position_mm, self._fix.speed_mm_s)
        self._reference, self._reference_mm = look, position_mm
        return Position(position_mm, doubt, is_guess=True)


def step_px(before: Look, after: Look, expected_px: float = 0) -> float | None:
    """From the face of a piece that both frames show, or else from the belt."""
    if not before.shares_a_piece_with(after):
        return before.belt_step_px(after, expected_px)
    moved_px = before.face_step_px(after, expected_px)
    if moved_px is None and (before.may_show_chips_only or after.may_show_chips_only):
        return before.belt_step_px(after, expected_px)
    return moved_px


def _least_step_px(before: Look, after: Look) -> float:
    """A piece that has newly come in at the bottom has come at least as far as it shows."""
    height_px = after.view.height_px
    if not after.entered_px or before.shares_a_piece_with(after):
        return -height_px
    return after.entered_px - after.unnoticed_px
