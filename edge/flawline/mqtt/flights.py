"""Messages that await their acknowledgement, and what it tells of the broker when none comes."""

import time
from dataclasses import dataclass, field

from flawline.mqtt.client import Connected
from flawline.mqtt.pace import Pace
from flawline.mqtt.size_limit import SizeLimit
from flawline.store.outbox import Key

ANSWER_WITHIN_S = 5.0
_SLOWEST_BYTES_PER_S = 2000
_AT_ONCE_S = 2  # a failing network is slow to show; a broker that will not have a message hangs up at once


@dataclass(frozen=True)
class Flight:
    topic: str
    size_bytes: int
    key: Key | None
    sent_s: float = field(default_factory=time.monotonic, compare=False)


class Flights:
    """After a lost connection, messages go one at a time, so that the next losses point at one of them."""

    def __init__(self, max_bytes: int) -> None:
        self.limit, self.pace = SizeLimit(max_bytes), Pace()
        self.in_air: dict[int, Flight] = {}  # by message number, oldest first
        self._window = self._careful_for = 0
        self._suspect: Flight | None = None
        self._has_answered = False
        self._oldest_since_s = 0.0

    @property
    def has_room(self) -> bool:
        return len(self.in_air) < (1 if self._careful_for else self._window) and self.pace.allows()

    @property
    def is_overdue(self) -> bool:
        """The oldest is timed from when it became the oldest, so that a slow link is no fault."""
        if (oldest := next(iter(self.in_air.values()), None)) is None:
            return False
        waited_s = time.monotonic() - max(oldest.sent_s, self._oldest_since_s)
        return waited_s > ANSWER_WITHIN_S + oldest.size_bytes / _SLOWEST_BYTES_PER_S

    def connected(self, news: Connected) -> None:
        self._window, self._has_answered = news.window, False
        self.limit.connected(news.max_packet_bytes)

    def add(self, mid: int, flight: Flight) -> None:
        self.in_air[mid] = flight
        self.pace.spend()

    def land(self, mid: int) -> Flight | None:
        if mid == next(iter(self.in_air), None):
            self._oldest_since_s = time.monotonic()
        if flight := self.in_air.pop(mid, None):
            self._has_answered = True
            self.limit.taken(flight.size_bytes)
            self.pace.acknowledged()
            if flight.key:
                self._careful_for, self._suspect = max(self._careful_for - 1, 0), None
        return flight

    def give_up(self) -> None:
        if self._has_answered:  # a broker that answers nothing does not mind the rate
            self.pace.slow_down(next(iter(self.in_air.values())).sent_s)
        self.in_air.clear()

    def lost(self) -> Flight | None:
        """The message that made the broker hang up, if that is sure."""
        flights, self.in_air = list(self.in_air.values()), {}
        at_once = bool(flights) and time.monotonic() - flights[-1].sent_s < _AT_ONCE_S
        largest = max(flights, key=lambda flight: flight.size_bytes, default=None)
        if largest and at_once and self.limit.explains(largest.size_bytes):
            return largest
        self._careful_for = max(self._careful_for, len(flights))
        if len(flights) > 1 or not at_once or not self._has_answered:
            return None
        suspect, self._suspect = self._suspect, largest
        return largest if suspect and largest and (suspect.topic, suspect.key) == (largest.topic, largest.key) else None
