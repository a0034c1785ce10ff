"""Offers the oldest waiting piece until the PLC acknowledges it. The queue does not depend on any connection."""

from collections.abc import Callable

from flawline.plc.registers import ticket_of
from flawline.store.database import Database
from flawline.store.plc_queue import Taken, Waiting, count_waiting, next_waiting
from flawline.trouble import NOTICE_S, Alarms, Trouble

_OVERFLOW = Trouble("plc_overflow", "The PLC does not take the pieces, and the oldest are lost to it. Check its link.")


class PieceQueue:
    """It only reads the store. `forget` has the store's thread delete rows, so that no answer waits for the disk."""

    def __init__(self, database: Database, limit: int, forget: Callable[[Taken], None], alarms: Alarms) -> None:
        self.lost_count = self.last_ticket = 0
        self._database, self._limit, self._forget, self._alarms = database, limit, forget, alarms
        self._taken_seq = 0
        self._offered: Waiting | None = None

    def look(self, is_offer: bool) -> tuple[int, Waiting | None]:
        """How many wait, and the oldest."""
        with self._database.reading() as sql:
            count, head = count_waiting(sql, self._taken_seq), next_waiting(sql, self._taken_seq)
        if is_offer:
            self._offered = head
        return count, head

    def acknowledge(self, ticket: int) -> None:
        """Any ticket but the one last read is passed over, so a repeated or stray write loses nothing."""
        if self._offered and ticket == ticket_of(self._offered.seq):
            self.last_ticket = ticket
            self._take(self._offered.seq)

    def trim(self) -> None:
        """The oldest go, since the newest are those still on the line."""
        with self._database.reading() as sql:
            excess = count_waiting(sql, self._taken_seq) - self._limit
            last_lost = next_waiting(sql, self._taken_seq, excess - 1) if excess > 0 else None
        if last_lost:
            self.lost_count += excess
            self._take(last_lost.seq)
            self._alarms.report(_OVERFLOW, NOTICE_S)

    def _take(self, seq: int) -> None:
        self._taken_seq, self._offered = seq, None
        self._forget(Taken(seq))
