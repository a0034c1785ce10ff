"""Keeps the camera running under the wanted profile, and queues its frames for the loop."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from flawline.calibration.profile import Profile, check_size, drive, tune_for
from flawline.clock import Clock
from flawline.errors import DeviceError
from flawline.hardware.devices import Devices, EndOfFrames
from flawline.hardware.recordings import WatchedFolder
from flawline.trouble import Alarms, Trouble
from flawline.types import Frame

_STALL_S = 3.0
_SETTING_UP_S = 7.0  # more, for a camera that starts anew and waits thirty slow frames for its controls
_RETRY_S = 1.0
_QUEUED_FRAMES = 16  # a stride, and a stall of 0.4 s

_OVERLOAD = Trouble("overload", "inspection fell behind the belt")
_NO_PICTURES = Trouble("gap", "the camera gave no pictures", "camera")
_STALLED = Trouble("camera", "The camera gives no pictures. Check its cable and power.", "stalled")


@dataclass(frozen=True)
class Capture:
    frame: Frame
    profile: Profile
    loss: Trouble | None  # why frames before this one are missing
    file: str | None = None


@dataclass(frozen=True)
class UnusableFile:
    file: str
    reason: str


class Capturing:
    def __init__(self, devices: Devices, profile: Profile, alarms: Alarms, clock: Clock) -> None:
        self.profile = profile  # the loop sets it; `step` makes it so
        self.ended = False
        self.frame_s: float | None = None  # of the frame that the last step read, if it read one
        self.each_file_is_a_piece = False  # the loop sets it; then a bad file is no fault of the camera
        self._devices, self._alarms, self._clock = devices, alarms, clock
        self._queue: deque[Capture | UnusableFile] = deque()
        self._changed = threading.Condition()
        self._wanted = 1
        self._is_flowing = self._is_woken = False
        self._camera_lock = threading.Lock()
        self._lent = threading.Lock()
        self._is_open = False
        self._driven: Profile | None = None
        self._fault: Trouble | None = None
        self._loss: Trouble | None = None
        self._file: str | None = None  # of the folder's picture in hand
        self._retry_s = self._last_sign_s = clock.now_s()

    @property
    def is_lent(self) -> bool:
        return self._lent.locked()

    @property
    def has_frames(self) -> bool:
        return bool(self._queue)

    def check_camera(self) -> None:
        """Called from another thread than `step`, since a driver can hang without a word."""
        self._alarms.set("camera", None if self.is_lent else self._fault or self._stall())

    def next(self, wait_s: float, count: int) -> list[Capture | UnusableFile]:
        """The next `count` frames; fewer once the camera gives no more, and none if they do not come in time."""
        with self._changed:
            self._wanted = count
            self._changed.wait_for(lambda: self._is_ready() or self._is_woken, wait_s)
            self._is_woken = False
            return [self._queue.popleft() for _ in range(min(count, len(self._queue)))] if self._is_ready() else []

    def wake(self) -> None:
        """Ends the wait of `next`."""
        with self._changed:
            self._is_woken = True
            self._changed.notify()

    def step(self, wait_s: float) -> None:
        self.frame_s = None
        if self.is_lent or self.ended or self._clock.now_s() < self._retry_s:
            self._note_flow(False)
            self._clock.sleep(wait_s)
            return
        with self._camera_lock:
            try:
                self._read(wait_s)
            except EndOfFrames:
                self.ended = True
            except DeviceError as error:
                self._fail(str(error))
        self._note_flow(self.frame_s is not None)

    @contextmanager
    def lend(self) -> Iterator[Devices]:
        if not self._lent.acquire(blocking=False):
            raise DeviceError("The camera is in use for set-up. Finish or cancel that first.")
        try:
            if not self._camera_lock.acquire(timeout=2 * _STALL_S):
                raise DeviceError("The camera does not answer. Check its cable.")
            try:
                self._open()
                yield self._devices
            finally:
                self._driven, self._last_sign_s = None, self._clock.now_s()
                self._camera_lock.release()
        finally:
            self._lent.release()

    def _fail(self, reason: str) -> None:
        if self._file and self.each_file_is_a_piece:
            self._fault = None
            self._put(UnusableFile(self._file, reason.rstrip(".")))
        else:
            self._reopen_later(Trouble("camera", reason, "file" if self._file else "read" if self._is_open else "open"))

    def _reopen_later(self, fault: Trouble) -> None:
        self._fault, self._loss = fault, _NO_PICTURES
        self._retry_s = self._clock.now_s() + _RETRY_S
        self._close()

    def _read(self, wait_s: float) -> None:
        profile, camera, self._file = self.profile, self._devices.camera, None
        if not self._is_open or self._driven is not profile:
            self._last_sign_s = self._clock.now_s() + _SETTING_UP_S
            tune_for(profile, camera)
            self._open()
            drive(profile, self._devices)
            self._driven, self._last_sign_s = profile, self._clock.now_s()
        try:
            frame = camera.read(wait_s)
        finally:
            self._file = camera.last_file if isinstance(camera, WatchedFolder) else None
        if frame is None:
            if stall := self._stall():
                self._reopen_later(stall)
            return
        try:
            check_size(profile, frame.pixels)
        except DeviceError as error:
            raise DeviceError(f"{self._file}: {error}" if self._file else str(error)) from error
        self._fault, self._last_sign_s = None, self._clock.now_s()
        if self._file and self.each_file_is_a_piece:  # the folder's own time stands still while no picture comes
            frame = replace(frame, time_s=max(frame.time_s, self._clock.now_s()))
        self.frame_s = frame.time_s
        self._put(Capture(frame, profile, self._loss, self._file))

    def _put(self, capture: Capture | UnusableFile) -> None:
        with self._changed:
            self._loss = None if len(self._queue) < _QUEUED_FRAMES else _OVERLOAD
            if not self._loss:
                self._queue.append(capture)

    def _note_flow(self, is_flowing: bool) -> None:
        with self._changed:
            self._is_flowing = is_flowing
            if self._is_ready():
                self._changed.notify()

    def _is_ready(self) -> bool:
        return len(self._queue) >= (self._wanted if self._is_flowing else 1)

    def _stall(self) -> Trouble | None:
        stalled = self._devices.camera.live and not self.ended and self._clock.now_s() - self._last_sign_s > _STALL_S
        return _STALLED if stalled else None

    def _open(self) -> None:
        if not self._is_open:
            self._devices.camera.open()
            self._is_open, self._driven = True, None

    def _close(self) -> None:
        self._is_open = False
        with suppress(DeviceError):
            self._devices.camera.close()
