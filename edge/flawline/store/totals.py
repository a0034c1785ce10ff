"""Running totals by minute, hour, day and month, so that no question has to read every piece.

A span of time is covered by whole months of 30 days, then whole days, hours and minutes; only its ragged ends are
counted from the pieces themselves. Each row also knows its first and last piece, which serves as the index.
Hours and days are also kept for all lots and stations together, under a negative `span_ms`.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from typing import Any

MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
MONTH_MS = 30 * DAY_MS
_SPANS_MS = (MONTH_MS, DAY_MS, HOUR_MS, MINUTE_MS)
_POOLED_SPANS_MS = (DAY_MS, HOUR_MS)
_ALL_SPANS_MS = (*_SPANS_MS, *(-span for span in _POOLED_SPANS_MS))
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_NEVER_MS = 3_000_000 * DAY_MS
_COUNTED_AT_ONCE = 10_000  # SQLite sorts them in memory

ORIGIN = ("lot", "supplier", "product", "station")
GROUPS = ("station", "product", "supplier", "lot")  # the same, in the order in which yields are shown
_SUMS = ("pieces", "defects", "defect_mm2", "length_mm", "inspected_m2", "cut_mm", "offered_mm", "value")
_PER_PIECE = """SELECT time_ms, lot_id, verdict, grade, seq AS first_seq, seq AS last_seq, 1 AS pieces,
    length_mm, inspected_m2, ifnull(cut_mm, 0) AS cut_mm, length_mm * (cut_mm NOT NULL) AS offered_mm,
    pieces.value AS value,"""
_SOURCES = {
    "totals": f"{_PER_PIECE} '' AS label, defects, 0 AS defect_mm2 FROM pieces",
    "class_totals": f"""{_PER_PIECE} class.key AS label, json_extract(class.value, '$[0]') AS defects,
        json_extract(class.value, '$[1]') AS defect_mm2 FROM pieces, json_each(classes) AS class""",
}


@dataclass(frozen=True)
class Filter:
    since: datetime | None = None
    until: datetime | None = None  # not included
    lot: str | None = None
    supplier: str | None = None
    grade: str | None = None
    label: str | None = None  # pieces with a defect of this class
    verdict: str | None = None
    product: str | None = None
    station: str | None = None
    last_seq: int | None = None  # leaves out pieces stored later, so that several questions get one answer

    @property
    def span_ms(self) -> tuple[int, int]:
        return to_ms(self.since) if self.since else 0, to_ms(self.until) if self.until else _NEVER_MS

    @property
    def table(self) -> str:
        return "totals" if self.label is None else "class_totals"

    @property
    def condition(self) -> str:
        """All but the time, in SQL with the named parameters of `values`."""
        of_piece = self._equal(("grade", "verdict", "label"))
        if self.origin == "1":
            return of_piece
        return f"{of_piece} AND lot_id IN (SELECT id FROM lots WHERE {self.origin})"

    @property
    def origin(self) -> str:
        """The part of the filter that a row of `lots` or `events` can meet, in SQL."""
        return self._equal(ORIGIN)

    @property
    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*ORIGIN, "grade", "label", "verdict")}

    def stored_span(self, span_ms: int) -> int:
        """The `span_ms` of the fewest rows that can answer for it, unless the answer must tell lots apart."""
        return -span_ms if span_ms in _POOLED_SPANS_MS and self.origin == "1" else span_ms

    def _equal(self, names: Sequence[str]) -> str:
        return " AND ".join(f"{name} = :{name}" for name in names if getattr(self, name) is not None) or "1"


@dataclass(frozen=True)
class Totals:
    passed: int = 0
    rejected: int = 0
    uninspected: int = 0
    defects: int = 0
    length_m: float = 0
    inspected_m2: float = 0
    value: float = 0
    cut_yield: float | None = None  # over the pieces that had a cut list
    grades: dict[str, int] = field(default_factory=dict)
    pieces: int = 0

    @property
    def pass_share(self) -> float | None:
        return self.passed / self.pieces if self.pieces else None


@dataclass(frozen=True)
class ClassTotal:
    label: str
    pieces: int
    defects: int
    area_mm2: float


def origin_of(message: object) -> tuple[str, ...]:
    """Its values of `ORIGIN`; empty where it has none."""
    return tuple(getattr(message, name, None) or "" for name in ORIGIN)


def to_ms(time: datetime) -> int:
    return (time.astimezone(timezone.utc) - _EPOCH) // timedelta(milliseconds=1)


def from_ms(time_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=time_ms)


def count_in(sql: sqlite3.Connection, first_seq: int, last_seq: int, sign: int = 1) -> None:
    """Adds a run of stored pieces to the totals, or with a sign of -1 takes them out."""
    for table, source in _SOURCES.items():
        sql.execute(
            f"""INSERT INTO {table} (span_ms, start_ms, lot_id, verdict, grade, label, first_seq, last_seq,
                {", ".join(_SUMS)})
            SELECT column1, time_ms / column1 * column1, lot_id * (column1 > 0), verdict, grade, label,
                min(first_seq), max(last_seq), {", ".join(f"sum({name}) * :sign" for name in _SUMS)}
            FROM ({source} WHERE seq BETWEEN :first AND :last)
                CROSS JOIN (VALUES {", ".join(f"({span})" for span in _ALL_SPANS_MS)})
            WHERE 1 GROUP BY 1, 2, 3, 4, 5, 6
            ON CONFLICT DO UPDATE SET last_seq = max(last_seq, excluded.last_seq),
                {", ".join(f"{name} = {name} + excluded.{name}" for name in _SUMS)}""",
            {"first": first_seq, "last": last_seq, "sign": sign},
        )


def count_all(sql: sqlite3.Connection) -> None:
    """Makes the totals anew from the stored pieces."""
    for table in _SOURCES:
        sql.execute(f"DELETE FROM {table}")
    next_seq = "SELECT min(seq) FROM pieces WHERE seq > ?"
    last_seq = -1
    while (first_seq := sql.execute(next_seq, (last_seq,)).fetchone()[0]) is not None:
        last_seq = first_seq + _COUNTED_AT_ONCE
        count_in(sql, first_seq, last_seq)


def count_out(sql: sqlite3.Connection, last_seq: int) -> None:
    """Takes the oldest pieces out of the totals, before they are deleted."""
    count_in(sql, 0, last_seq, -1)
    for span in _ALL_SPANS_MS:
        starts = sql.execute("SELECT DISTINCT ?1, time_ms / ?1 * ?1 FROM pieces WHERE seq <= ?2", (span, last_seq))
        buckets = starts.fetchall()
        for table in _SOURCES:
            sql.executemany(f"DELETE FROM {table} WHERE span_ms = ? AND start_ms = ? AND pieces = 0", buckets)


def sums_by(sql: sqlite3.Connection, chosen: Filter, columns: str, table: str | None = None) -> Iterator[tuple]:
    """Rows of `columns`, the last piece and the sums. One value of the columns may come in several rows."""
    table = table or chosen.table
    select = f"SELECT {columns}, max(last_seq), {', '.join(f'sum({name})' for name in _SUMS)} FROM"
    rest = f"{chosen.condition} GROUP BY {columns}"
    rows, (low_ms, high_ms) = _covering_sums(sql, chosen, table, select, rest, "lot_id" in columns), chosen.span_ms
    if chosen.last_seq is None:
        return rows
    later = f"({_SOURCES[table]} WHERE seq > :last AND time_ms >= :low AND time_ms < :high)"
    values = {**chosen.values, "last": chosen.last_seq, "low": low_ms, "high": high_ms}
    return _less(rows, sql.execute(f"{select} {later} WHERE {rest}", values).fetchall())


def _less(rows: Iterable[tuple], others: list[tuple]) -> Iterator[tuple]:
    """The sums of `rows` without those of `others`. A group with no piece left is dropped."""
    width = len(_SUMS) + 1
    groups = {row[:-width]: (0, [-each for each in row[1 - width :]]) for row in others}
    for row in rows:
        if (key := row[:-width]) not in groups:
            yield row
            continue
        (last_seq, earlier), (seq, *sums) = groups[key], row[-width:]
        groups[key] = max(last_seq, seq), [a + b for a, b in zip(earlier, sums, strict=True)]
    yield from ((*key, last_seq, *sums) for key, (last_seq, sums) in groups.items() if sums[0] > 0)


def _covering_sums(
    sql: sqlite3.Connection, chosen: Filter, table: str, select: str, rest: str, by_lot: bool
) -> Iterator[tuple]:
    is_pooled = not by_lot and chosen.origin == "1"
    for span_ms, low_ms, high_ms in _cover(*chosen.span_ms, _SPANS_MS[1:] if is_pooled else _SPANS_MS):
        span = chosen.stored_span(span_ms) if is_pooled else span_ms
        values = {**chosen.values, "span": span, "low": low_ms, "high": high_ms}
        if span_ms:
            where = "span_ms = :span AND start_ms >= :low AND start_ms < :high"
            yield from sql.execute(f"{select} {table} WHERE {where} AND {rest}", values).fetchall()
            continue
        for first, last in seq_runs(sql, replace(chosen, last_seq=None), MINUTE_MS, low_ms, high_ms):
            pieces = f"({_SOURCES[table]} WHERE seq BETWEEN :first AND :last AND time_ms >= :low AND time_ms < :high)"
            yield from sql.execute(f"{select} {pieces} WHERE {rest}", values | {"first": first, "last": last})


def seq_runs(
    sql: sqlite3.Connection, chosen: Filter, span_ms: int, low_ms: int, high_ms: int, before: int = 2**62
) -> list[tuple[int, int]]:
    """Separate runs of sequence numbers, newest first, outside which no chosen piece of that time lies."""
    before = before if chosen.last_seq is None else min(before, chosen.last_seq + 1)
    buckets = sql.execute(
        f"""SELECT min(first_seq), max(last_seq) FROM {chosen.table}
        WHERE span_ms = :span AND start_ms > :low - abs(:span) AND start_ms < :high AND first_seq < :before
            AND {chosen.condition} GROUP BY start_ms""",
        {**chosen.values, "span": chosen.stored_span(span_ms), "low": low_ms, "high": high_ms, "before": before},
    )
    runs: list[tuple[int, int]] = []
    for first, last in sorted(buckets):
        if runs and first <= runs[-1][1] + 1:  # after the clock was put back, buckets overlap
            runs[-1] = runs[-1][0], max(runs[-1][1], last)
        else:
            runs.append((first, last))
    return [(first, min(last, before - 1)) for first, last in reversed(runs)]


def add_up(rows: Iterable[tuple]) -> Totals:
    """From rows of `sums_by` that end with verdict, grade and what follows them."""
    verdicts = {"pass": 0, "reject": 0, "uninspected": 0}
    grades: dict[str, int] = {}
    alike = defaultdict(list)
    for row in rows:
        alike[row[-len(_SUMS) - 3 : -len(_SUMS) - 1]].append(row)
    sums = [0] * len(_SUMS)
    for (verdict, grade), its_rows in alike.items():
        more = [sum(column) for column in list(zip(*its_rows, strict=True))[-len(_SUMS) :]]
        verdicts[verdict] += more[0]
        if grade:
            grades[grade] = grades.get(grade, 0) + more[0]
        if verdict == "uninspected":
            more[_SUMS.index("inspected_m2")] = 0  # it passed the camera, but nothing vouches for it
        sums = [a + b for a, b in zip(sums, more, strict=True)]
    pieces, defects, _, length_mm, inspected_m2, cut_mm, offered_mm, value = sums
    passed, rejected, uninspected = verdicts.values()
    cut_yield = cut_mm / offered_mm if offered_mm > 0.001 else None
    by_grade = dict(sorted(grades.items()))
    return Totals(
        passed, rejected, uninspected, defects, length_mm / 1000, inspected_m2, value, cut_yield, by_grade, pieces
    )


def _cover(low_ms: int, high_ms: int, spans_ms: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Intervals that together make up a time, each with the longest span that fits it, or 0 for none."""
    if low_ms >= high_ms:
        return
    if not spans_ms:
        yield 0, low_ms, high_ms
        return
    span, *shorter = spans_ms
    first, last = -(-low_ms // span) * span, high_ms // span * span
    if first >= last:
        yield from _cover(low_ms, high_ms, shorter)
        return
    yield from _cover(low_ms, first, shorter)
    yield span, first, last
    yield from _cover(last, high_ms, shorter)
