"""Pictures of what a calibration step asks for, from a live camera or out of a recording."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from flawline.calibration.dots import LEAST_DOTS, find_dots
from flawline.errors import DeviceError, FlawlineError
from flawline.hardware.devices import Camera, CameraControls, EndOfFrames
from flawline.hardware.frames import frame_rate
from flawline.hardware.targets import Stage, Target, stage
from flawline.types import Image

BLACK_LEVEL = 12
_PATIENCE_S = 5.0
_NEXT_FILE_S = 1.0
_RECORDED_FRAMES = 12
_WORDS = {"target": "the target", "card": "the card", "cap": "a covered lens"}


class Unfit(FlawlineError):
    """A measurement shows something that the person can mend; the step may then be tried again."""


class Shots:
    """A recording, or a folder, is searched onwards for the next pictures that look like what is asked for.

    `controls` are known from the first `set`, which needs the lamps lit if a strobe triggers the camera.
    """

    def __init__(self, camera: Camera) -> None:
        self.is_recording = not camera.live and not isinstance(camera, Stage)
        self._camera = camera
        self._target: Target | None = None
        self._found: list[Image] = []
        self._ahead: Image | None = None
        self.controls = CameraControls()
        self.frames_per_s: float | None = None  # as last measured

    def expect(self, target: Target | None) -> None:
        if target != self._target:
            self._target, self._found = target, []
            stage(self._camera, target)

    def forget(self) -> None:
        """After a failure, a recording's next pictures get their turn."""
        self._found = []

    def set(self, controls: CameraControls) -> None:
        """Also drops the frames that have waited since the last look."""
        self.controls = self._camera.apply(controls)

    def take(self, count: int) -> Iterator[Image]:
        """A recording may give fewer."""
        if self.is_recording:
            self._found = self._found or self._search()
            yield from self._found[:count]
            return
        times_s = []
        for _ in range(count):
            with suppress(EndOfFrames):
                if frame := self._camera.read(_PATIENCE_S) or self._camera.read(_PATIENCE_S):
                    times_s.append(frame.time_s)
                    yield frame.pixels
                    continue
            raise DeviceError("The camera gives no pictures. Check its cable and power.")
        if count > 2:
            self.frames_per_s = frame_rate(times_s)

    def one(self) -> Image:
        return next(self.take(1))

    def _search(self) -> list[Image]:
        """From well inside the run of fitting pictures, since a hand is in the first and the last."""
        found: deque[Image] = deque(maxlen=_RECORDED_FRAMES)
        count = 0
        while (pixels := self._next(_NEXT_FILE_S if found else _PATIENCE_S)) is not None:
            if _looks_like(self._target, pixels):
                count += 1
                if count <= 2 * _RECORDED_FRAMES:
                    found.append(pixels)
            elif found:
                self._ahead = pixels
                break
        if not found:
            raise Unfit(f"No more pictures show {_WORDS.get(self._target or '', 'a lit scene')}. Add one.")
        return list(found)

    def _next(self, timeout_s: float) -> Image | None:
        ahead, self._ahead = self._ahead, None
        with suppress(EndOfFrames):
            if ahead is None and (frame := self._camera.read(timeout_s)):
                return frame.pixels
        return ahead


def reduced(pixels: Image, cell_px: int) -> np.ndarray:
    """The mean of each cell, not rounded."""
    size = max(pixels.shape[1] // cell_px, 1), max(pixels.shape[0] // cell_px, 1)
    return cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def _looks_like(target: Target | None, pixels: Image) -> bool:
    if target == "target":
        return len(find_dots(pixels)[0]) >= LEAST_DOTS
    grey = reduced(pixels, 4).mean(axis=2)
    if target == "card":
        return bool(grey.min() > 40 and np.abs(grey / cv2.blur(grey, (9, 9)) - 1).mean() < 0.03)
    is_black = bool(np.percentile(grey, 99) < BLACK_LEVEL)
    return is_black == (target == "cap")
