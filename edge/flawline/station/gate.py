"""Moves one gate by belt position."""

import threading
from collections.abc import Callable

from flawline.clock import Clock
from flawline.hardware.devices import Output
from flawline.hardware.settings import GateSettings
from flawline.tracking.gate_schedule import GateResult, GateSchedule
from flawline.tracking.travel import Travel, speed_mm_s
from flawline.trouble import MISHAP_S, Alarms, Trouble

_LONGEST_WAIT_S = 0.01
_SHORTEST_WAIT_S = 0.0002
_MOVING_MM_S = 2.0


class Gate:
    """The loop books pieces from its thread; `step` runs on the gate's own."""

    def __init__(
        self,
        name: str,
        settings: GateSettings,
        output: Output,
        travel: Travel,
        alarms: Alarms,
        clock: Clock,
        report: Callable[[GateResult], None],
    ) -> None:
        """`name` is that of its setting, and the code of its alarm."""
        self.view_length_mm = 0.0
        self._code, self._spoken = name, "the gate" if name == "gate" else name.replace("gates.", "gate ", 1)
        self._alarms = alarms
        self._settings, self._output, self._travel, self._clock, self._report = settings, output, travel, clock, report
        self._schedule = GateSchedule(settings.margin_mm, settings.takes_unseen)
        self._lock = threading.Lock()
        self._on_since_s: float | None = None
        self._resting = False
        self._missed_s = -float("inf")

    @property
    def is_resting(self) -> bool:
        """It should divert, and may not."""
        with self._lock:
            return self._resting

    def mark_seen(self, start_mm: float, end_mm: float) -> None:
        with self._lock:
            self._schedule.mark_seen(start_mm, end_mm)

    def mark_unseen_from(self, start_mm: float) -> None:
        with self._lock:
            self._schedule.mark_unseen_from(start_mm)

    def book(self, piece_id: str, start_mm: float) -> None:
        with self._lock:
            self._schedule.book(piece_id, start_mm)

    def has_booked(self, piece_id: str) -> bool:
        with self._lock:
            return self._schedule.has_booked(piece_id)

    def settle(self, piece_id: str, length_mm: float, passed: bool) -> None:
        with self._lock:
            self._schedule.settle(piece_id, length_mm, passed)

    def leave_undecided(self, piece_id: str, length_mm: float) -> None:
        with self._lock:
            self._schedule.leave_undecided(piece_id, length_mm)

    def step(self, wait_s: float) -> None:
        with self._lock:
            now_s = self._clock.now_s()
            speed = speed_mm_s(self._travel, now_s)
            at_mm = self._travel.position_mm(now_s) + self.view_length_mm / 2 - self._settings.distance_mm
            at_mm += speed * self._settings.delay_ms / 1000
            diverting = self._drive(self._schedule.must_divert(at_mm), abs(speed) > _MOVING_MM_S, now_s)
            results = self._schedule.record(at_mm, speed, diverting)
            next_change_s = self._schedule.next_change_mm(at_mm) / max(speed, _MOVING_MM_S)
        for result in results:
            self._note(result)
        self._clock.sleep(min(wait_s, _LONGEST_WAIT_S, max(next_change_s, _SHORTEST_WAIT_S)))

    def _drive(self, wanted: bool, moving: bool, now_s: float) -> bool:
        """Past its longest on-time the gate rests, until it is no longer wanted or the belt starts anew."""
        on_since_s = self._on_since_s
        if on_since_s is not None and now_s - on_since_s > self._settings.longest_on_s:
            self._resting = True
            if moving:
                sentence = (
                    f"After {self._settings.longest_on_s:g} s on, {self._spoken} now rests, so pieces go by unsorted. "
                    "Stop the belt and find out why nothing passes."
                )
                self._alarms.report(Trouble(self._code, sentence, "resting"))
        active = wanted and not self._resting and (moving or on_since_s is not None)
        self._resting &= wanted and moving
        if active != (on_since_s is not None):
            self._output.set(active)
            self._on_since_s = now_s if active else None
        return active

    def _note(self, result: GateResult) -> None:
        self._report(result)
        now_s = self._clock.now_s()
        if result.outcome == "missed" and not self._resting:  # a rest has its own alarm
            self._missed_s = now_s
            sentence = f"A piece that should have been diverted went by {self._spoken}. Sort the last pieces by hand."
            self._alarms.report(Trouble(self._code, sentence, "missed"))
        elif now_s - self._missed_s < MISHAP_S:  # or the next piece would take that alarm off the page unread
            return
        elif result.outcome == "diverted_late_verdict":
            sentence = f"A good piece was diverted because its verdict came late. Move {self._spoken} further away."
            self._alarms.report(Trouble(self._code, sentence, "late"))
        elif result.outcome == "passed":
            self._alarms.clear(self._code)
