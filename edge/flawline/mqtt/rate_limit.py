"""How fast the broker takes messages. Over their rate, some drop them without a word, as AWS IoT does."""

import math
import time
from collections import deque

_FIRST_PER_S = 50  # one timeout may be the network's fault, and must not slow a station much
_LEAST_PER_S = 2
_QUIET_PER_S = 10  # no broker finds this too fast, unless the pace is down there already
_MARGIN = 0.8
_BURST_S = 0.2
_DOUBLES_EVERY_S = 300
_MOST_DOUBLINGS = 12


class RateLimit:
    """A token bucket, without a limit until messages go unanswered."""

    def __init__(self) -> None:
        self._set_per_s, self._set_s = math.inf, 0.0
        self._tokens = self._filled_s = 0.0
        self._acknowledged_s: deque[float] = deque(maxlen=5000)
        self._sent_s: deque[float] = deque(maxlen=5000)

    @property
    def per_s(self) -> float:
        doublings = (time.monotonic() - self._set_s) // _DOUBLES_EVERY_S
        return self._set_per_s * 2**doublings if doublings < _MOST_DOUBLINGS else math.inf

    def allows(self) -> bool:
        now_s, per_s = time.monotonic(), self.per_s
        if per_s < math.inf:
            self._tokens = min(self._tokens + (now_s - self._filled_s) * per_s, max(per_s * _BURST_S, 1))
            self._filled_s = now_s
        return per_s == math.inf or self._tokens >= 1

    def spend(self) -> None:
        self._tokens = max(self._tokens - 1, 0)
        self._sent_s.append(time.monotonic())

    def acknowledged(self) -> None:
        self._acknowledged_s.append(time.monotonic())

    def slow_down(self, dropped_s: float) -> None:
        """To a little under what the broker took in the second before a dropped message, and at least by half."""
        if sum(abs(time_s - dropped_s) < 1 for time_s in self._sent_s) < min(self.per_s, _QUIET_PER_S):
            return
        taken = sum(dropped_s - 1 < time_s < dropped_s + _BURST_S for time_s in self._acknowledged_s)
        self._set_per_s = max(min(self.per_s / 2, max(taken * _MARGIN, _FIRST_PER_S)), _LEAST_PER_S)
        self._set_s = time.monotonic()
