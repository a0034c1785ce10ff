"""Who and when, for every message."""

from datetime import datetime
from typing import Any

from flawline.clock import Clock
from flawline.reporting import host

_FIRST_POSSIBLE_YEAR = 2025
_JUMP_S = 60


class Stamper:
    def __init__(self, station: str, clock: Clock) -> None:
        self.station, self.clock = station, clock
        self._offset_s = self._present_offset_s()

    def stamp(self, time: datetime | None = None) -> dict[str, Any]:
        time = time or self.clock.utc()
        synced = time.year >= _FIRST_POSSIBLE_YEAR and host.clock_is_synced()
        return {"station": self.station, "time": time, "clock_synced": synced}

    def jump_s(self) -> float:
        """How far the date has jumped since this was last asked, or 0."""
        earlier_s, self._offset_s = self._offset_s, self._present_offset_s()
        return self._offset_s - earlier_s if abs(self._offset_s - earlier_s) > _JUMP_S else 0

    def _present_offset_s(self) -> float:
        return self.clock.utc().timestamp() - self.clock.now_s()
