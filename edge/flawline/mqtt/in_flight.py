"""Messages that await their acknowledgement, and what it tells of the broker when none comes."""

import time
from dataclasses import dataclass, field

from flawline.mqtt.client import Connected
from flawline.mqtt.rate_limit import RateLimit
from flawline.mqtt.size_limit import SizeLimit
from flawline.store.outbox import Key

ANSWER_WITHIN_S = 5.0
_SLOWEST_BYTES_PER_S = 2000
_AT_ONCE_S = 2  # a failing network is slow to show; a broker that will not have a message hangs up at once


@dataclass(frozen=True)
class Unacknowledged:
    topic: str
    size_bytes: int
    key: Key | None
    sent_s: float = field(default_factory=time.monotonic, compare=False)


class InFlight:
    """After a lost connection, messages go one at a time, so that the next losses point at one of them."""

    def __init__(self, max_bytes: int) -> None:
        self.limit, self.rate = SizeLimit(max_bytes), RateLimit()
        self.messages: dict[int, Unacknowledged] = {}  # by message number, oldest first
        self._window = self._one_by_one_for = 0
        self._suspect: Unacknowledged | None = None
        self._has_answered = False
        self._oldest_since_s = 0.0

    @property
    def has_room(self) -> bool:
        return len(self.messages) < (1 if self._one_by_one_for else self._window) and self.rate.allows()

    @property
    def is_overdue(self) -> bool:
        """The oldest is timed from when it became the oldest, so that a slow link is no fault."""
        if (oldest := next(iter(self.messages.values()), None)) is None:
            return False
        waited_s = time.monotonic() - max(oldest.sent_s, self._oldest_since_s)
        return waited_s > ANSWER_WITHIN_S + oldest.size_bytes / _SLOWEST_BYTES_PER_S

    def connected(self, event: Connected) -> None:
        self._window, self._has_answered = event.window, False
        self.limit.connected(event.max_packet_bytes)

    def add(self, mid: int, sent: Unacknowledged) -> None:
        self.messages[mid] = sent
        self.rate.spend()

    def acknowledge(self, mid: int) -> Unacknowledged | None:
        if mid == next(iter(self.messages), None):
            self._oldest_since_s = time.monotonic()
        if sent := self.messages.pop(mid, None):
            self._has_answered = True
            self.limit.taken(sent.size_bytes)
            self.rate.acknowledged()
            if sent.key:
                self._one_by_one_for, self._suspect = max(self._one_by_one_for - 1, 0), None
        return sent

    def give_up(self) -> None:
        if self._has_answered:  # a broker that answers nothing does not mind the rate
            self.rate.slow_down(next(iter(self.messages.values())).sent_s)
        self.messages.clear()

    def lost(self) -> Unacknowledged | None:
        """The message that made the broker hang up, if that is sure."""
        unanswered, self.messages = list(self.messages.values()), {}
        at_once = bool(unanswered) and time.monotonic() - unanswered[-1].sent_s < _AT_ONCE_S
        largest = max(unanswered, key=lambda sent: sent.size_bytes, default=None)
        if largest and at_once and self.limit.explains(largest.size_bytes):
            return largest
        self._one_by_one_for = max(self._one_by_one_for, len(unanswered))
        if len(unanswered) > 1 or not at_once or not self._has_answered:
            return None
        suspect, self._suspect = self._suspect, largest
        return largest if suspect and largest and (suspect.topic, suspect.key) == (largest.topic, largest.key) else None
