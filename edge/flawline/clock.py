"""Time, behind one seam so that simulations and tests can run it by hand."""

import time
from datetime import datetime, timedelta, timezone


class Clock:
    """Intervals use `now_s`, which never jumps; only time stamps use `utc`, which may."""

    def now_s(self) -> float:
        return time.monotonic()

    def utc(self) -> datetime:
        return datetime.now(timezone.utc)

    def sleep(self, duration_s: float) -> None:
        time.sleep(max(duration_s, 0.0))


class ManualClock(Clock):
    """Stands still until someone sleeps on it. Setting `started` makes the date jump."""

    def __init__(self, started: datetime | None = None) -> None:
        self.started = started or datetime.now(timezone.utc)
        self._elapsed_s = 0.0

    def now_s(self) -> float:
        return self._elapsed_s

    def utc(self) -> datetime:
        return self.started + timedelta(seconds=self._elapsed_s)

    def sleep(self, duration_s: float) -> None:
        self._elapsed_s += max(duration_s, 0.0)
