"""What all camera drivers share: turning frames, and handing them from a driver's thread to the reader."""

import math
import threading
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from flawline.errors import DeviceError
from flawline.hardware.settings import Direction
from flawline.types import Frame, Image

_WAITING_FRAMES = 8
_TURNS = {"down": cv2.ROTATE_180, "left": cv2.ROTATE_90_CLOCKWISE, "right": cv2.ROTATE_90_COUNTERCLOCKWISE}


def turned(pixels: Image, belt_moves: Direction) -> Image:
    """So that the belt moves towards the top."""
    return pixels if belt_moves == "up" else cv2.rotate(pixels, _TURNS[belt_moves])


def frame_rate(times_s: Sequence[float]) -> float:
    """As the camera sends them: a lost frame does not lower it."""
    return 1 / float(np.median(np.diff(times_s)))


class FrameQueue:
    """Keeps the newest few frames of one opening of a camera. Lost ones show as a gap in the times."""

    def __init__(self, belt_moves: Direction) -> None:
        self._belt_moves = belt_moves
        self._frames: deque[Frame] = deque(maxlen=_WAITING_FRAMES)
        self._changed = threading.Condition()
        self._latest_s = -math.inf
        self._failure: str | None = None

    @property
    def has_ended(self) -> bool:
        return self._failure is not None

    def put(self, pixels: Image, time_s: float) -> None:
        frame = Frame(turned(pixels, self._belt_moves), time_s)
        with self._changed:
            if time_s > self._latest_s:
                self._latest_s = time_s
                self._frames.append(frame)
                self._changed.notify()

    def drop_until(self, time_s: float) -> None:
        with self._changed:
            self._frames.clear()
            self._latest_s = max(self._latest_s, time_s)

    def end(self, failure: str) -> None:
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify_all()

    def get(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frames or self._failure, timeout_s)
            if self._failure and not self._frames:
                raise DeviceError(self._failure)
            return self._frames.popleft() if self._frames else None


def closed_queue() -> FrameQueue:
    queue = FrameQueue("up")
    queue.end("The camera is closed.")
    return queue
