"""Says whether the belt may run: on the "line healthy" output, and to a PLC."""

from flawline.clock import Clock
from flawline.hardware.devices import Devices
from flawline.reporting.messages import StationState
from flawline.station.dispatch import Dispatch
from flawline.station.loop import Loop
from flawline.station.plc import Plc

UNSEEN_WHEN_BLIND = 3  # pieces in a row; fewer are a mishap, such as a stop or a dropped frame
_BLINDING_ALARMS = {"camera", "frozen", "drift", "travel", "back_camera", "back_frozen", "back_drift"}
_LOW_FOR_S = 3.0  # at least, so that a contactor drops out and a slow PLC sees it
_STALLED_S = 3.0
_STANDING_MM_S = 2.0


class LineHealth:
    def __init__(self, loop: Loop, dispatch: Dispatch, devices: Devices, plc: Plc | None, clock: Clock) -> None:
        self.is_healthy = False
        self._loop, self._dispatch, self._plc, self._clock = loop, dispatch, plc, clock
        self._output, self._is_live = devices.healthy, devices.camera.live
        self._low_until_s = self._moved_s = clock.now_s()
        self._excused_count = 0

    def update(self, state: StationState, is_paused: bool) -> None:
        now_s = self._clock.now_s()
        has_fault = (
            self._pieces_go_unseen(now_s)
            or is_paused
            or bool(state.alarms.keys() & _BLINDING_ALARMS)
            or (self._is_live and self._loop.live.age_s > _STALLED_S)
            or self._dispatch.gate_is_resting
        )
        if has_fault and self.is_healthy:
            self._low_until_s = now_s + _LOW_FOR_S
        self.is_healthy = not has_fault and now_s >= self._low_until_s
        if self._output:
            self._output.set(self.is_healthy)
        if self._plc:
            self._plc.show(state, self.is_healthy)

    def _pieces_go_unseen(self, now_s: float) -> bool:
        """Only another piece can show that the cause is gone, so a belt that has stopped may start again."""
        count = self._dispatch.counts["uninspected"]
        if abs(self._loop.belt_mm_s) > _STANDING_MM_S or self.is_healthy:
            self._moved_s = now_s
        elif now_s - self._moved_s > _LOW_FOR_S:
            self._excused_count = count
        return self._dispatch.unseen_in_a_row >= UNSEEN_WHEN_BLIND and count > self._excused_count
