"""Keeps the store within its age and size. Pictures go before their records, and delivered records before others."""

import bisect
import shutil
import sqlite3
from collections.abc import Callable

from flawline.store.database import Database
from flawline.store.image_archive import ImageArchive
from flawline.store.settings import StoreSettings
from flawline.store.totals import DAY_MS, MONTH_MS, count_out

MAX_EVENTS = 50_000
MAX_WAITING_PICTURES = 300
_MOST_AT_ONCE = 500  # a pass must not keep new records waiting
_MB = 1_000_000


def free_space(archive: ImageArchive, settings: StoreSettings) -> bool:
    """Drops the oldest pictures until enough of the disk is free, and tells whether it is."""
    oldest_first = iter(archive.sizes())
    while shutil.disk_usage(archive.folder.parent).free < settings.keep_free_mb * _MB:
        if (pack := next(oldest_first, None)) is None:
            return False
        archive.drop(pack)
    return True


class Retention:
    """`on_loss(sql, text)` is told of undelivered records inside the transaction that drops them."""

    def __init__(
        self,
        database: Database,
        archive: ImageArchive,
        settings: StoreSettings,
        on_loss: Callable[[sqlite3.Connection, str], None],
    ) -> None:
        self._database, self._archive, self._settings, self._on_loss = database, archive, settings, on_loss

    def trim_pictures(self, run_s: float, now_ms: int | None) -> None:
        with self._database.reading() as sql:
            days = min(self._settings.pictures_days, self._settings.records_days)
            expired_seq = _last_expired(sql, days, run_s, now_ms)
            first_seq, last_seq = _seq_range(sql)
        sizes = self._archive.sizes()
        excess = sum(sizes.values()) - self._settings.pictures_mb * _MB
        for pack, following in zip(sizes, [*list(sizes)[1:], last_seq + 1], strict=False):
            if excess <= 0 and following - 1 > expired_seq and pack >= first_seq:
                break
            self._archive.drop(pack)
            excess -= sizes[pack]

    def trim_records(self, run_s: float, now_ms: int | None) -> bool:
        """Whether there may be more to drop."""
        with self._database.writing(durable=False) as sql:
            self._trim_events(sql)
            first_seq, last_seq = _seq_range(sql)
            undelivered = sql.execute("SELECT min(ref) FROM outbox WHERE kind = 'piece'").fetchone()[0] or last_seq
            up_to = min(_last_expired(sql, self._settings.records_days, run_s, now_ms), undelivered - 1)
            if (excess := _excess_share(sql, self._settings.records_mb * _MB)) > 0:
                by_size = first_seq + int(excess * (last_seq - first_seq))
                up_to = max(up_to, min(by_size, undelivered - 1) if first_seq < undelivered else by_size)
            up_to = min(up_to, first_seq + _MOST_AT_ONCE, last_seq - 1)  # the newest stays, and carries the count
            if up_to < first_seq:
                return False
            self._drop_pieces(sql, up_to)
        return True

    def _drop_pieces(self, sql: sqlite3.Connection, up_to: int) -> None:
        waiting = "outbox WHERE kind = 'piece' AND ref <= ?"
        count, first, last = sql.execute(f"SELECT count(*), min(ref), max(ref) FROM {waiting}", (up_to,)).fetchone()
        count_out(sql, up_to)
        for rows in (
            "outbox WHERE kind IN ('piece', 'image') AND ref <= ?",
            "gates WHERE piece_id IN (SELECT id FROM pieces WHERE seq <= ?)",
            "pieces WHERE seq <= ?",
            "records WHERE seq <= ?",
            "saw WHERE seq <= ?",
        ):
            sql.execute(f"DELETE FROM {rows}", (up_to,))
        sql.execute(f"DELETE FROM lots WHERE id NOT IN (SELECT lot_id FROM totals WHERE span_ms = {MONTH_MS})")
        if count:
            self._on_loss(sql, f"The store is full: {count} undelivered pieces, {first} to {last}, were dropped.")

    def _trim_events(self, sql: sqlite3.Connection) -> None:
        sql.execute(
            """DELETE FROM outbox WHERE kind = 'image'
            AND ref <= (SELECT ref FROM outbox WHERE kind = 'image' ORDER BY ref DESC LIMIT 1 OFFSET ?)""",
            (MAX_WAITING_PICTURES,),
        )
        oldest = "SELECT kind, n, after_seq FROM events WHERE +kind != 'identification' ORDER BY n LIMIT ?"
        surplus_n = sql.execute("SELECT ifnull(max(n), 0) - ? FROM events", (MAX_EVENTS,)).fetchone()[0]
        first_seq, lost = _seq_range(sql)[0], 0
        for kind, n, after_seq in sql.execute(oldest, (_MOST_AT_ONCE,)).fetchall():
            if n > surplus_n and after_seq >= first_seq - 1:
                break
            waits = sql.execute("SELECT 1 FROM outbox WHERE kind = ? AND ref = ?", (kind, n)).fetchone()
            if n <= surplus_n or not waits:
                lost += sql.execute("DELETE FROM outbox WHERE kind = ? AND ref = ?", (kind, n)).rowcount
                sql.execute("DELETE FROM events WHERE n = ?", (n,))
        if lost:
            self._on_loss(sql, f"The store is full: {lost} undelivered alarms, gaps and gate faults were dropped.")


def _seq_range(sql: sqlite3.Connection) -> tuple[int, int]:
    query = "SELECT ifnull((SELECT min(seq) FROM pieces), 1), ifnull((SELECT max(seq) FROM pieces), 0)"
    return sql.execute(query).fetchone()


def _excess_share(sql: sqlite3.Connection, limit_bytes: float) -> float:
    """Over the limit, the share to drop so as to come a little below it."""
    pages, free, size = (
        sql.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    used_bytes = (pages - free) * size
    return 1 - 0.98 * limit_bytes / used_bytes if used_bytes > limit_bytes else 0


def _last_expired(sql: sqlite3.Connection, days: float, run_s: float, now_ms: int | None) -> int:
    """The last piece that is surely older than `days`.

    Dates count only if a time server stood behind them, then and now (`now_ms`), so that a clock that jumps
    erases nothing. The time that the station has run since is never too long, so it always counts.
    """

    def is_young(seq: int) -> bool:
        query = "SELECT run_s, synced, time_ms FROM pieces WHERE seq >= ? LIMIT 1"
        then_s, synced, time_ms = sql.execute(query, (seq,)).fetchone()
        by_date_ms = now_ms - time_ms if now_ms is not None and synced else 0
        return max((run_s - then_s) * 1000, by_date_ms) <= days * DAY_MS

    first_seq, last_seq = _seq_range(sql)
    return first_seq + bisect.bisect_left(range(first_seq, last_seq + 1), True, key=is_young) - 1
