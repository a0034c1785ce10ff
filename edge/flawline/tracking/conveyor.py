"""Takes from each frame the rows of belt that no frame before it gave, and hands them on to become pieces."""

from dataclasses import dataclass, replace

from flawline.inspection.pipeline import Inspecting
from flawline.tracking import faint_things
from flawline.tracking.continuous_web import ContinuousWeb
from flawline.tracking.events import Event, Gap, RanBack, Seen
from flawline.tracking.separate_pieces import SeparatePieces
from flawline.tracking.settings import PieceSettings
from flawline.tracking.travel import Position
from flawline.tracking.view import View
from flawline.trouble import Trouble
from flawline.types import Frame

REACH = 0.75
"""Rows are taken down to here in a slow belt's frames: nearer the middle, lens and lamp are at their best."""

_FROZEN = Trouble("frozen", "the picture stood still while the belt moved")
_DROPPED = Trouble("gap", "frames were dropped, or the belt is too fast for the camera", "dropped")
_FAINT = Trouble("gap", faint_things.REASON, "faint")
_LEAST_ROWS = 4


@dataclass(frozen=True)
class Conditions:
    """How a frame came about."""

    drift_gain: float = 1.0
    blind: Trouble | None = None  # why its pixels cannot be trusted
    loss: Trouble = _DROPPED  # why belt before it may be missing


class Conveyor:
    def __init__(
        self, settings: PieceSettings, inspecting: Inspecting, view: View, resume_mm: float | None = None
    ) -> None:
        """`resume_mm` is where another conveyor left off, between two pieces."""
        self._view = view
        continuous = settings.kind == "continuous"
        self._pieces = (ContinuousWeb if continuous else SeparatePieces)(settings, inspecting, view)
        self._frontier_px = None if resume_mm is None else round(resume_mm / view.mm_per_px)
        self._last_top_px: int | None = None
        self._last_sample = b""
        self._ran_back = False
        self._doubt: str | None = None  # whether the next rows join on to the last
        self._gap: Gap | None = None

    @property
    def between_pieces(self) -> bool:
        return self._pieces.between_pieces

    @property
    def frontier_mm(self) -> float | None:
        """The belt has been dealt with up to here; None if a piece may be running across that place."""
        return (
            None if self._frontier_px is None or self._pieces.just_blind else self._frontier_px * self._view.mm_per_px
        )

    @property
    def trouble(self) -> Trouble | None:
        """Why belt is going by unseen now."""
        return self._gap.trouble if self._gap else None

    def advance(self, frame: Frame, position: Position, conditions: Conditions) -> list[Event]:
        """A belt that stands or creeps back brings no new rows, so nothing is inspected twice."""
        top_px = round(position.mm / self._view.mm_per_px)
        step_px = 0 if self._last_top_px is None else top_px - self._last_top_px
        self._last_top_px = top_px
        self._doubt = self._doubt or position.doubt
        if step_px <= 0 and (self._ran_back or self._has_left_behind(top_px)):
            self._ran_back, self._frontier_px = True, None
            return [*self.finish("the belt ran back"), RanBack(position.mm)] if step_px else []
        self._ran_back = False
        events = self._pass_over_missing(top_px, frame.time_s, conditions.loss)
        return events + self._take_new_rows(frame, top_px, max(step_px, 0), conditions)

    def finish(self, reason: str) -> list[Event]:
        return self._pieces.finish(reason) + self._close_gap()

    def _has_left_behind(self, top_px: int) -> bool:
        """Whether belt that counts as dealt with lies well before the camera, where things are laid on it."""
        return (
            self._frontier_px is not None
            and self._pieces.bare_until_px(self._frontier_px) > top_px + 2 * self._view.height_px
        )

    def _take_new_rows(self, frame: Frame, top_px: int, step_px: int, conditions: Conditions) -> list[Event]:
        assert self._frontier_px is not None
        height_px, mm_per_px = self._view.height_px, self._view.mm_per_px
        start, end = self._frontier_px - top_px, min(round(REACH * height_px) + step_px, height_px)
        if end - start < _LEAST_ROWS:
            return []
        blind, doubt = conditions.blind or self._frozen(frame), self._doubt
        rows = self._view.lane[0].apply(frame.pixels, slice(start, end), conditions.drift_gain)
        events = self._pieces.feed(top_px + start, rows, frame.time_s, blind.sentence if blind else doubt)
        self._frontier_px, self._doubt = top_px + end, None
        if blind or self._pieces.saw_something_faint:
            self._widen_gap(end - start, blind or _FAINT)
            return events
        seen = [] if doubt else [Seen((top_px + start) * mm_per_px, (top_px + end) * mm_per_px)]
        return [*self._close_gap(), *events, *seen]

    def _pass_over_missing(self, top_px: int, time_s: float, loss: Trouble) -> list[Event]:
        if self._frontier_px is None:
            self._frontier_px = top_px
            return self._pieces.skip(top_px, 0, time_s, "it was already under the camera when inspection began")
        if (missing_px := top_px - self._frontier_px) <= 0:
            return []
        self._widen_gap(missing_px, loss)
        self._frontier_px = top_px
        reason = f"{missing_px * self._view.mm_per_px:.3g} mm went by unseen: {loss.sentence}"
        return self._pieces.skip(top_px - missing_px, missing_px, time_s, reason)

    def _frozen(self, frame: Frame) -> Trouble | None:
        """Sensor noise alone makes two true frames differ, unless all is black."""
        before, self._last_sample = self._last_sample, frame.pixels[::64, ::16].tobytes()
        is_frozen = before == self._last_sample and len(set(before)) > 3
        return _FROZEN if is_frozen else None

    def _widen_gap(self, row_count: int, trouble: Trouble) -> None:
        gap = self._gap or Gap(0, trouble)
        self._gap = replace(gap, length_mm=gap.length_mm + row_count * self._view.mm_per_px)

    def _close_gap(self) -> list[Event]:
        gap, self._gap = self._gap, None
        return [gap] if gap else []
