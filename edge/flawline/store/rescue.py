"""Copies what a damaged database still holds into a new one."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from flawline.errors import DeviceError
from flawline.store.database import Database
from flawline.store.records import list_piece, read_record
from flawline.store.totals import count_all

_RESCUED_PIECES = 20_000  # and all that are undelivered; the rest stay in the damaged file
_KEYS = {
    "lots": "id",
    "pieces": "seq",
    "records": "seq",
    "saw": "seq",
    "plc_queue": "seq",
    "events": "n",
    "marks": "id",
    "marked_pieces": "rowid",
    "class_numbers": "id",
    "taken_files": "rowid",
    "watched_stations": "rowid",
}

Numbering = tuple[str, int, str | None]  # the series, its last sequence number and its home


def rescue_database(path: Path, numbering: Numbering | None) -> str:
    """Replaces the database, which must be closed. Returns the text of the alarm."""
    fresh = Database(path.with_name("rescued.sqlite"))
    _move(fresh.path, None)
    with closing(fresh), closing(sqlite3.connect(path)) as damaged:
        damaged.text_factory = lambda text: text.decode(errors="replace")
        _read(damaged, "PRAGMA writable_schema = ON")  # or SQLite reads nothing of a file that was cut short
        ((its_format,),) = _read(damaged, "PRAGMA user_version") or [(0,)]
        fresh.prepare(up_to=its_format if its_format > 0 else None)  # so that its rows fit
        with fresh.writing() as sql:
            _copy(damaged, sql)
        fresh.prepare()
        with fresh.writing() as sql:
            if numbering:
                sql.execute("UPDATE numbering SET series = ?, floor_seq = ?, home = ifnull(?, home)", numbering)
            _list_again(sql)
            count_all(sql)
            (count,) = sql.execute("SELECT count(*) FROM pieces").fetchone()
    aside = path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.sqlite")
    for older in sorted(path.parent.glob("damaged-*.sqlite"))[1:]:  # the first holds the most history
        _move(older, None)
    _move(path, aside)
    _move(fresh.path, path)
    return (
        f"The database was damaged or missing, and {count} pieces were rescued into a new one. Others may never "
        f"be delivered; what is left of them is in {aside.name}. Replace the card or disk soon."
    )


def _move(database: Path, target: Path | None) -> None:
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            source = Path(f"{database}{suffix}")
            source.replace(f"{target}{suffix}") if target else source.unlink()


def _read(damaged: sqlite3.Connection, query: str, *values: object) -> list[tuple] | None:
    try:
        return damaged.execute(query, values).fetchall()
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return None


def _copy(damaged: sqlite3.Connection, sql: sqlite3.Connection) -> None:
    waiting = _read(damaged, "SELECT * FROM outbox")
    tops = {table: _top(damaged, table, key) for table, key in _KEYS.items()}
    undelivered = [ref for kind, ref, _ in waiting or () if kind == "piece" and isinstance(ref, int)]
    first_seq = min([max(max(tops["pieces"], tops["records"]) - _RESCUED_PIECES, 0), *undelivered])
    for table, key in _KEYS.items():
        _copy_rows(damaged, sql, table, key, first_seq if key == "seq" else 0, tops[table])
    sql.execute(
        """DELETE FROM pieces WHERE seq NOT IN (SELECT seq FROM records) OR NOT ifnull(json_valid(classes)
        AND verdict IN ('pass', 'reject', 'uninspected') AND time_ms + lot_id + run_s + length(grade) NOT NULL, 0)"""
    )
    if waiting is None:  # nothing tells what was delivered, and to send twice does no harm
        waiting = sql.execute("SELECT 'piece', seq, 0 FROM records UNION SELECT kind, n, 0 FROM events").fetchall()
    sql.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?)", waiting)
    sql.executemany("INSERT OR IGNORE INTO gates VALUES (?, ?, ?)", _read(damaged, "SELECT * FROM gates") or ())


def _list_again(sql: sqlite3.Connection) -> None:
    """Gives back its row in `pieces` to each record that lost it. Its pictures stay lost."""
    for (seq,) in sql.execute("SELECT seq FROM records WHERE seq NOT IN (SELECT seq FROM pieces)").fetchall():
        (zipped,) = sql.execute("SELECT CAST(zipped AS BLOB) FROM records WHERE seq = ?", (seq,)).fetchone()
        before = sql.execute("SELECT run_s FROM pieces WHERE seq < ? ORDER BY seq DESC LIMIT 1", (seq,)).fetchone()
        with suppress(DeviceError, ValueError):
            list_piece(sql, seq, read_record(zipped), None, before[0] if before else 0, None)
    sql.execute("DELETE FROM gates WHERE piece_id NOT IN (SELECT id FROM pieces)")


def _top(damaged: sqlite3.Connection, table: str, key: str) -> int:
    """The highest key, or a bound on it where the table's last page is lost."""
    if found := _read(damaged, f"SELECT ifnull(max({key}), 0) FROM {table}"):
        return found[0][0]
    others = (_read(damaged, f"SELECT max(seq) FROM {name}") for name in ("pieces", "records") if key == "seq")
    return max((found[0][0] or 0 for found in others if found), default=_RESCUED_PIECES)


def _copy_rows(damaged: sqlite3.Connection, sql: sqlite3.Connection, table: str, key: str, low: int, high: int) -> None:
    """Halves a run of rows until it can be read, so a bad page costs only its own rows."""
    if _read(damaged, f"SELECT * FROM {table} LIMIT 0") is None:
        return
    runs = [(low, high)]
    while runs:
        low, high = runs.pop()
        within = "BETWEEN ?1 AND ?2" if low < high else "= max(?1, ?2)"  # a range also reads the page after its end
        rows = _read(damaged, f"SELECT * FROM {table} WHERE {key} {within} LIMIT 1001", low, high)
        if rows is None or len(rows) > 1000:
            middle = (low + high) // 2
            runs += [(middle + 1, high), (low, middle)] if low < high else []
        elif rows:
            sql.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
