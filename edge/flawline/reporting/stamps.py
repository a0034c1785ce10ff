"""Who and when, for every message; and the troubles that are over in a moment but must still be seen."""

from datetime import datetime
from typing import Any

from flawline.clock import Clock
from flawline.reporting import host

_FIRST_POSSIBLE_YEAR = 2025
_JUMP_S = 60
_NOTICE_S = 600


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


class Notices:
    """Each stands as an alarm for ten minutes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._posted: dict[str, tuple[str, float]] = {}

    def post(self, code: str, text: str) -> None:
        self._posted[code] = text, self._clock.now_s()

    def current(self) -> dict[str, str]:
        now_s = self._clock.now_s()
        return {code: text for code, (text, then_s) in self._posted.copy().items() if now_s - then_s < _NOTICE_S}
