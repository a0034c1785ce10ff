"""A whole simulated rig: belt, camera, lamp, encoder and gate."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timezone

from flawline.calibration.profile import Profile, load_profile
from flawline.clock import Clock, ManualClock
from flawline.hardware.devices import Devices
from flawline.sim.belt import Motion, SimBelt, SimEncoder
from flawline.sim.camera import Optics, SimCamera
from flawline.sim.feeds import Feed
from flawline.sim.lines import SimLamp, SimOutput
from flawline.sim.materials.drawing import Drawing
from flawline.sim.profile import ideal_profile

PROFILE_NAME = "simulated"
SPACING_PX = 400
_BELT_BESIDE_PX = 48
_VIEW_HEIGHT_PX = 608


class HurriedClock(ManualClock):
    """The belt's time leaps from frame to frame, while records keep the true date."""

    def utc(self) -> datetime:
        return datetime.now(timezone.utc)


def fitting_optics(feed: Feed) -> Optics:
    """A view that a web fills, or that shows some belt on each side of a piece."""
    return Optics(size_px=(feed.width_px + (0 if feed.is_web else 2 * _BELT_BESIDE_PX), _VIEW_HEIGHT_PX))


def _twice(drawings: Iterator[Drawing]) -> list[Iterator[Drawing]]:
    """As `itertools.tee`, which is not safe on two threads and lets go of its items only 57 at a time."""
    lock = threading.Lock()
    queues: list[deque[Drawing]] = [deque(), deque()]

    def follow(own: deque[Drawing]) -> Iterator[Drawing]:
        while True:
            with lock:
                if not own and (drawing := next(drawings, None)):
                    for queue in queues:
                        queue.append(drawing)
            if not own:
                return
            yield own.popleft()

    return [follow(queue) for queue in queues]


class Rig:
    """On a manual clock its camera waits for the station; on the real one it does not."""

    def __init__(
        self,
        feed: Feed,
        stretches: list[tuple[float, float]],
        clock: Clock,
        optics: Optics | None = None,
        is_dropped: Callable[[int], bool] = lambda number: False,
        between_cameras_mm: float | None = None,
    ) -> None:
        """`stretches` are the belt's durations and speeds; it stands until `start_belt`.

        With `between_cameras_mm`, a second camera sees the drawings' backs, so much further along.
        """
        self.back: Rig | None = None
        if between_cameras_mm is not None:
            fronts, boards = _twice(feed.drawings)
            backs = (board.back for board in boards if board.back)
            self.back = Rig(replace(feed, drawings=backs), stretches, clock, optics)
            self.back.belt.lay_later(between_cameras_mm)
            feed = replace(feed, drawings=fronts)
        self.clock, self.optics, self._stretches = clock, optics or fitting_optics(feed), stretches
        spacing_mm = 0 if feed.is_web else SPACING_PX * feed.mm_per_px
        lead_mm = 0 if feed.is_web else (self.optics.size_px[1] + SPACING_PX) * feed.mm_per_px
        self.belt: SimBelt = SimBelt(
            feed.drawings, Motion([(0, 0)]), feed.mm_per_px, spacing_mm, lead_mm, feed.belt_colour
        )
        self.belt.wear = feed.wear
        self.lamp, self.gate, self.encoder = SimLamp(), SimOutput(clock), SimEncoder(self.belt, clock)
        self.camera = SimCamera(
            self.belt, self.lamp, self.optics, clock, not isinstance(clock, ManualClock), is_dropped
        )
        self.devices = Devices(self.camera, {"main": self.lamp}, self.encoder, gate=self.gate)
        if self.back:
            self.devices = replace(self.devices, back=Devices(self.back.camera, {"main": self.back.lamp}))

    def start_belt(self) -> None:
        """Draws a frame first, so that no piece goes by while the simulator compiles."""
        if self.back:
            self.back.start_belt()
        self.camera.open()
        self.camera.read(0)
        self.belt.motion = Motion([(0, 0), *self._stretches], self.clock.now_s())
        if self.back:
            self.back.belt.motion = self.belt.motion

    def find_profile(self, name: str) -> Profile:
        return ideal_profile(self.optics, self.belt) if name == PROFILE_NAME else load_profile(name)
