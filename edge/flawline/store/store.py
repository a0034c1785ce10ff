"""Answers questions about what is stored. Any thread or process may ask while the station writes."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

from flawline.errors import DeviceError, InputError
from flawline.grading.dirt import DirtCount
from flawline.inspection.piece import Piece
from flawline.reporting.messages import PieceMessage
from flawline.store.annotations import Annotation, Annotations
from flawline.store.database import FILE_NAME, Database
from flawline.store.image_archive import ImageArchive, Place, with_entry
from flawline.store.periods import periods
from flawline.store.records import find_record, piece_of, read_record, unzip
from flawline.store.saw import SawQueue
from flawline.store.totals import (
    DAY_MS,
    HOUR_MS,
    MINUTE_MS,
    ORIGIN,
    ClassTotal,
    Filter,
    Totals,
    add_up,
    from_ms,
    seq_runs,
    sums_by,
)

MAX_PAGE = 1000
EVERYTHING = Filter()
_NEWEST = 2**62


@dataclass(frozen=True)
class PieceRow:
    seq: int
    id: str
    verdict: str
    grade: str | None
    reason: str | None
    lot: str | None
    supplier: str | None
    product: str
    length_mm: float
    width_mm: float
    defect_count: int
    cut_yield: float | None
    gate: str | None
    station: str
    station_seq: int  # differs from `seq` in a store that holds many stations
    is_marked: bool
    time: datetime
    has_pictures: bool


@dataclass(frozen=True)
class StoredPiece:
    record: PieceMessage
    piece: Piece
    gate: str | None
    annotations: list[Annotation]


@dataclass(frozen=True)
class Timeline:
    step: str
    bars: list[tuple[datetime, Totals]]


@dataclass(frozen=True)
class Choices:
    lots: list[str]
    suppliers: list[str]
    grades: list[str]
    labels: list[str]
    products: list[str]
    stations: list[str]


class Store:
    def __init__(self, state: Path) -> None:
        if not (state / FILE_NAME).is_file():
            raise InputError(f"{state}: holds no {FILE_NAME}. Name the station's state folder.")
        self.database = Database(state / FILE_NAME)
        self.database.prepare()
        self.archive = ImageArchive(state)
        self.annotations = Annotations(self.database, self.archive)
        self.saw = SawQueue(self.database)
        self.on_damaged: Callable[[int], None] = lambda seq: None

    def close(self) -> None:
        self.database.close()

    def last_seq(self) -> int:
        with self.database.reading() as sql:
            return sql.execute("SELECT ifnull(max(seq), 0) FROM pieces").fetchone()[0]

    def pieces(self, chosen: Filter = EVERYTHING, before: int | None = None, limit: int = 50) -> list[PieceRow]:
        """Newest first. For the next page, give the last row's `seq` as `before`."""
        columns = """seq, id, verdict, nullif(grade, ''), reason,
            (SELECT nullif(lot, '') FROM lots WHERE id = lot_id),
            (SELECT nullif(supplier, '') FROM lots WHERE id = lot_id),
            product, length_mm, width_mm, defects, round(cut_mm / length_mm, 4),
            (SELECT outcome FROM gates WHERE piece_id = id),
            (SELECT station FROM lots WHERE id = lot_id), ifnull(station_seq, seq),
            id IN (SELECT piece_id FROM marked_pieces), time_ms, pack"""
        limit = max(min(limit, MAX_PAGE), 0)
        before = _NEWEST if before is None else max(min(before, _NEWEST), 0)
        rows: list[Any] = []
        with self.database.reading() as sql:
            for run in _runs_newest_first(sql, chosen, before, 2 * limit):
                rows += _chosen_pieces(sql, columns, chosen, run, "DESC", limit - len(rows))
                if len(rows) >= limit:
                    break
        present = {pack: self.archive.exists(pack) for pack in {row[-1] for row in rows}}
        return [PieceRow(*row[:-2], from_ms(row[-2]), present[row[-1]]) for row in rows]  # type: ignore[call-arg]

    def records(self, chosen: Filter = EVERYTHING) -> Iterator[dict[str, Any]]:
        """Oldest first, as their JSON with the gate's outcome. It holds the database only a page at a time.

        A record that cannot be read is left out, and `on_damaged` is given its `seq`.
        """
        columns = """seq, (SELECT CAST(zipped AS BLOB) FROM records WHERE seq = pieces.seq),
            (SELECT outcome FROM gates WHERE piece_id = id)"""
        with self.database.reading() as sql:
            runs = seq_runs(sql, chosen, HOUR_MS, *chosen.span_ms)
        for first, last in reversed(runs):
            while first <= last:
                with self.database.reading() as sql:
                    rows = _chosen_pieces(sql, columns, chosen, (first, last), "ASC", 200)
                for seq, zipped, gate in rows:
                    try:
                        record = json.loads(unzip(zipped))
                    except DeviceError:
                        self.on_damaged(seq)
                    else:
                        yield record | {"gate": gate}
                first = (rows[-1][0] if rows else last) + 1

    def record(self, piece_id: str) -> PieceMessage | None:
        with self.database.reading() as sql:
            found = find_record(sql, piece_id)
        return read_record(found[1]) if found else None

    def piece(self, piece_id: str) -> StoredPiece | None:
        with self.database.reading() as sql:
            gate = sql.execute("SELECT max(outcome) FROM gates WHERE piece_id = ?", (piece_id,)).fetchone()[0]
            marked = sql.execute("SELECT seq, zipped FROM marked_pieces WHERE piece_id = ?", (piece_id,)).fetchone()
            found = marked or find_record(sql, piece_id)
        if not found:
            return None
        seq, zipped, *place = found
        if marked:
            entry = self.annotations.entry_path(seq).read_bytes() if self.annotations.entry_path(seq).exists() else b""
        else:
            entry = b"" if place[0] is None else self.archive.read(Place(*place))
        record, annotations = read_record(zipped), self.annotations.of_piece(piece_id) if marked else []
        return StoredPiece(record, with_entry(piece_of(record), entry), gate, annotations)

    def totals(self, chosen: Filter = EVERYTHING) -> Totals:
        """With a class in the filter, `defects` counts that class alone."""
        with self.database.reading() as sql:
            return add_up(sums_by(sql, chosen, "verdict, grade"))

    def pareto(self, chosen: Filter = EVERYTHING) -> list[ClassTotal]:
        """Most frequent first."""
        sums: dict[str, tuple[int, int, float]] = defaultdict(lambda: (0, 0, 0.0))
        with self.database.reading() as sql:
            for label, _, pieces, defects, area_mm2, *_ in sums_by(sql, chosen, "label", "class_totals"):
                earlier = sums[label]
                sums[label] = earlier[0] + pieces, earlier[1] + defects, earlier[2] + area_mm2
        return sorted((ClassTotal(label, *sums[label]) for label in sorted(sums)), key=lambda total: -total.defects)

    def yield_by(
        self, name: Literal["lot", "supplier", "product", "station"], chosen: Filter = EVERYTHING
    ) -> dict[str, Totals]:
        """The one seen last comes first. Pieces that had none are under the empty name."""
        return self.yields([name], chosen)[name]

    def yields(
        self, names: Sequence[str], chosen: Filter = EVERYTHING, most: int | None = None
    ) -> dict[str, dict[str, Totals]]:
        """`yield_by` for several of `ORIGIN` at the cost of one, and only for the `most` that were seen last."""
        with self.database.reading() as sql:
            rows = sorted(sums_by(sql, chosen, "lot_id, verdict, grade"), key=itemgetter(3), reverse=True)
            lots = {lot_id: origin for lot_id, *origin in sql.execute(f"SELECT id, {', '.join(ORIGIN)} FROM lots")}
        by_lot = defaultdict(list)
        for row in rows:
            by_lot[row[0]].append(row)
        found = {}
        for name in names:
            groups: dict[str, list[tuple]] = defaultdict(list)
            for lot_id, its_rows in by_lot.items():
                groups[lots[lot_id][ORIGIN.index(name)] if lot_id in lots else ""] += its_rows
            found[name] = {key: add_up(group) for key, group in islice(groups.items(), most)}
        return found

    def timeline(self, chosen: Filter = EVERYTHING, zone: tzinfo | None = None) -> Timeline:
        """Totals by the hours, days or longer periods of a time zone, by default this computer's."""
        with self.database.reading() as sql:
            low_ms, high_ms = chosen.span_ms
            for span_ms in (DAY_MS, MINUTE_MS):
                if (narrowed := _occupied(sql, chosen, span_ms, low_ms, high_ms)) is None:
                    return Timeline("hour", [])
                low_ms, high_ms = narrowed
            since, until = from_ms(low_ms), from_ms(high_ms)
            step, spans = periods(since, until, zone)
            bars = []
            for start, end in spans:
                within = replace(chosen, since=max(start, since), until=min(end, until))
                bars.append((start, add_up(sums_by(sql, within, "verdict, grade"))))
        return Timeline(step, [(start, totals) for start, totals in bars if totals.pieces])

    def dirt_by_lot(self, chosen: Filter = EVERYTHING) -> dict[str, DirtCount]:
        """For each lot that the filter touches, the count over all of that lot's inspected pieces."""
        counts: dict[str, DirtCount] = {}
        with self.database.reading() as sql:
            lots = sql.execute("SELECT id, dirt, lot, supplier, station FROM lots ORDER BY id DESC").fetchall()
            ids = {row[0] for row in sums_by(sql, chosen, "lot_id")} if any(row[1] for row in lots) else set()
        touched = {row[2:] for row in lots if row[0] in ids}
        for _, dirt, lot, *others in lots:
            if dirt and (lot, *others) in touched:
                counts[lot] = counts.get(lot, DirtCount({})) + DirtCount(**json.loads(dirt))
        return counts

    def choices(self) -> Choices:
        queries = (
            "SELECT lot FROM lots GROUP BY lot ORDER BY max(id) DESC",
            "SELECT DISTINCT supplier FROM lots ORDER BY 1",
            f"SELECT DISTINCT grade FROM totals WHERE span_ms = -{DAY_MS} ORDER BY 1",
            f"SELECT DISTINCT label FROM class_totals WHERE span_ms = -{DAY_MS} ORDER BY 1",
            "SELECT DISTINCT product FROM lots ORDER BY 1",
            "SELECT DISTINCT station FROM lots ORDER BY 1",
        )
        with self.database.reading() as sql:
            return Choices(*([name for (name,) in sql.execute(query) if name] for query in queries))

    def events(self, kind: str, chosen: Filter = EVERYTHING, limit: int | None = 100) -> list[dict[str, Any]]:
        """Alarms, gaps, gate faults or identifications, newest first.

        Of the filter, the time, lot, supplier, product and station count.
        """
        low_ms, high_ms = chosen.span_ms
        with self.database.reading() as sql:
            rows = sql.execute(
                f"""SELECT payload FROM events WHERE kind = :kind AND time_ms >= :low AND time_ms < :high
                AND {chosen.origin} ORDER BY n DESC LIMIT :limit""",
                {
                    **chosen.values,
                    "kind": kind,
                    "low": low_ms,
                    "high": high_ms,
                    "limit": -1 if limit is None else limit,
                },
            ).fetchall()
        return [json.loads(payload) for (payload,) in rows]


