"""Simulated lamps and digital lines that remember what was done to them."""

from collections import deque

from flawline.clock import Clock


class SimLamp:
    def __init__(self, level: float = 1.0) -> None:
        self.level = level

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
