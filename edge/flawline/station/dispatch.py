"""Carries what the line found to the judge, the store and the gate."""

import logging
from collections import Counter
from datetime import timedelta

from flawline.clock import Clock
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Piece
from flawline.station.gates import Gates
from flawline.station.jobs import Job
from flawline.station.live import Verdicts
from flawline.station.plc import Plc
from flawline.station.reporter import Reporter
from flawline.store.saw import Outcome
from flawline.tracking.events import Event, Gap
from flawline.tracking.view import View
from flawline.types import Verdict


class Dispatch:
    def __init__(self, reporter: Reporter, gates: Gates, clock: Clock, may_wait: bool, plc: Plc | None) -> None:
        """`may_wait` is for recordings, which lose nothing while the disk catches up."""
        self.counts: Counter[Verdict] = Counter()
        self.verdicts = Verdicts()
        self.last_began_s = -float("inf")  # when the last reported piece came into view
        self.piece_limit: int | None = None
        self.last_piece: tuple[float, Verdict] | None = None
        self.unseen_in_a_row, self.last_reason = 0, ""
        self._reporter, self._gates, self._clock, self._may_wait = reporter, gates, clock, may_wait
        self._plc = plc

    @property
    def is_done(self) -> bool:
        return self.piece_limit is not None and self.counts.total() >= self.piece_limit

    @property
    def gate_is_resting(self) -> bool:
        return self._gates.is_any_resting

    @property
    def has_gates(self) -> bool:
        return bool(self._gates.steps)

    def set_view(self, view: View) -> None:
        self._gates.set_view_length(view.length_mm)

    def send(self, event: Event, job: Job) -> None:
        match event:
            case Piece() if not self.is_done:
                self._decide(event, job)
            case Gap():
                self.verdicts.is_current = False
                self._reporter.report_gap(event.length_mm, event.trouble.sentence)
            case _:
                self._gates.follow(event)

    def _decide(self, piece: Piece, job: Job) -> None:
        judgement = _judge(piece, job)
        time = self._clock.utc() - timedelta(seconds=max(self._clock.now_s() - piece.seen_s, 0))
        saw = self._way_to_saw(judgement) if job.product.judge.parts_file else None
        registers = self._plc.describe(piece, judgement, job) if self._plc else None
        kept = self._reporter.report_piece(piece, judgement, time, job.provenance, self._may_wait, saw, registers)
        at_gate = judgement if kept else Judgement("uninspected")
        self._gates.settle(piece.id, piece.booked_mm or piece.length_mm, at_gate.verdict, at_gate.grade)
        self.verdicts.add(piece, judgement, time)
        self.counts[judgement.verdict] += 1
        self.last_began_s = piece.seen_s
        self.last_reason = judgement.reason or ""
        self.unseen_in_a_row = self.unseen_in_a_row + 1 if judgement.verdict == "uninspected" else 0
        self.last_piece = self._clock.now_s(), judgement.verdict

    def _way_to_saw(self, judgement: Judgement) -> Outcome:
        """A board that no gate takes gets there, and the queue must keep step with the pile."""
        is_taken = self._gates.take(judgement.verdict, judgement.grade)
        return "diverted" if is_taken and not judgement.order_id else "waiting"


def _judge(piece: Piece, job: Job) -> Judgement:
    try:
        return job.product.judge.judge(piece, job.tally)
    except Exception as error:  # one odd piece must cost that piece, not the station
        logging.getLogger(__name__).exception("Grading failed")
        return Judgement("uninspected", f"grading failed ({type(error).__name__}: {error})")
