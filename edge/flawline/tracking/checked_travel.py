"""Checks an encoder or a set speed against the pictures: a wheel can slip, and a belt can stop."""

import math

from flawline.tracking.look import Look
from flawline.tracking.picture_travel import FURTHEST_LEAP, step_px
from flawline.tracking.travel import Gauge, Position

_CHECK_EVERY_S = 0.2
_TOLERANCE_PX = 4.0
_MOST_SKIPPED, _MOST_REPEATED = 0.08, 0.25  # of the step from frame to frame
_DISAGREEMENTS = 2  # one alone may be a start or a stop between two frames
_DOUBT_LASTS_S = 30.0  # where the pictures tell nothing more


class CheckedTravel:
    def __init__(self, travel: Gauge, doubt: str, trust_motion: bool) -> None:
        """With `trust_motion` only too little travel is doubted: on a plain surface, pictures seem to stand."""
        self._travel, self._doubt, self._trust_motion = travel, doubt, trust_motion
        self._first: Look | None = None  # of the two frames that are being compared
        self._last: Look | None = None
        self._last_mm = math.nan
        self._checked_s = self._disagreed_s = -math.inf
        self._disagreements = 0

    def position_mm(self, time_s: float) -> float:
        return self._travel.position_mm(time_s)

    def is_steady_until(self, look: Look) -> bool:
        """The pictures must agree, since over a leap a slipping wheel could hide more belt than the view holds."""
        last, view = self._last, look.view
        claimed_px = (self.position_mm(look.frame.time_s) - self._last_mm) / view.mm_per_px
        if self._disagreements or not (
            last and last.view is view and 0 <= claimed_px <= FURTHEST_LEAP * view.height_px
        ):
            return False
        seen_px = step_px(last, look)
        return seen_px is not None and abs(seen_px - claimed_px) <= _TOLERANCE_PX + _MOST_SKIPPED * claimed_px

    def locate(self, look: Look) -> Position:
        position, frame, view = self._travel.locate(look), look.frame, look.view
        claimed_px, self._last_mm = (position.mm - self._last_mm) / view.mm_per_px, position.mm
        first, self._first, self._last = self._first, None, look
        if first and first.view is view:
            self._compare(step_px(first, look), claimed_px, frame.time_s)
        elif frame.time_s - self._checked_s >= _CHECK_EVERY_S:
            self._first = look
        in_doubt = self._disagreements >= _DISAGREEMENTS and frame.time_s - self._disagreed_s < _DOUBT_LASTS_S
        return Position(position.mm, self._doubt) if in_doubt else position

    def _compare(self, seen_px: float | None, claimed_px: float, time_s: float) -> None:
        self._checked_s = time_s
        if seen_px is None:
            return
        skips = seen_px - claimed_px > _TOLERANCE_PX + _MOST_SKIPPED * abs(claimed_px)
        repeats = claimed_px - seen_px > _TOLERANCE_PX + _MOST_REPEATED * abs(claimed_px)
        if skips or (repeats and not self._trust_motion):
            self._disagreements, self._disagreed_s = self._disagreements + 1, time_s
        else:
            self._disagreements = 0
