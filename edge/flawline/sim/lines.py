"""Simulated lamps and digital lines that remember what was done to them."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from flawline.clock import Clock
from flawline.imaging.correction import GAMMA


class SimLamp:
    """`health` is the share of the usual picture levels that it gives at a time; `ripple` is 100 Hz flicker."""

    flash_us: float | None = None

    def __init__(self, level: float = 1.0) -> None:
        self.level = level
        self.health: Callable[[float], float] = lambda time_s: 1.0
        self.ripple = 0.0

    def light(self, time_s: float, exposure_s: float) -> float:
        """The mean over an exposure around that time, as a factor on a gamma-coded picture's levels."""
        flicker = self.ripple * math.sin(200 * math.pi * time_s) * np.sinc(100 * exposure_s) if self.ripple else 0
        return (self.level * (1 + flicker)) ** (1 / GAMMA) * self.health(time_s)

    def set_level(self, level: float) -> None:
        self.level = level

    def close(self) -> None:
        self.level = 0.0


class SimOutput:
    def __init__(self, clock: Clock) -> None:
        self.active = False
        self.changes: deque[tuple[float, bool]] = deque(maxlen=10_000)
        self._clock = clock

    def set(self, active: bool) -> None:
        if active != self.active:
            self.active = active
            self.changes.append((self._clock.now_s(), active))

    def close(self) -> None:
        self.set(False)


class SimTrigger:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._presses: deque[float] = deque()

    def press(self) -> None:
        self._presses.append(self._clock.now_s())

    def presses(self) -> list[float]:
        return [self._presses.popleft() for _ in range(len(self._presses))]

    def close(self) -> None:
        self._presses.clear()
