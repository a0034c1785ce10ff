"""Saved specimens as they stand now. Nothing stored is ever changed: a correction is one more message."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from flawline.errors import InputError
from flawline.reporting.messages import Identification, IdentificationMessage
from flawline.reporting.stamps import Stamper
from flawline.species.answers import Outcome
from flawline.store import outbox
from flawline.store.database import Database

KIND = "identification"
CORRECTABLE = ("specimen", "lot", "operator", "note", "declared")
_SEARCHED = ("specimen", "species", "declared", "operator", "note", "id", "amends")
_NOT_AMENDED: dict[str, Any] = dict.fromkeys(("amends", "amended_by", "amendment_reason")) | {
    "revision": 0,
    "voided": False,
}
_SHORTEST_ID = 6


@dataclass(frozen=True)
class Amendment:
    time: str
    by: str | None
    reason: str | None
    changes: list[str]


@dataclass(frozen=True)
class Record:
    versions: list[dict[str, Any]]  # its messages, the first one first

    @property
    def id(self) -> str:
        return self.versions[0]["id"]

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.versions[0]["time"].replace("Z", "+00:00"))

    @property
    def fields(self) -> dict[str, Any]:
        """The latest message, under the id and time of the first."""
        first = {name: self.versions[0][name] for name in ("id", "time", "station", "clock_synced")}
        return _NOT_AMENDED | self.versions[-1] | first | {"outcome": self.outcome, "folder": self.folder}

    @property
    def outcome(self) -> Outcome:
        latest = self.versions[-1]
        if latest.get("voided"):
            return "voided"
        return latest["declaration"] or ("named" if latest["species"] else "unknown")

    @property
    def folder(self) -> str | None:
        """Its name in `specimens/`."""
        name = next((PurePosixPath(photo).parent.name for photo in self.versions[0]["photos"]), "")
        return name if name.isalnum() else None

    @property
    def amendments(self) -> list[Amendment]:
        return [
            Amendment(after["time"], after["amended_by"], after["amendment_reason"], _changes(before, after))
            for before, after in pairwise(self.versions)
        ]


@dataclass(frozen=True)
class Search:
    lot: str | None = None
    name: str | None = None  # part of the specimen's name, or of its species, operator, note or id
    since: datetime | None = None
    until: datetime | None = None  # not included
    outcome: Outcome | None = None
    station: str | None = None

    def finds(self, record: Record) -> bool:
        latest = record.versions[-1]
        return (
            self.outcome in (None, record.outcome)
            and self.station in (None, record.versions[0]["station"])
            and (self.lot is None or lot_key(self.lot) == lot_key(latest["lot"]))
            and (self.since is None or self.since <= record.time)
            and (self.until is None or record.time < self.until)
            and (not self.name or _plain(self.name) in _plain("\n".join(filter(None, map(latest.get, _SEARCHED)))))
        )


def lot_key(lot: str | None) -> str:
    """A phone's keyboard adds capitals and spaces, and a load's report must not miss a log for that."""
    return (lot or "").strip().casefold()


def lots_of(records: Iterable[Record]) -> list[str]:
    lots = (record.versions[-1]["lot"] for record in records)
    return list({lot_key(lot): lot for lot in lots if lot}.values())


def all_records(database: Database) -> list[Record]:
    """Newest first."""
    with database.reading() as sql:
        return _records(sql)[::-1]


def find_record(database: Database, record_id: str) -> Record | None:
    with database.reading() as sql:
        return _find(sql, record_id)


def add_record(database: Database, stamper: Stamper, found: Identification, record_id: str) -> Record:
    """Returns once it is on the disk. An id that is there already is not stored again."""
    with database.writing() as sql:
        if record := _find(sql, record_id):
            return record
        message = IdentificationMessage(id=record_id, **dict(found), **stamper.stamp())
        outbox.insert_event(sql, KIND, message, send=True)
    return Record([json.loads(message.payload())])


def amend_record(
    database: Database,
    stamper: Stamper,
    record_id: str,
    changes: Callable[[Record], dict[str, Any]],
    by: str | None,
    reason: str,
) -> Record:
    """`changes` gives fields of the message. If they change nothing, as on a second try, nothing is stored."""
    with database.writing() as sql:
        if (record := _find(sql, record_id)) is None:
            raise InputError(
                f"No one saved specimen has the id {record_id}. Give {_SHORTEST_ID} or more of its letters."
            )
        latest = _NOT_AMENDED | record.versions[-1]
        fields = latest | changes(record)
        if not _changes(latest, fields):
            return record
        del fields["id"]
        trace = {"amends": record.id, "revision": latest["revision"] + 1, "amended_by": by, "amendment_reason": reason}
        message = IdentificationMessage.model_validate(fields | trace | stamper.stamp())
        outbox.insert_event(sql, KIND, message, send=True)
    return Record([*record.versions, json.loads(message.payload())])


def _plain(text: str) -> str:
    return text.strip().casefold().replace("_", " ").replace("-", " ")


def _find(sql: sqlite3.Connection, record_id: str) -> Record | None:
    """By its id, or by a start that only its id has."""
    if len(record_id) < _SHORTEST_ID or not record_id.isalnum():
        return None
    found = [record for record in _records(sql, record_id) if record.id.startswith(record_id)]
    return found[0] if len(found) == 1 else None


def _records(sql: sqlite3.Connection, holding: str = "") -> list[Record]:
    query = "SELECT payload FROM events WHERE kind = ? AND instr(CAST(payload AS TEXT), ?) ORDER BY n"
    versions: dict[str, list[dict[str, Any]]] = {}
    for (payload,) in sql.execute(query, (KIND, holding)):
        message = json.loads(payload)
        versions.setdefault(message.get("amends") or message["id"], []).append(message)
    return [Record(sorted(messages, key=lambda each: each.get("revision", 0))) for messages in versions.values()]


def _changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    changes = [
        f"{name}: {before[name] or '(none)'} → {after[name] or '(none)'}"
        for name in (*CORRECTABLE, "declaration")
        if before[name] != after[name]
    ]
    if after["voided"] != before.get("voided", False):
        changes.append("voided" if after["voided"] else "no longer void")
    return changes
