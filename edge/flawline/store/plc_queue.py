"""The pieces that the PLC has not acknowledged. A piece's row is committed with its record."""

import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True)
class Waiting:
    seq: int
    time_ms: int
    registers: bytes


@dataclass(frozen=True)
class Taken:
    """No piece up to this one waits any longer."""

    seq: int


def add_waiting(sql: sqlite3.Connection, piece: Waiting) -> None:
    sql.execute("INSERT OR REPLACE INTO plc_queue VALUES (?, ?, ?)", (piece.seq, piece.time_ms, piece.registers))


def remove_taken(sql: sqlite3.Connection, taken: Taken) -> None:
    sql.execute("DELETE FROM plc_queue WHERE seq <= ?", (taken.seq,))


def count_waiting(sql: sqlite3.Connection, after_seq: int) -> int:
    return sql.execute("SELECT count(*) FROM plc_queue WHERE seq > ?", (after_seq,)).fetchone()[0]


def next_waiting(sql: sqlite3.Connection, after_seq: int, skipped: int = 0) -> Waiting | None:
    query = "SELECT * FROM plc_queue WHERE seq > ? ORDER BY seq LIMIT 1 OFFSET ?"
    row = sql.execute(query, (after_seq, skipped)).fetchone()
    return Waiting(*row) if row else None
