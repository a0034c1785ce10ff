"""Cameras that are files: a video, or a folder into which pictures come."""

import time
from collections import deque
from pathlib import Path

import cv2

from flawline.errors import DeviceError, InputError
from flawline.files.images import list_images, read_image
from flawline.hardware.devices import CameraControls, EndOfFrames
from flawline.hardware.frames import turned
from flawline.hardware.settings import FolderSettings, VideoSettings
from flawline.types import Frame

_POLL_S = 0.1
_WRITING_S = 0.5  # a file that changed this recently may not be whole yet


class _Recording:
    live = False

    def apply(self, controls: CameraControls) -> CameraControls:
        return CameraControls()


class VideoFile(_Recording):
    def __init__(self, settings: VideoSettings) -> None:
        self._settings = settings
        self._capture = cv2.VideoCapture()
        self._start_s = self._time_s = 0.0

    def open(self) -> None:
        path = self._settings.path
        if not path.is_file():  # FFmpeg would also take a web address or a pattern
            raise DeviceError(f"{path}: no such video. Check the camera's path.")
        if not self._capture.open(str(path.absolute()), cv2.CAP_FFMPEG):
            raise DeviceError(f"{path}: not a video that can be read. Save it as MP4 or AVI.")
        self._start_s = max(time.monotonic(), self._time_s)

    def read(self, timeout_s: float) -> Frame | None:
        is_read, pixels = self._capture.read()
        if not is_read:
            raise EndOfFrames
        time_s = self._start_s + self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if time_s <= self._time_s:  # a bare stream has no time stamps
            time_s = self._time_s + 1 / (self._capture.get(cv2.CAP_PROP_FPS) or 25)
        self._time_s = time_s
        return Frame(turned(pixels, self._settings.belt_moves), time_s)

    def close(self) -> None:
        self._capture.release()


class WatchedFolder(_Recording):
    """Gives each picture once, in name order, also across reopening; a file that is written anew counts anew."""

    def __init__(self, settings: FolderSettings) -> None:
        self._settings = settings
        self._taken: set[tuple[Path, float]] = set()
        self._waiting: deque[tuple[Path, float]] = deque()
        self._next_look_s = 0.0
        self._time_s = time.monotonic()

    def open(self) -> None:
        if not self._settings.path.is_dir():
            raise DeviceError(f"{self._settings.path}: no such folder. Check the camera's path.")

    def read(self, timeout_s: float) -> Frame | None:
        deadline_s = time.monotonic() + timeout_s
        while not self._waiting:
            if time.monotonic() >= self._next_look_s or not self._settings.watch:
                self._look()
            if not self._waiting:
                if not self._settings.watch:
                    raise EndOfFrames
                if time.monotonic() >= deadline_s:
                    return None
                time.sleep(min(_POLL_S, timeout_s))
        self._taken.add(entry := self._waiting.popleft())
        self._time_s += 1 / self._settings.frames_per_s
        try:
            return Frame(turned(read_image(entry[0]), self._settings.belt_moves), self._time_s)
        except InputError as error:
            raise DeviceError(str(error)) from error

    def close(self) -> None:
        """Nothing is held open."""

    def _look(self) -> None:
        self.open()
        started_s = time.monotonic()
        entries = [(path, changed_s) for path in list_images(self._settings.path) if (changed_s := _changed_s(path))]
        self._taken &= set(entries)
        for entry in entries:
            if entry not in self._taken:
                if self._settings.watch and abs(time.time() - entry[1]) < _WRITING_S:
                    break
                self._waiting.append(entry)
        self._next_look_s = started_s + 10 * (time.monotonic() - started_s)  # a huge folder must not eat the processor


def _changed_s(path: Path) -> float | None:
    try:
        return path.stat().st_mtime or 1.0
    except OSError:  # moved away since it was listed
        return None
