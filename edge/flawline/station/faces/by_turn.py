"""Pairs the two runs of a board that is turned over under one camera.

Order is all that tells a front from a back, and one lost or stray run would shift every later pair of equal boards. So
once the order is in doubt, nothing is paired until a board of a new size comes, or the operator begins a new board.
"""

import heapq
from collections import deque
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from flawline.clock import Clock
from flawline.inspection.piece import Piece
from flawline.station.faces.sighting import Send, Sighting
from flawline.station.jobs import Job
from flawline.tracking.events import Arrival, Event, Gap, RanBack, Undecided

_OUT_OF_STEP = "a run may have been lost, so this could be a front or a back; press New board and start with a front"
_NEW_SIZE_TOLERANCES = 3  # nearer than this to an earlier run, it may be the same board badly measured
_RUNS_REMEMBERED = 8

NextRun = Literal["front", "back", "unknown"]


class PairingByTurn:
    def __init__(self, send: Send, clock: Clock) -> None:
        self._send, self._clock = send, clock
        self._front: Sighting | None = None
        self._due_s = 0.0
        self._in_view: set[str] = set()
        self._is_in_step, self._new_board_is_next = True, False
        self._recent: deque[Sighting] = deque(maxlen=_RUNS_REMEMBERED)  # from the last size that came twice in a row
        self._longest_gaps_mm = [0.0, 0.0]  # since the last run

    @property
    def is_waiting(self) -> bool:
        return self._front is not None

    @property
    def next_run(self) -> NextRun:
        """What it will take the next piece for."""
        if self._new_board_is_next:
            return "front"
        return "back" if self._front else "front" if self._is_in_step else "unknown"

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
                self._longest_gaps_mm = heapq.nlargest(2, [*self._longest_gaps_mm, event.length_mm])
            case RanBack():
                self.lose_step("the belt ran back")
        self._send(event, job)

    def step(self) -> None:
        if self._in_view:
            return
        if self._new_board_is_next:
            self.lose_step("a new board was begun")
            self._is_in_step, self._new_board_is_next, self._longest_gaps_mm = True, False, [0.0, 0.0]
        elif self._front and self._clock.now_s() > self._due_s:
            self.give_up("it was not turned over in time")

    def give_up(self, reason: str) -> None:
        """The back may still come, and must then not be taken for a front."""
        if front := self._front:
            self._front, self._is_in_step = None, False
            self._send(front.alone(f"its back was not seen: {reason}"), front.job)

    def lose_step(self, reason: str) -> None:
        """Any number of runs may have gone by, so even the next new size may be a back."""
        self.give_up(reason)
        self._is_in_step = False
        self._recent.clear()

    def _pair(self, run: Sighting) -> None:
        front, self._front = self._front, None
        is_another_board = self._is_new_size(run)
        if self._may_have_hidden(run, front if is_another_board else None):
            self._is_in_step = False
        elif is_another_board:
            self._is_in_step = True
        elif front and not run.has_size_of(front):
            self._is_in_step = False  # one of the two may be a fragment, or no board at all
        self._remember(run)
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

    def _is_new_size(self, run: Sighting) -> bool:
        """Unlike each recent run, and unlike any two in a row taken as the fragments of one."""
        pieces = [each.piece for each in self._recent]
        if not pieces or run.piece.unseen or pieces[-1].unseen:
            return False
        sizes_mm = [(piece.length_mm, piece.width_mm) for piece in pieces]
        sizes_mm += [(b.belt_mm + b.length_mm - a.belt_mm, a.width_mm) for a, b in pairwise(pieces)]
        return not any(run.measures(*size_mm, _NEW_SIZE_TOLERANCES) for size_mm in sizes_mm)

    def _may_have_hidden(self, run: Sighting, unpaired_front: Sighting | None) -> bool:
        """Whether the gaps could hold this board's other run, after the back that `unpaired_front` lacks."""
        longest_mm, second_mm = self._longest_gaps_mm
        hidden_mm = max(longest_mm - (unpaired_front.piece.length_mm if unpaired_front else 0), second_mm)
        return hidden_mm >= run.piece.length_mm - run.tolerance_mm(run.piece.length_mm)

    def _remember(self, run: Sighting) -> None:
        if self._recent and run.has_size_of(self._recent[-1]):
            self._recent.clear()
        self._recent.append(run)
        self._longest_gaps_mm = [0.0, 0.0]
