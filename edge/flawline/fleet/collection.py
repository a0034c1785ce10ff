"""One store for the records of many stations. Its `seq` counts pieces in the order of their arrival."""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from flawline.errors import DeviceError
from flawline.fleet.reading import Picture, dirt_of, picture_number
from flawline.fleet.watched import Watched
from flawline.reporting.messages import SCHEMAS, GateMessage, Message, PieceMessage
from flawline.store import outbox
from flawline.store.records import insert_gate_outcome, insert_piece, last_run_s
from flawline.store.retention import Retention
from flawline.store.settings import StoreSettings
from flawline.store.state_folder import StateFolder
from flawline.store.store import Store
from flawline.store.totals import count_in

MAX_PICTURES = 5000
_TRIM_EVERY_S = 30
_KINDS = {schema: kind for kind, schema in SCHEMAS.items()}
_WATCHED = TypeAdapter(Watched)


class Collection:
    """Locks its folder. One thread writes; any may read."""

    def __init__(self, state: Path, settings: StoreSettings) -> None:
        with ExitStack() as stack:
            self._folder = StateFolder(state, for_many_stations=True)
            stack.callback(self._folder.release)
            self.rescue_text = self._folder.prepare()
            self.store = Store(state)
            stack.callback(self.store.close)
            self.series, self._last_seq = self._folder.take_up_numbering(self.store.database)
            with self.store.database.reading() as sql:
                self._started_s = time.monotonic() - last_run_s(sql)
            self.close = stack.pop_all().close
        self._retention = Retention(self.store.database, self.store.archive, settings, lambda sql, loss: None)
        self._trimmed_s = -float("inf")

    def add(self, heard: Iterable[tuple[str, Message | Picture]], stations: Mapping[str, Watched | None]) -> None:
        """One transaction, which drops repeats. `heard` is by station; None in `stations` is one that retired."""
        seq, run_s = self._last_seq, time.monotonic() - self._started_s
        heard = list(heard)
        with self.store.database.writing(durable=any(isinstance(item, Message) for _, item in heard)) as sql:
            for station, item in heard:
                if isinstance(item, Picture):
                    _insert_picture(sql, station, item)
                elif not isinstance(item, PieceMessage):
                    _insert_event(sql, item)
                elif not sql.execute("SELECT 1 FROM pieces WHERE id = ?", (item.id,)).fetchone():
                    insert_piece(sql, seq := seq + 1, item, dirt_of(item), run_s, None)
            if seq > self._last_seq:
                count_in(sql, self._last_seq + 1, seq)
                self._folder.note(self.series, seq)
            for name, watched in stations.items():
                sql.execute("DELETE FROM watched_stations WHERE name = ?", (name,))
                if watched:
                    sql.execute("INSERT INTO watched_stations VALUES (?, ?)", (name, _WATCHED.dump_json(watched)))
        self._last_seq = seq

    def stations(self) -> dict[str, Watched]:
        found = {}
        with self.store.database.reading() as sql:
            for name, known in sql.execute("SELECT name, known FROM watched_stations"):
                with suppress(ValidationError):
                    found[name] = _WATCHED.validate_json(known)
        return found

    def picture(self, record: PieceMessage, index: int) -> bytes:
        """Of a defect. Empty if it never came, or has made way for newer ones."""
        number = picture_number(record, index) if index < len(record.defects) else None
        with self.store.database.reading() as sql:
            query = "SELECT jpeg FROM received_pictures WHERE (piece_id, station, part) = (?, ?, ?)"
            return next(iter(sql.execute(query, (record.id, record.station, number)).fetchone() or ()), b"")

    def picture_numbers(self, station: str, piece_id: str) -> set[int]:
        with self.store.database.reading() as sql:
            query = "SELECT part FROM received_pictures WHERE (piece_id, station) = (?, ?)"
            return {part for (part,) in sql.execute(query, (piece_id, station))}

    def maintain(self) -> None:
        """Rescues the database if it is damaged, and keeps it within its limits."""
        database = self.store.database
        if database.damaged:
            with database.closed():
                try:
                    self.rescue_text = self._folder.rescue()
                except OSError as error:
                    raise DeviceError(
                        f"{database.path}: is damaged, and cannot be rescued ({error.strerror})."
                    ) from error
                database.damaged = False
        if time.monotonic() - self._trimmed_s > _TRIM_EVERY_S:
            # Stations' dates are not in the order of arrival, so age is only the time that this has run.
            has_more = self._retention.trim_records(time.monotonic() - self._started_s, None)
            self._trimmed_s = -float("inf") if has_more else time.monotonic()


def _insert_event(sql: sqlite3.Connection, message: Message) -> None:
    if not sql.execute("SELECT 1 FROM events WHERE id = ?", (message.id,)).fetchone():
        outbox.insert_event(sql, _KINDS[type(message)], message, send=False)
        if isinstance(message, GateMessage):
            insert_gate_outcome(sql, message.piece_id, message.outcome, message.lateness_ms)


def _insert_picture(sql: sqlite3.Connection, station: str, picture: Picture) -> None:
    row = picture.piece_id, station, picture.index, picture.jpeg
    newest = sql.execute("INSERT OR REPLACE INTO received_pictures VALUES (?, ?, ?, ?)", row).lastrowid or 0
    sql.execute("DELETE FROM received_pictures WHERE rowid <= ?", (newest - MAX_PICTURES,))
