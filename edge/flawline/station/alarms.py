"""The alarms that stand. Each is told when it rises, when its words change and when it clears."""

import math
import re
import threading
from collections.abc import Callable

from flawline.clock import Clock

_PULSE_S = 10.0


class Alarms:
    def __init__(self, tell: Callable[[str, str, bool], None], clock: Clock) -> None:
        self._tell, self._clock = tell, clock
        self._lock = threading.Lock()
        self._standing: dict[str, tuple[str, float]] = {}
        self._told: dict[str, set[str]] = {}

    @property
    def standing(self) -> dict[str, str]:
        with self._lock:
            return {code: message for code, (message, _) in self._standing.items()}

    def set(self, code: str, message: str | None, until_s: float = math.inf) -> None:
        """None clears it."""
        with self._lock:
            before = self._standing.pop(code, None)
            if message:
                self._standing[code] = message, until_s
                words = re.sub(r"\d+", "", message)  # a count that runs on is no news
                if words not in self._told.setdefault(code, set()):
                    self._told[code].add(words)
                    self._tell(code, message, True)
            elif before:
                del self._told[code]
                self._tell(code, before[0], False)

    def pulse(self, code: str, message: str) -> None:
        """For a mishap that is over at once: the alarm stands until it has not recurred for a while."""
        self.set(code, message, self._clock.now_s() + _PULSE_S)

    def clear_lapsed(self) -> None:
        with self._lock:
            lapsed = [code for code, (_, until_s) in self._standing.items() if until_s < self._clock.now_s()]
        for code in lapsed:
            self.set(code, None)
