"""Takes from each frame the rows of belt that no frame before it gave, and hands them on to become pieces."""

import math
from collections import deque
from dataclasses import dataclass, replace

from flawline.inspection.pipeline import Inspecting
from flawline.tracking import faint_things
from flawline.tracking.background import CELL_PX, Background
from flawline.tracking.continuous_web import ContinuousWeb
from flawline.tracking.events import Gap, LineEvent, RanBack, Seen
from flawline.tracking.separate_pieces import SeparatePieces
from flawline.tracking.settings import PieceSettings
from flawline.tracking.strip import OVERLAP_PX, Strip, slide_px
from flawline.tracking.travel import Position
from flawline.tracking.view import View
from flawline.trouble import Trouble
from flawline.types import Frame

REACH = 0.75
"""Rows are taken down to here in a slow belt's frames: nearer the middle, lens and lamp are at their best."""

_DROPPED = Trouble("gap", "frames were dropped, or the belt is too fast for the camera", "dropped")
_FAINT = Trouble("gap", faint_things.REASON, "faint")
_LEAST_ROWS = 16
_MOST_SLIDE_PX = 3.0


@dataclass(frozen=True)
class Conditions:
    """How a frame came about."""

    drift_gain: float = 1.0
    blind: Trouble | None = None  # why its pixels cannot be trusted
    loss: Trouble = _DROPPED  # why belt before it may be missing
    frame_count: int = 1  # since the last that was inspected


@dataclass(frozen=True)
class Handover:
    """Where a conveyor left off, for the next product's."""

    view: View
    frontier_px: int
    strips: list[Strip]  # taken from frames, but not yet dealt with


