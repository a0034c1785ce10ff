"""A rig whose frames are drawn beforehand and then repeated, so that timing it times only the station."""

import itertools
from collections import deque
from dataclasses import replace

from flawline.clock import Clock, ManualClock
from flawline.hardware.devices import CameraControls, Devices
from flawline.sim.belt import Motion
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.lines import SimLamp
from flawline.sim.rig import SPACING_PX, Rig
from flawline.types import Frame, Image

_BUFFERED_FRAMES = 6


class ReplayCamera:
    def __init__(self, frames: list[Image], frames_per_s: float, clock: Clock) -> None:
        self.live = not isinstance(clock, ManualClock)
        self.start_s = 0.0
        self._frames, self._frames_per_s, self._clock = frames, frames_per_s, clock
        self._number = 0

    def open(self) -> None:
        """The frames are at hand."""

    def apply(self, controls: CameraControls) -> CameraControls:
        return controls

    def read(self, timeout_s: float) -> Frame:
        newest = int((self._clock.now_s() - self.start_s) * self._frames_per_s)
        self._number = max(self._number + 1, newest - _BUFFERED_FRAMES)
        time_s = self.start_s + self._number / self._frames_per_s
        self._clock.sleep(time_s - self._clock.now_s())
        # A driver copies each frame out of the camera's buffer, and so does this.
        return Frame(self._frames[self._number % len(self._frames)].copy(), time_s)

    def close(self) -> None:
        """There is nothing to give back."""


class ReplayRig(Rig):
    """Carries the feed's first drawing round and round, at the speed nearest to `speed_mm_s` that repeats exactly."""

    def __init__(self, feed: Feed, speed_mm_s: float, clock: Clock, optics: Optics, cameras: int = 1) -> None:
        """A second camera sees the same frames, at the same place."""
        drawing = next(feed.drawings)
        feed = replace(feed, drawings=itertools.repeat(drawing))
        period_mm = (len(drawing.pixels) + (0 if feed.is_web else SPACING_PX)) * feed.mm_per_px
        count = max(round(period_mm / speed_mm_s * optics.frames_per_s), 2)
        self.speed_mm_s = period_mm / count * optics.frames_per_s
        super().__init__(feed, [(0, self.speed_mm_s)], clock, optics)
        studio = Rig(feed, [(0, self.speed_mm_s)], ManualClock(), optics)
        studio.start_belt()
        # The belt's dirt does not come round with the piece, so the recording is joined where the piece fills the view.
        middle_px = optics.size_px[1] / 2 + SPACING_PX + len(drawing.pixels) / 2
        skipped = max(
            round(count * middle_px * feed.mm_per_px / period_mm), count * (len(drawing.pixels) < optics.size_px[1])
        )
        drawn = (studio.camera.read(1) for _ in range(skipped + count))
        recording = deque(frame.pixels for frame in itertools.islice(drawn, skipped, None) if frame)
        recording.rotate(skipped)
        frames = list(recording)
        self._replays = [ReplayCamera(frames, optics.frames_per_s, clock) for _ in range(cameras)]
        back = Devices(self._replays[1], {"main": SimLamp()}) if cameras > 1 else None
        self.devices = replace(self.devices, camera=self._replays[0], back=back)

    def start_belt(self) -> None:
        start_s = self.clock.now_s()
        for camera in self._replays:
            camera.start_s = start_s
        self.belt.motion = Motion([(0, self.speed_mm_s)], start_s)
