"""What the broker has not yet acknowledged. A row points at its record, and is written in the same transaction."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from flawline.reporting.messages import Message
from flawline.store.totals import ORIGIN, origin_of, to_ms

RECORD_KINDS = ("alarm", "gap", "gate", "identification", "piece")
KINDS = (*RECORD_KINDS, "image")  # in the order of sending


class Key(NamedTuple):
    kind: str  # also the topic
    ref: int  # a piece's sequence number, or an event's
    part: int = 0  # which defect an image shows


def enqueue(sql: sqlite3.Connection, keys: Iterable[Key]) -> None:
    sql.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?)", keys)


def remove(sql: sqlite3.Connection, keys: Iterable[Key]) -> None:
    sql.executemany("DELETE FROM outbox WHERE kind = ? AND ref = ? AND part = ?", keys)


def insert_event(sql: sqlite3.Connection, kind: str, message: Message, send: bool) -> None:
    added = sql.execute(
        f"""INSERT INTO events (kind, time_ms, after_seq, payload, id, {", ".join(ORIGIN)})
        VALUES (?, ?, ifnull((SELECT max(seq) FROM pieces), 0), ?, ?, ?, ?, ?, ?)""",
        (kind, to_ms(message.time), message.payload(), message.id, *origin_of(message)),
    )
    if send:
        enqueue(sql, [Key(kind, added.lastrowid or 0)])


def waiting(sql: sqlite3.Connection, after: Key, limit: int) -> list[tuple[Key, bytes | None]]:
    """The next rows of one kind, each with what it points at."""
    source = {"piece": "zipped FROM records WHERE seq", "image": "id FROM pieces WHERE seq"}
    rows = sql.execute(
        f"""SELECT ref, part, (SELECT {source.get(after.kind, "payload FROM events WHERE n")} = ref) FROM outbox
        WHERE kind = ? AND (ref, part) > (?, ?) ORDER BY ref, part LIMIT ?""",
        (*after, limit),
    )
    return [(Key(after.kind, ref, part), content) for ref, part, content in rows.fetchall()]


def backlog(sql: sqlite3.Connection, kinds: Iterable[str] = RECORD_KINDS) -> int:
    return sum(sql.execute("SELECT count(*) FROM outbox WHERE kind = ?", (kind,)).fetchone()[0] for kind in kinds)
