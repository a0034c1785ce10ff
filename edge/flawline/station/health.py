"""Gathers every part's troubles into alarms, the station's state and the stack lamp."""

from collections.abc import Mapping
from typing import Any

from flawline.clock import Clock
from flawline.hardware.devices import Output
from flawline.reporting.messages import StationState
from flawline.station.alarms import Alarms
from flawline.station.capture import Capturing
from flawline.station.dispatch import Dispatch
from flawline.station.gate import Gate
from flawline.station.jobs import JobManager
from flawline.station.loop import Loop
from flawline.station.reporter import Reporter

_REPORT_EVERY_S = 1.0
_RUNNING_FOR_S = 30.0
_REJECT_SHOWN_S = 2.0
_STATE_OF_ALARM = {
    "camera": "camera_fault",
    "frozen": "camera_fault",
    "disk": "disk_trouble",
    "drift": "drift",
    "overload": "overload",
}


class Health:
    def __init__(
        self,
        alarms: Alarms,
        jobs: JobManager,
        capturing: Capturing,
        loop: Loop,
        dispatch: Dispatch,
        gate: Gate | None,
        reporter: Reporter,
        stack_lamp: Mapping[str, Output],
        clock: Clock,
    ) -> None:
        self._alarms, self._jobs, self._capturing, self._loop, self._dispatch = alarms, jobs, capturing, loop, dispatch
        self._gate, self._reporter, self._stack_lamp, self._clock = gate, reporter, stack_lamp, clock
        self._reporter_codes: set[str] = set()
        self._reported: tuple[float, str] | None = None

    def step(self, wait_s: float) -> None:
        self._update_alarms()
        state, now_s = self.state(), self._clock.now_s()
        self._light_stack_lamp(state)
        if self._reported is None or now_s - self._reported[0] >= _REPORT_EVERY_S or state.state != self._reported[1]:
            self._reporter.report_state(state)
            self._reported = now_s, state.state
        self._clock.sleep(wait_s)

    def state(self) -> StationState:
        alarms, job, counts = self._alarms.standing, self._jobs.job, self._dispatch.counts
        return StationState(
            state=self._state_name(alarms),
            alarms=alarms,
            product=job.product.name,
            lot=job.lot,
            supplier=job.supplier,
            belt_mm_s=round(self._loop.belt_mm_s),
            belt_limit_mm_s=(limit := self._loop.belt_limit_mm_s) and round(limit),
            passed=counts["pass"],
            rejected=counts["reject"],
            uninspected=counts["uninspected"],
        )

    def _update_alarms(self) -> None:
        self._alarms.clear_lapsed()
        self._alarms.set("camera", self._capturing.problem)
        self._alarms.set("gate", self._gate.problem if self._gate else None)
        problems = self._reporter.problems()
        if self._alarms.standing.keys() & {*_STATE_OF_ALARM, "travel"}:  # one cause, one alarm
            problems.pop("blind", None)
        self._reporter_codes |= problems.keys()
        for code in self._reporter_codes:
            self._alarms.set(code, problems.get(code))

    def _state_name(self, alarms: Mapping[str, str]) -> Any:
        for code, name in _STATE_OF_ALARM.items():
            if code in alarms:
                return name
        if self._loop.paused or self._capturing.is_lent:
            return "paused"
        if "blind" in alarms:
            return "blind"
        return "running" if self._verdict_within(_RUNNING_FOR_S) else "idle"

    def _verdict_within(self, span_s: float) -> str | None:
        last = self._dispatch.last_piece
        return last[1] if last and self._clock.now_s() - last[0] < span_s else None

    def _light_stack_lamp(self, state: StationState) -> None:
        inspecting = state.state in ("running", "idle")
        lit = {
            "green": inspecting,
            "amber": state.state == "paused" or (inspecting and bool(state.alarms)),
            "red": (not inspecting and state.state != "paused")
            or self._verdict_within(_REJECT_SHOWN_S) in ("reject", "uninspected"),
        }
        for colour, output in self._stack_lamp.items():
            output.set(lit[colour])
