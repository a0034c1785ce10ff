"""The largest message that the broker takes. Many do not say, and just hang up on a larger one."""

import time

_PACKET_OVERHEAD_BYTES = 10
_SMALLEST_BYTES = 1500
_AT_ONCE_S = 2
_FORGOTTEN_AFTER_S = 3600


class SizeLimit:
    """After a lost connection, messages go one at a time, so that a second loss points at one of them."""

    def __init__(self, setting_bytes: int) -> None:
        self._setting_bytes = setting_bytes
        self._told_bytes: int | None = None
        self._learnt_bytes, self._learnt_s = setting_bytes, 0.0
        self._careful_for = self._largest_taken_bytes = self._suspect_bytes = 0

    @property
    def is_careful(self) -> bool:
        return self._careful_for > 0

    def room_bytes(self, topic: str) -> int:
        if time.monotonic() - self._learnt_s > _FORGOTTEN_AFTER_S:
            self._learnt_bytes = self._setting_bytes
        packet_bytes = min(self._setting_bytes, self._told_bytes or self._setting_bytes)
        return min(packet_bytes - len(topic.encode()) - _PACKET_OVERHEAD_BYTES, self._learnt_bytes)

    def connected(self, told_bytes: int | None) -> None:
        self._told_bytes, self._largest_taken_bytes = told_bytes, 0

    def taken(self, size_bytes: int, is_record: bool) -> None:
        self._largest_taken_bytes = max(self._largest_taken_bytes, size_bytes)
        if is_record:
            self._careful_for, self._suspect_bytes = max(self._careful_for - 1, 0), 0

    def lost(self, sizes_in_flight: list[int], since_sent_s: float) -> None:
        """A failing network is slow to show; a broker that will not have a message hangs up at once."""
        self._careful_for = max(self._careful_for, len(sizes_in_flight))
        if len(sizes_in_flight) == 1 and since_sent_s < _AT_ONCE_S and self._largest_taken_bytes:
            (size_bytes,), fits_bytes = sizes_in_flight, max(self._largest_taken_bytes, _SMALLEST_BYTES)
            if size_bytes == self._suspect_bytes and size_bytes > fits_bytes:
                self._learnt_bytes, self._learnt_s = max(size_bytes // 2, fits_bytes), time.monotonic()
            self._suspect_bytes = size_bytes