class Conveyor:
    def __init__(
        self, settings: PieceSettings, inspecting: Inspecting, background: Background, handover: Handover | None = None
    ) -> None:
        self._view = view = background.view
        continuous = settings.kind == "continuous"
        self._pieces = (ContinuousWeb if continuous else SeparatePieces)(settings, inspecting, background)
        self._frontier_px: int | None = None
        self._backlog: list[Strip] = []
        if handover and handover.view is view:
            self._frontier_px, self._backlog = handover.frontier_px, handover.strips
        elif handover:
            left_off_px = handover.strips[0].top_px if handover.strips else handover.frontier_px
            self._frontier_px = round(left_off_px * handover.view.mm_per_px / view.mm_per_px)
        self._unreported: deque[tuple[int, int]] = deque()  # rows that were seen, whose pieces are not all announced
        self._first_row = view.gap_rows.start if view.gap_rows else 0
        self._last: Strip | None = None
        self._last_top_px: int | None = None
        self._ran_back = False
        self._doubt: str | None = None  # whether the next rows join on to the last
        self._gap: Gap | None = None

    @property
    def between_pieces(self) -> bool:
        return self._pieces.between_pieces

    @property
    def verdict_lag_mm(self) -> float:
        """How far the belt may move between the sight of a piece's end and its verdict."""
        return self._pieces.verdict_lag_px * self._view.mm_per_px

    def hand_over(self) -> Handover | None:
        """Between two pieces, before `finish`. None if a piece may be running across that place."""
        if self._frontier_px is None or self._pieces.just_blind:
            return None
        strips, self._backlog = self._backlog + self._pieces.withdraw(), []
        while strips and self._unreported and self._unreported[-1][0] >= strips[0].top_px:
            self._unreported.pop()
        return Handover(self._view, self._frontier_px, strips)

    def joins_on(self, frame: Frame, position_mm: float) -> bool:
        """Whether this frame's rows would continue the last, with no gap and no step to the side."""
        if self._last is None:
            return False
        start = self._last.bottom_px - round(position_mm / self._view.mm_per_px)
        if not max(OVERLAP_PX, self._first_row) <= start <= self._view.height_px:
            return False
        if self.between_pieces:
            return True
        overlap = self._view.lane[0].apply(frame.pixels, slice(start - OVERLAP_PX, start))
        slid_px = slide_px(self._last.pixels, overlap, slice(0, self._view.lane_width_px))
        return slid_px is not None and abs(slid_px) <= _MOST_SLIDE_PX

    def advance(self, frame: Frame, position: Position, conditions: Conditions) -> list[LineEvent]:
        """A belt that stands or creeps back brings no new rows, so nothing is inspected twice."""
        top_px = round(position.mm / self._view.mm_per_px)
        step_px = 0 if self._last_top_px is None else top_px - self._last_top_px
        self._last_top_px = top_px
        self._doubt = self._doubt or position.doubt
        if step_px <= 0 and (self._ran_back or self._has_left_behind(top_px)):
            self._ran_back, self._frontier_px = True, None
            return [*self.finish("the belt ran back"), RanBack(position.mm)] if step_px else []
        self._ran_back = False
        events = self._feed_backlog() + self._pass_over_missing(top_px, frame.time_s, conditions.loss)
        return events + self._take_new_rows(frame, top_px, max(step_px, 0) // conditions.frame_count, conditions)

    def finish(self, reason: str) -> list[LineEvent]:
        return self._feed_backlog() + self._pieces.finish(reason) + self._report_seen(math.inf) + self._close_gap()

    def _feed_backlog(self) -> list[LineEvent]:
        strips, self._backlog = self._backlog, []
        return [event for strip in strips for event in self._feed(strip)]

    def _has_left_behind(self, top_px: int) -> bool:
        """Whether belt that counts as dealt with lies well before the camera, where things are laid on it."""
        return (
            self._frontier_px is not None
            and self._pieces.bare_until_px(self._frontier_px) > top_px + 2 * self._view.height_px
        )

    def _take_new_rows(self, frame: Frame, top_px: int, step_px: int, conditions: Conditions) -> list[LineEvent]:
        assert self._frontier_px is not None
        height_px, start = self._view.height_px, self._frontier_px - top_px
        count = (self._end_row(step_px) - start) // CELL_PX * CELL_PX
        if count < min(_LEAST_ROWS, height_px // 4):
            return []
        blind, above = conditions.blind, OVERLAP_PX if start >= OVERLAP_PX else 0
        rows = self._view.lane[0].apply(frame.pixels, slice(start - above, start + count), conditions.drift_gain)
        unseen, self._doubt = blind.sentence if blind else self._doubt, None
        strip = Strip(self._frontier_px, start, rows[above:], frame.time_s, unseen, rows[:above] if above else None)
        self._frontier_px, self._last = strip.bottom_px, strip
        events = self._feed(strip)
        if blind or self._pieces.saw_something_faint:
            self._widen_gap(count, blind or _FAINT)
            return events
        return [*self._close_gap(), *events]

    def _end_row(self, step_px: int) -> int:
        height_px, gap = self._view.height_px, self._view.gap_rows
        return min(max(gap.stop, step_px * 5 // 4) if gap else round(REACH * height_px) + step_px, height_px)

    def _feed(self, strip: Strip) -> list[LineEvent]:
        events = self._pieces.feed(strip)
        if self._pieces.saw_something_faint:  # its start lies in the strips before
            self._unreported.clear()
        elif not strip.unseen:
            self._unreported.append((strip.top_px, strip.bottom_px))
        return events + self._report_seen(self._pieces.known_until_px(strip.bottom_px))

    def _report_seen(self, until_px: float) -> list[LineEvent]:
        seen: list[LineEvent] = []
        while self._unreported and self._unreported[0][1] <= until_px:
            seen.append(Seen(*(row * self._view.mm_per_px for row in self._unreported.popleft())))
        return seen

    def _pass_over_missing(self, top_px: int, time_s: float, loss: Trouble) -> list[LineEvent]:
        if self._frontier_px is None:
            self._frontier_px = top_px + self._first_row
            return self._pieces.skip(
                self._frontier_px, 0, time_s, "it was already under the camera when inspection began"
            )
        if (missing_px := top_px - self._frontier_px) <= 0:
            return []
        self._widen_gap(missing_px, loss)
        self._frontier_px = top_px
        reason = f"{round(missing_px * self._view.mm_per_px, 1):.7g} mm went by unseen: {loss.sentence}"
        return self._pieces.skip(top_px - missing_px, missing_px, time_s, reason)

    def _widen_gap(self, row_count: int, trouble: Trouble) -> None:
        gap = self._gap or Gap(0, trouble)
        self._gap = replace(gap, length_mm=gap.length_mm + row_count * self._view.mm_per_px)

    def _close_gap(self) -> list[LineEvent]:
        gap, self._gap = self._gap, None
        return [gap] if gap else []
