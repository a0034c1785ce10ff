"""Pairs the pieces of two cameras by their place on the belt. Nothing is counted, so a lost board shifts no other."""

import math
from dataclasses import dataclass, replace

from flawline.inspection.piece import Piece
from flawline.station.faces.sighting import Send, Sighting
from flawline.station.jobs import Job
from flawline.tracking.events import Arrival, Event, Gap, RanBack, Seen
from flawline.types import Face

_PLACE_TOLERANCE_MM = 100.0  # between the leading ends; at most a quarter of the board
_PATIENCE_VIEWS = 4  # a working camera has reported a board long before the belt has moved so far beyond it
_OTHER: dict[Face, Face] = {"front": "back", "back": "front"}


@dataclass(eq=False)
class _Span:
    """Where a piece lies, in the front camera's belt positions."""

    id: str
    start_mm: float
    end_mm: float  # while it is open, a little beyond what was seen
    is_open: bool = True
    waiting: Sighting | None = None

    @property
    def tolerance_mm(self) -> float:
        return min(_PLACE_TOLERANCE_MM, (self.end_mm - self.start_mm) / 4)

    def overlaps(self, other: "_Span") -> bool:
        shared_mm = min(self.end_mm, other.end_mm) - max(self.start_mm, other.start_mm)
        return shared_mm > min(self.tolerance_mm, other.tolerance_mm)


class PairingByPlace:
    """The front camera's events go on as they come, but for its pieces, which wait for their backs."""

    def __init__(self, send: Send, between_mm: float) -> None:
        self._send, self._between_mm = send, between_mm
        self._spans: dict[Face, list[_Span]] = {"front": [], "back": []}
        self._known_mm: dict[Face, float] = {"front": -math.inf, "back": -math.inf}  # all before it has arrived
        self._patience_mm = 0.0

    @property
    def is_waiting(self) -> bool:
        return any(span.waiting for spans in self._spans.values() for span in spans)

    def take(self, face: Face, event: Event, job: Job, lag_mm: float) -> None:
        """`lag_mm` is how much less travel this camera has counted than the front's."""
        front_mm, back_mm = (job.product.profile_of(each).view().length_mm for each in ("front", "back"))
        shift_mm = lag_mm - self._between_mm - (back_mm - front_mm) / 2 if face == "back" else 0.0
        self._patience_mm = _PATIENCE_VIEWS * max(front_mm, back_mm) + job.product.pieces.least_spacing_mm
        if face == "front" and not isinstance(event, Piece):
            self._send(event, job)
        match event:
            case Arrival():
                start_mm = event.belt_mm + shift_mm
                self._spans[face].append(_Span(event.id, start_mm, start_mm + self._patience_mm))
                self._forget(face)
            case Piece():
                span = next(span for span in reversed(self._spans[face]) if span.id == event.id)
                span.end_mm, span.is_open, span.waiting = span.start_mm + event.length_mm, False, Sighting(event, job)
            case Seen():
                self._known_mm[face] = event.end_mm + shift_mm
                for span in self._spans[face]:
                    if span.is_open:
                        span.end_mm = self._known_mm[face] + self._patience_mm
            case RanBack():
                self.give_up("the belt ran back")
                self._known_mm = dict.fromkeys(self._known_mm, -math.inf)
                for spans in self._spans.values():
                    spans[:] = [span for span in spans if span.is_open]
            case Gap():
                return
        self._settle()

    def give_up(self, reason: str) -> None:
        """No more will come of the boards that wait."""
        self._settle(reason)

    def _settle(self, stop_reason: str | None = None) -> None:
        waiting = [(span, face) for face, spans in self._spans.items() for span in spans if span.waiting]
        for span, face in sorted(waiting, key=lambda each: (each[1] == "back", each[0].start_mm)):
            if span.waiting and (stop_reason or self._is_due(span, face)):
                (self._settle_front if face == "front" else self._settle_back)(span, span.waiting, stop_reason)

    def _is_due(self, span: _Span, face: Face) -> bool:
        """Whether the other camera has reported all on this span of belt, or is long overdue."""
        other = _OTHER[face]
        way_mm = max(self._between_mm if face == "front" else -self._between_mm, 0)
        if face == "back" and any(front.waiting or front.is_open for front in self._beside(span, other)):
            return False
        if max(self._known_mm[face], self._spans[face][-1].start_mm) > span.end_mm + way_mm + self._patience_mm:
            return True
        beside = self._beside(span, other)
        if any(each.is_open for each in beside):
            return False
        return self._known_mm[other] >= (span.start_mm + 2 * span.tolerance_mm if beside else span.end_mm)

    def _beside(self, span: _Span, face: Face) -> list[_Span]:
        return [each for each in self._spans[face] if each.overlaps(span)]

    def _level_with(self, span: _Span, face: Face) -> list[_Span]:
        return [each for each in self._spans[face] if abs(each.start_mm - span.start_mm) <= span.tolerance_mm]

    def _settle_front(self, span: _Span, front: Sighting, stop_reason: str | None) -> None:
        level = self._level_with(span, "back")
        beside = [(each, each.waiting) for each in self._beside(span, "back") if each.waiting]
        if len(level) > 1 or (level and len(self._level_with(level[0], "front")) > 1):
            piece = front.alone("boards lie side by side, so their faces cannot be paired; feed them in single file")
        elif level and level[0].waiting:
            piece, level[0].waiting = front.with_back(level[0].waiting), None
        elif beside and beside[0][1].piece.unseen:
            piece = front.alone(f"back: {beside[0][1].piece.unseen}")
        elif beside:
            off_mm = beside[0][0].start_mm - span.start_mm
            piece = front.alone(
                f"its back came {abs(off_mm):.0f} mm {'late' if off_mm > 0 else 'early'}; "
                "check `between_cameras_mm`, and that boards do not slip"
            )
        else:
            piece = front.alone(f"its back was not seen: {stop_reason}" if stop_reason else "its back was not seen")
        span.waiting = None
        self._send(piece, front.job)

    def _settle_back(self, span: _Span, back: Sighting, stop_reason: str | None) -> None:
        """It gets a record of its own only where the front camera made none."""
        span.waiting = None
        if not self._beside(span, "front"):
            reason = f"its front was not seen: {stop_reason}" if stop_reason else "its front was not seen"
            self._send(Arrival(span.start_mm, back.piece.seen_s, span.id), back.job)
            self._send(replace(back.without_front(reason), belt_mm=span.start_mm), back.job)

    def _forget(self, face: Face) -> None:
        """A settled piece is kept while the other camera may still report it, or the board would get two records."""
        spans, others = self._spans[face], self._spans[_OTHER[face]]
        unsettled_mm = [each.start_mm for each in others if each.is_open or each.waiting]
        needed_mm = min([spans[-1].start_mm - abs(self._between_mm) - 2 * self._patience_mm, *unsettled_mm])
        stopped_mm = self._known_mm[_OTHER[face]]  # a camera that fails may hold a piece that it has not announced
        last_view = _Span("", stopped_mm, stopped_mm + self._patience_mm)
        spans[:] = [
            span
            for span in spans
            if span.is_open or span.waiting or span.end_mm >= needed_mm or span.overlaps(last_view)
        ]
