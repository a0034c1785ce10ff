"""Runs each step on a thread of its own. If one fails, all stop."""

import ctypes
import threading
import time
from collections.abc import Callable, Mapping

WAIT_S = 0.2
_JOIN_S = 5.0
_M_ARENA_MAX = -8  # from malloc.h

Step = Callable[[float], object]
"""Does a little work, or waits for some at most the given seconds."""


def share_one_heap() -> None:
    """glibc gives each thread a heap that keeps freed frames to itself, which costs a station 35 MB."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


class Workers:
    def __init__(self, steps: Mapping[str, Step]) -> None:
        self.failure: BaseException | None = None
        self._stopping = threading.Event()
        self._stepped_s = dict.fromkeys(steps, time.monotonic())
        # Daemons, since a driver that hangs must not keep the process from ending.
        self._threads = [
            threading.Thread(target=self._run, args=item, name=item[0], daemon=True) for item in steps.items()
        ]

    def __enter__(self) -> "Workers":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(_JOIN_S)

    def all_stepped_since(self, time_s: float) -> bool:
        return min(self._stepped_s.values(), default=time_s) >= time_s

    def _run(self, name: str, step: Step) -> None:
        try:
            while not self._stopping.is_set():
                step(WAIT_S)
                self._stepped_s[name] = time.monotonic()
        except BaseException as error:
            self.failure = error
