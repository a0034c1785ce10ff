"""Cuts an endless web into pieces of a set length."""

import math
from collections import deque

from flawline.inspection.piece_image import PieceImage, unseen_if
from flawline.inspection.pipeline import Inspecting, PieceInspection
from flawline.tracking.background import Background
from flawline.tracking.events import Arrival, LineEvent
from flawline.tracking.settings import PieceSettings
from flawline.tracking.strip import Strip

_MOST_UNSEEN_PIECES = 20
_OVERRUN_PX = 256  # a piece waits until this much of the next is inspected, to know a defect on the cut whole


class ContinuousWeb:
    between_pieces = True  # a web can be cut anywhere
    just_blind = saw_something_faint = False

    def __init__(self, settings: PieceSettings, inspecting: Inspecting, background: Background) -> None:
        view = background.view
        self._view, self._mm_per_px = view, view.mm_per_px
        self._is_judged_whole = not inspecting.model.locates
        self._length_px = max(round(settings.length_mm / view.mm_per_px), 1)
        self._inspection = PieceInspection(inspecting, view.scale)
        self._waiting: deque[tuple[Arrival, int]] = deque()

    @property
    def verdict_lag_px(self) -> int:
        """So much more of the web may have to be seen before a piece is judged."""
        return 0 if self._is_judged_whole else _OVERRUN_PX + self._inspection.longest_wait_px

    def bare_until_px(self, frontier_px: int) -> float:
        """A web that runs back is still the same web."""
        return -math.inf

    def known_until_px(self, frontier_px: int) -> int:
        return frontier_px

    def withdraw(self) -> list[Strip]:
        return []

    def feed(self, strip: Strip) -> list[LineEvent]:
        top_px, rows, time_s, unseen = strip.top_px, strip.pixels, strip.time_s, strip.unseen
        events: list[LineEvent] = []
        inspection = self._inspection
        while len(rows):
            count = min(len(rows), self._length_px - inspection.fed_px % self._length_px)
            events += self._announce(top_px, count, time_s)
            inspection.feed(PieceImage(rows[:count], None, self._view.scale, unseen=unseen_if(unseen, count)))
            if self._is_judged_whole and inspection.fed_px % self._length_px == 0:
                inspection.flush()
            top_px, rows = top_px + count, rows[count:]
        return events + self._take_pieces(inspection.inspected_px - (0 if self._is_judged_whole else _OVERRUN_PX))

    def skip(self, top_px: int, row_count: int, time_s: float, reason: str) -> list[LineEvent]:
        if row_count > _MOST_UNSEEN_PIECES * self._length_px:  # the gap's own record tells of the rest
            row_count = -self._inspection.fed_px % self._length_px + self._length_px
        if row_count == 0:
            return []
        events = self._announce(top_px, row_count, time_s)
        self._inspection.feed(PieceImage.missing(row_count, self._view.lane_width_px, self._view.scale, reason))
        return events + self._take_pieces(self._inspection.inspected_px)

    def finish(self, reason: str | None) -> list[LineEvent]:
        """The last piece comes out short, but all of it was seen."""
        self._inspection.flush()
        return self._take_pieces(self._inspection.fed_px + self._length_px)

    def _announce(self, top_px: int, row_count: int, time_s: float) -> list[LineEvent]:
        fed_px = self._inspection.fed_px
        starts_px = range(fed_px + -fed_px % self._length_px, fed_px + row_count, self._length_px)
        arrivals = [(Arrival((top_px + start - fed_px) * self._mm_per_px, time_s), start) for start in starts_px]
        self._waiting += arrivals
        return [arrival for arrival, _ in arrivals]

    def _take_pieces(self, until_px: int) -> list[LineEvent]:
        pieces: list[LineEvent] = []
        while self._waiting and self._waiting[0][1] + self._length_px <= until_px:
            arrival, top_px = self._waiting.popleft()
            bottom_px = min(top_px + self._length_px, self._inspection.fed_px)
            pieces.append(arrival.piece(self._inspection.take(top_px, bottom_px)))
        return pieces
