"""Announces the alarms, and turns them into the station's state, the stack lamp and the line healthy signal."""

from collections.abc import Callable, Mapping

from flawline.clock import Clock
from flawline.hardware.devices import Output
from flawline.reporting.messages import Condition, StationState
from flawline.station.cameras import Cameras
from flawline.station.dispatch import Dispatch
from flawline.station.jobs import JobManager
from flawline.station.line_health import UNSEEN_WHEN_BLIND, LineHealth
from flawline.station.loop import Loop
from flawline.station.reporter import Reporter
from flawline.trouble import Alarms, Trouble

_REPORT_EVERY_S = 1.0
_RUNNING_FOR_S = 30.0
_REJECT_SHOWN_S = 2.0
_SET_UP = ("model", "model_hash", "rules_hash", "parts_hash", "sensitivity")
_STATE_OF_ALARM: dict[str, Condition] = {  # the gravest first
    "camera": "camera_fault",
    "frozen": "camera_fault",
    "back_camera": "camera_fault",
    "back_frozen": "camera_fault",
    "drift": "drift",
    "back_drift": "drift",
    "overload": "overload",
    "disk": "disk_trouble",
}
_EXPLAINS_UNSEEN = {*_STATE_OF_ALARM, "travel"} - {"disk"}


class Health:
    def __init__(
        self,
        alarms: Alarms,
        jobs: JobManager,
        cameras: Cameras,
        loop: Loop,
        dispatch: Dispatch,
        announce: Callable[[Trouble, bool], None],
        reporter: Reporter,
        stack_lamp: Mapping[str, Output],
        line: LineHealth,
        clock: Clock,
    ) -> None:
        self._alarms, self._jobs, self._cameras, self._loop, self._dispatch = alarms, jobs, cameras, loop, dispatch
        self._announce, self._reporter, self._stack_lamp, self._clock = announce, reporter, stack_lamp, clock
        self._line = line
        self._reported: tuple[float, str] | None = None

    def step(self, wait_s: float) -> None:
        self._cameras.check()
        self._check_blindness()
        self.announce_alarms()
        state, now_s = self.state(), self._clock.now_s()
        self._light_stack_lamp(state)
        self._line.update(state, self._is_paused)
        if self._is_paused or state.state == "camera_fault":
            self._dispatch.verdicts.is_current = False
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
            **{name: getattr(job.provenance, name) for name in _SET_UP},
            belt_mm_s=round(self._loop.belt_mm_s),
            belt_limit_mm_s=(limit := self._loop.belt_limit_mm_s) and round(limit),
            passed=counts["pass"],
            rejected=counts["reject"],
            uninspected=counts["uninspected"],
        )

    def announce_alarms(self) -> None:
        for trouble, active in self._alarms.changes():
            self._announce(trouble, active)

    @property
    def _is_paused(self) -> bool:
        return self._loop.paused or self._cameras.is_lent

    def _check_blindness(self) -> None:
        """A dashboard would take a station that runs on and sees nothing for a shift without rejects."""
        is_explained = self._alarms.standing.keys() & _EXPLAINS_UNSEEN  # one cause, one alarm
        if self._dispatch.unseen_in_a_row >= UNSEEN_WHEN_BLIND and not is_explained:
            self._alarms.report(Trouble("blind", f"Piece after piece is uninspected: {self._dispatch.last_reason}."))
        else:
            self._alarms.clear("blind")

    def _state_name(self, alarms: Mapping[str, str]) -> Condition:
        for code, name in _STATE_OF_ALARM.items():
            if code in alarms:
                return name
        if self._is_paused:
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
