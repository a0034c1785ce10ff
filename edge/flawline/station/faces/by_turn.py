"""Pairs the two runs of a board that is turned over under one camera.

Order is all that tells a front from a back. Once a run may have been lost, nothing is paired until a board of another
size comes, or the operator says that a new board begins.
"""

from dataclasses import replace

from flawline.clock import Clock
from flawline.inspection.piece import Piece
from flawline.station.faces.sighting import Send, Sighting
from flawline.station.jobs import Job
from flawline.tracking.events import Arrival, Event, Gap, RanBack, Undecided

_OUT_OF_STEP = "a run may have been lost, so this could be a front or a back; press New board and start with a front"


class PairingByTurn:
    def __init__(self, send: Send, clock: Clock) -> None:
        self._send, self._clock = send, clock
        self._front: Sighting | None = None
        self._last: Sighting | None = None
        self._due_s = 0.0
        self._in_view: set[str] = set()
        self._is_in_step, self._new_board_is_next = True, False
        self._unseen_mm = 0.0  # the longest stretch of belt since the last piece

    @property
    def is_waiting(self) -> bool:
        return self._front is not None

    def expect_new_board(self) -> None:
        """From any thread. It holds from the next piece that comes into view."""
        self._new_board_is_next = True

    def take(self, event: Event, job: Job) -> None:
        match event:
            case Piece():
                self._in_view.discard(event.id)
                self._pair(Sighting(event, job))
                self.step()
                return
            case Arrival():
                self.step()
                self._in_view.add(event.id)
            case Gap():
                self._unseen_mm = max(self._unseen_mm, event.length_mm)
            case RanBack():
                self.give_up("the belt ran back")
                self._is_in_step, self._last = False, None
        self._send(event, job)

    def step(self) -> None:
        if self._in_view:
            return
        if self._new_board_is_next:
            self.give_up("a new board was begun")
            self._is_in_step, self._new_board_is_next, self._last, self._unseen_mm = True, False, None, 0.0
        elif self._front and self._clock.now_s() > self._due_s:
            self.give_up("it was not turned over in time")

    def give_up(self, reason: str) -> None:
        """The back may still come, and must then not be taken for a front."""
        if front := self._front:
            self._front, self._is_in_step = None, False
            self._send(front.alone(f"its back was not seen: {reason}"), front.job)

    def _pair(self, run: Sighting) -> None:
        front, last = self._front, self._last
        self._front, self._last = None, run
        is_another_board = last is not None and not (run.has_size_of(last) or run.piece.unseen or last.piece.unseen)
        # Where the front that waits is another board's, its back comes first among what was lost.
        hidden_mm = self._unseen_mm - (front.piece.length_mm if front and is_another_board else 0)
        if hidden_mm >= run.piece.length_mm - run.tolerance_mm(run.piece.length_mm):
            self._is_in_step = False
        elif is_another_board:
            self._is_in_step = True
        elif front and not run.has_size_of(front):
            self._is_in_step = False  # one of the two may be a fragment
        self._unseen_mm = 0.0
        if front and self._is_in_step and not is_another_board:
            at_gate = {name: getattr(run.piece, name) for name in ("id", "belt_mm", "booked_mm")}
            self._send(replace(front.with_back(run), **at_gate), front.job)
            return
        if front:
            reason = "the next piece had another size" if is_another_board else "the next piece may be another board"
            self._send(front.alone(f"its back was not seen: {reason}"), front.job)
        if self._is_in_step and (settings := run.job.product.settings.back):
            self._front, self._due_s = run, self._clock.now_s() + settings.within_s
            self._send(Undecided(run.piece.id, run.piece.booked_mm or run.piece.length_mm), run.job)
        else:
            self._send(run.alone(_OUT_OF_STEP), run.job)
