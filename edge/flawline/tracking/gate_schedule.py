"""Which stretches of belt the gate must divert: all but those shown in time to be empty or good."""

import bisect
import math
from dataclasses import dataclass
from typing import Literal

_SLACK_MM = 2.0  # rounding between profiles leaves holes this small, which hide nothing
_KEPT_SWITCHES = 1000

Outcome = Literal["passed", "diverted", "diverted_late_verdict", "missed"]


@dataclass(frozen=True)
class GateResult:
    piece_id: str
    outcome: Outcome
    lateness_ms: float


@dataclass
class _Booking:
    start_mm: float
    end_mm: float = math.inf
    piece_id: str | None = None  # None for belt that went by unseen
    divert: bool = True
    passed: bool = False
    lateness_ms: float | None = None  # set once it has reached the gate


class GateSchedule:
    """Places are belt positions; `at_mm` is the one that the gate would act on if it moved now."""

    def __init__(self, margin_mm: float, takes_unseen: bool = True) -> None:
        """A gate that takes nothing unseen diverts only the pieces that are settled against it in time."""
        self._margin_mm, self._takes_unseen = margin_mm, takes_unseen
        self._bookings: list[_Booking] = []
        self._seen_until_mm = -math.inf if takes_unseen else math.inf
        self._switches: list[tuple[float, bool]] = [(-math.inf, False)]  # where the gate really moved, and which way

    def mark_seen(self, start_mm: float, end_mm: float) -> None:
        if start_mm > self._seen_until_mm + _SLACK_MM:
            self._bookings.append(_Booking(self._seen_until_mm, start_mm))
        self._seen_until_mm = max(self._seen_until_mm, end_mm)

    def mark_unseen_from(self, start_mm: float) -> None:
        if self._takes_unseen:
            self._seen_until_mm = min(self._seen_until_mm, start_mm)

    def book(self, piece_id: str, start_mm: float) -> None:
        self._bookings.append(_Booking(start_mm, piece_id=piece_id, divert=self._takes_unseen))

    def has_booked(self, piece_id: str) -> bool:
        return self._booking(piece_id) is not None

    def settle(self, piece_id: str, length_mm: float, passed: bool) -> None:
        """The gate's course changes only while the piece has not yet reached it."""
        if booking := self._booking(piece_id):
            booking.end_mm, booking.passed = booking.start_mm + length_mm, passed
            booking.divert = not passed if booking.lateness_ms is None else self._takes_unseen

    def leave_undecided(self, piece_id: str, length_mm: float) -> None:
        """It is diverted like unseen belt, and has no outcome."""
        if booking := self._booking(piece_id):
            booking.end_mm, booking.piece_id = booking.start_mm + length_mm, None

    def _booking(self, piece_id: str) -> _Booking | None:
        return next((booking for booking in reversed(self._bookings) if booking.piece_id == piece_id), None)

    def must_divert(self, at_mm: float) -> bool:
        return at_mm > self._seen_until_mm or any(
            booking.divert and booking.start_mm - self._margin_mm <= at_mm <= booking.end_mm + self._margin_mm
            for booking in self._bookings
        )

    def next_change_mm(self, at_mm: float) -> float:
        """How far the belt may move before `must_divert` can change."""
        margin = self._margin_mm
        edges = [edge for b in self._bookings if b.divert for edge in (b.start_mm - margin, b.end_mm + margin)]
        return min((edge - at_mm for edge in edges if edge > at_mm), default=math.inf)

    def record(self, at_mm: float, speed_mm_s: float, diverting: bool) -> list[GateResult]:
        """Note what the gate really does now, and give the outcome of each piece that has gone by."""
        for booking in self._bookings:
            past_mm = at_mm - (booking.start_mm - self._margin_mm)
            if booking.lateness_ms is None and past_mm >= 0:
                booking.lateness_ms = 1000 * past_mm / speed_mm_s if booking.divert and speed_mm_s > 0 else 0.0
        self._note_switch(at_mm, diverting)
        gone = [booking for booking in self._bookings if at_mm > booking.end_mm + self._margin_mm]
        if gone:
            self._bookings = [booking for booking in self._bookings if at_mm <= booking.end_mm + self._margin_mm]
        return [GateResult(b.piece_id, self._outcome(b), b.lateness_ms or 0.0) for b in gone if b.piece_id]

    def _note_switch(self, at_mm: float, diverting: bool) -> None:
        while self._switches[-1][0] > at_mm:  # the belt ran back, and will pass the gate again
            self._switches.pop()
        if diverting != self._switches[-1][1]:
            self._switches.append((at_mm, diverting))
            del self._switches[1:-_KEPT_SWITCHES]

    def _outcome(self, booking: _Booking) -> Outcome:
        """By what the gate did at the piece's middle, which may have gone by long before its length was known."""
        middle_mm = (booking.start_mm + booking.end_mm) / 2
        if self._switches[bisect.bisect(self._switches, (middle_mm, True)) - 1][1]:
            return "diverted_late_verdict" if booking.passed and booking.divert else "diverted"
        return "passed" if booking.passed else "missed"
