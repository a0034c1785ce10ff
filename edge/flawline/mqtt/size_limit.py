"""The largest message that the broker takes. Many do not say, and just hang up on a larger one."""

import math
import time

_PACKET_OVERHEAD_BYTES = 10
_SMALLEST_BYTES = 300  # no broker draws its line this low, so it hung up for another reason
_STEP = 0.75
_FORGOTTEN_AFTER_S = 3600


class SizeLimit:
    """Learns from hang-ups. The sender must first have made sure that a message, not the network, caused them."""

    def __init__(self, setting_bytes: int) -> None:
        self._setting_bytes = setting_bytes
        self._told_bytes: int | None = None
        self._refused_bytes, self._refused_s = math.inf, 0.0
        self._taken_bytes = 0

    def room_bytes(self, topic: str) -> int:
        """What to shorten a payload to: well below the smallest that was refused."""
        return int(min(self.most_bytes(topic), max(self._refused_bytes * _STEP, self._taken_bytes)))

    def most_bytes(self, topic: str) -> int:
        """The largest payload that is worth a try."""
        packet_bytes = min(self._setting_bytes, self._told_bytes or self._setting_bytes)
        return int(min(packet_bytes - len(topic.encode()) - _PACKET_OVERHEAD_BYTES, self._refused_bytes - 1))

    def connected(self, told_bytes: int | None) -> None:
        self._told_bytes = told_bytes

    def taken(self, size_bytes: int) -> None:
        self._taken_bytes = max(self._taken_bytes, size_bytes)

    def explains(self, size_bytes: int) -> bool:
        """Whether the broker is known to have a limit, and may have it below this size."""
        return self._taken_bytes < size_bytes < self._refused_bytes < math.inf

    def refused(self, size_bytes: int) -> bool:
        """Whether that was news."""
        if not _SMALLEST_BYTES < size_bytes < self._refused_bytes:
            return False
        self._refused_bytes, self._refused_s = size_bytes, time.monotonic()
        if self._taken_bytes >= size_bytes:  # the broker has been set anew
            self._taken_bytes = 0
        return True

    def forget_if_old(self) -> bool:
        is_old = self._refused_bytes < math.inf and time.monotonic() - self._refused_s > _FORGOTTEN_AFTER_S
        if is_old:
            self._refused_bytes = math.inf
        return is_old
