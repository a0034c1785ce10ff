"""The station's one or two cameras, each with its capture and its loop, run as one."""

import math
from collections.abc import Mapping
from dataclasses import replace

from flawline.clock import Clock
from flawline.hardware.devices import Devices
from flawline.station.capture import Capturing
from flawline.station.faces.joiner import Joiner
from flawline.station.jobs import JobManager
from flawline.station.loop import Loop, Pools
from flawline.station.workers import Step
from flawline.tracking.travel import Travel
from flawline.trouble import Alarms, Trouble
from flawline.types import Face

_OWN_CODES = ("camera", "frozen", "drift")  # each camera raises and clears these for itself
_SHARED_WAIT_S = 0.01  # for one camera's frame, while the other's may be queueing
_MOST_AHEAD_S = 0.05  # of one recording over the other


class _BackAlarms(Alarms):
    """The station's alarms, as the back camera raises them."""

    def __init__(self, alarms: Alarms) -> None:
        self._alarms = alarms

    def report(self, trouble: Trouble, for_s: float = math.inf) -> None:
        code, sentence = self._code(trouble.code), f"Back camera: {trouble.sentence}"
        self._alarms.report(replace(trouble, code=code, sentence=sentence), for_s)

    def clear(self, code: str) -> None:
        self._alarms.clear(self._code(code))

    @staticmethod
    def _code(code: str) -> str:
        return f"back_{code}" if code in _OWN_CODES else code


class Cameras:
    def __init__(
        self,
        devices: Devices,
        travels: Mapping[Face, Travel],
        jobs: JobManager,
        joiner: Joiner,
        alarms: Alarms,
        clock: Clock,
        pools: Pools,
    ) -> None:
        self.capturings: dict[Face, Capturing] = {}
        self.loops: dict[Face, Loop] = {}
        self._joiner = joiner
        for face, own in devices.by_face().items():
            own_alarms = alarms if face == "front" else _BackAlarms(alarms)
            self.capturings[face] = capturing = Capturing(own, jobs.job.product.profile_of(face), own_alarms, clock)
            self.loops[face] = Loop(face, jobs, capturing, own, travels[face], joiner, own_alarms, clock, pools)

    @property
    def steps(self) -> dict[str, Step]:
        """For live cameras, a thread each."""
        return {"capture" if face == "front" else "capture back": each.step for face, each in self.capturings.items()}

    @property
    def is_lent(self) -> bool:
        return self.capturings["front"].is_lent

    @property
    def have_ended(self) -> bool:
        return all(capturing.ended for capturing in self.capturings.values())

    @property
    def has_open_piece(self) -> bool:
        return self._joiner.is_waiting or any(loop.has_open_piece for loop in self.loops.values())

    def check(self) -> None:
        for capturing in self.capturings.values():
            capturing.check_camera()

    def follow_orders(self) -> None:
        is_paused = self.loops["front"].paused or self.is_lent
        if back := self.loops.get("back"):
            back.paused = is_paused
        for loop in self.loops.values():
            loop.follow_orders()
        if is_paused:
            self._joiner.give_up("inspection was paused")

    def read(self, wait_s: float) -> None:
        """From recordings, which keep abreast even if their frame rates differ."""
        going = [capturing for capturing in self.capturings.values() if not capturing.ended]
        earliest_s = min((each.frame_s for each in going if each.frame_s is not None), default=math.inf)
        for capturing in going or self.capturings.values():
            if capturing.frame_s is None or capturing.frame_s <= earliest_s + _MOST_AHEAD_S:
                capturing.step(wait_s)

    def inspect(self, wait_s: float) -> bool:
        """Deal with the next frames of each, if any come in time."""
        front, back = self.loops["front"], self.loops.get("back")
        self._joiner.turning.step()
        if back is None:
            return front.step(wait_s)
        had_frame = back.step(0)
        return front.step(0 if had_frame else min(wait_s, _SHARED_WAIT_S)) or had_frame

    def finish(self, reason: str) -> None:
        for loop in self.loops.values():
            loop.finish(reason)
        self._joiner.give_up(reason)