def _runs_newest_first(sql: sqlite3.Connection, chosen: Filter, before: int, window: int) -> Iterator[tuple[int, int]]:
    """The newest pieces mostly fill a page. That spares a screen which polls the search through every stored hour."""
    before = before if chosen.last_seq is None else min(before, chosen.last_seq + 1)
    (last,) = sql.execute("SELECT ifnull(max(seq), 0) FROM pieces WHERE seq < ?", (before,)).fetchone()
    yield last - window + 1, last
    yield from seq_runs(sql, chosen, HOUR_MS, *chosen.span_ms, last - window + 1)


def _chosen_pieces(
    sql: sqlite3.Connection, columns: str, chosen: Filter, run: tuple[int, int], order: str, limit: int
) -> list[Any]:
    has_class = "1" if chosen.label is None else "EXISTS (SELECT 1 FROM json_each(classes) WHERE key = :label)"
    low_ms, high_ms = chosen.span_ms
    return sql.execute(
        f"""SELECT {columns} FROM pieces WHERE seq BETWEEN :first AND :last AND time_ms >= :low AND time_ms < :high
        AND {replace(chosen, label=None).condition} AND {has_class} ORDER BY seq {order} LIMIT :limit""",
        {**chosen.values, "first": run[0], "last": run[1], "low": low_ms, "high": high_ms, "limit": limit},
    ).fetchall()


def _occupied(
    sql: sqlite3.Connection, chosen: Filter, span_ms: int, low_ms: int, high_ms: int
) -> tuple[int, int] | None:
    """A time, narrowed to the first and last bucket that holds a chosen piece."""
    query = f"""SELECT start_ms FROM {chosen.table} WHERE span_ms = :span AND start_ms > :low - :span
        AND start_ms < :high AND {chosen.condition} ORDER BY start_ms"""
    values = {**chosen.values, "span": span_ms, "low": low_ms, "high": high_ms}
    first, last = (sql.execute(f"{query} {order} LIMIT 1", values).fetchone() for order in ("ASC", "DESC"))
    return first and (max(low_ms, first[0]), min(high_ms, last[0] + span_ms))
