"""The boards that wait for the saw, and what became of the others. A board's row is committed with its record."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from flawline.errors import InputError
from flawline.reporting.messages import PieceMessage
from flawline.store.database import Database

MAX_WAITING = 1000

Outcome = Literal["waiting", "done", "skipped", "diverted", "unconfirmed"]
"""`unconfirmed` is for a board that fell off the full queue, as all do where nobody uses the saw screen."""

_COLUMNS = """seq, id, verdict, nullif(grade, ''), product, length_mm, width_mm,
    (SELECT outcome FROM gates WHERE piece_id = id), order_id, outcome, parts, spoiled"""


@dataclass(frozen=True)
class Board:
    seq: int
    id: str
    verdict: str
    grade: str | None
    product: str
    length_mm: float
    width_mm: float
    gate: str | None
    order_id: str | None  # None: its parts count against no order
    outcome: Outcome
    parts: list[str]  # from the leading end
    spoiled: list[int]  # places in `parts`

    @property
    def part_outcomes(self) -> list[str]:
        return ["spoiled" if index in self.spoiled else self.outcome for index in range(len(self.parts))]


@dataclass(frozen=True)
class Queue:
    waiting_count: int
    first: list[Board]
    newest: Board | None
    last_settled: Board | None


def add_board(sql: sqlite3.Connection, record: PieceMessage, order_id: str | None, outcome: Outcome) -> None:
    row = record.seq, order_id, outcome, json.dumps([cut.part for cut in record.cuts])
    sql.execute("INSERT OR REPLACE INTO saw (seq, order_id, outcome, parts) VALUES (?, ?, ?, ?)", row)
    sql.execute(
        """UPDATE saw SET outcome = 'unconfirmed' WHERE outcome = 'waiting'
        AND seq <= (SELECT seq FROM saw WHERE outcome = 'waiting' ORDER BY seq DESC LIMIT 1 OFFSET ?)""",
        (MAX_WAITING,),
    )


class SawQueue:
    """Each change returns the boards that it touched, as they were and as they are."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def queue(self, most: int) -> Queue:
        with self._database.reading() as sql:
            (count,) = sql.execute("SELECT count(*) FROM saw WHERE outcome = 'waiting'").fetchone()
            first = _boards(sql, "outcome = 'waiting' ORDER BY seq LIMIT ?", most)
            last = _boards(sql, "press = (SELECT max(press) FROM saw WHERE press NOT NULL) ORDER BY seq DESC LIMIT 1")
            newest = _boards(sql, "outcome = 'waiting' ORDER BY seq DESC LIMIT 1")
        return Queue(count, first, next(iter(newest), None), next(iter(last), None))

    def boards(self, piece_ids: Iterable[str]) -> dict[str, Board]:
        with self._database.reading() as sql:
            found = _boards(sql, "id IN (SELECT value FROM json_each(?))", json.dumps(list(piece_ids)))
        return {board.id: board for board in found}

    def settle(
        self, piece_id: str, outcome: Outcome, spoiled: Collection[int] = (), with_earlier: bool = False
    ) -> list[tuple[Board, Board]]:
        with self._database.writing() as sql:
            found = _boards(sql, "id = ? AND outcome = 'waiting'", piece_id)
            if not found:
                raise InputError("That board no longer waits. Another screen may have dealt with it.")
            board = found[0]
            if not set(spoiled) <= set(range(len(board.parts))):
                raise InputError(f"Board {board.seq} has {len(board.parts)} parts.")
            earlier = _boards(sql, "outcome = 'waiting' AND seq < ?", board.seq) if with_earlier else []
            changes = [(each, replace(each, outcome=outcome)) for each in earlier]
            changes.append((board, replace(board, outcome=outcome, spoiled=sorted(set(spoiled)))))
            (press,) = sql.execute("SELECT ifnull(max(press), 0) + 1 FROM saw WHERE press NOT NULL").fetchone()
            _update(sql, changes, press)
        return changes

    def undo(self, piece_id: str) -> list[tuple[Board, Board]]:
        """Puts a board back in the queue, with all that the same press settled."""
        with self._database.writing() as sql:
            settled = _boards(sql, "press = (SELECT press FROM saw JOIN pieces USING (seq) WHERE id = ?)", piece_id)
            changes = [(board, replace(board, outcome="waiting", spoiled=[])) for board in settled]
            _update(sql, changes, None)
        return changes


def _boards(sql: sqlite3.Connection, condition: str, *values: object) -> list[Board]:
    rows = sql.execute(f"SELECT {_COLUMNS} FROM saw JOIN pieces USING (seq) WHERE {condition}", values)
    return [Board(*row[:-2], *map(json.loads, row[-2:])) for row in rows]


def _update(sql: sqlite3.Connection, changes: list[tuple[Board, Board]], press: int | None) -> None:
    rows = [(board.outcome, json.dumps(board.spoiled), press, board.seq) for _, board in changes]
    sql.executemany("UPDATE saw SET outcome = ?, spoiled = ?, press = ? WHERE seq = ?", rows)
