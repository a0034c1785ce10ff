"""Takes a state folder for one station, and brings back what a damaged database still holds."""

import fcntl
import os
import re
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from flawline.errors import DeviceError
from flawline.store.database import FILE_NAME, DamagedStoreError, Database, numbering
from flawline.store.records import list_piece, read_record
from flawline.store.series import home_of, start_series
from flawline.store.totals import count_all

WATCH_MARK = "watch.mark"
_CHECKED_WHOLE_BYTES = 32_000_000  # a larger file would hold up the start; its damage is met when it is read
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
    "taken_files": "rowid",
    "watched_stations": "rowid",
}


class FolderLock:
    """The kernel frees it when the process ends, however it ends."""

    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self.file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o644), "r+b", buffering=0)
        except OSError as error:
            raise DeviceError(f"{path.parent}: {error.strerror}. Choose a state folder that can be written.") from error

    def take(self) -> bool:
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        self.file.close()


class StateFolder:
    """The lock file also notes the last sequence number, so that the count outlives the database."""

    def __init__(self, path: Path, for_many_stations: bool = False) -> None:
        self.path = path
        if (path / FILE_NAME).exists() and (path / WATCH_MARK).exists() != for_many_stations:
            owner = "a station" if for_many_stations else "`flawline watch --web`"
            raise DeviceError(f"{path}: is the folder of {owner}, and their records must not mix. Choose another.")
        self._lock = FolderLock(path / "station.lock")
        if not self._lock.take():
            self._lock.release()
            user = "watch" if for_many_stations else "station"
            raise DeviceError(f"{path}: another {user} is using this state folder. Stop it, or choose another folder.")
        self.home = home_of(path)
        with suppress(OSError):  # then the database cannot be made either, which says so
            (path / WATCH_MARK).touch() if for_many_stations else (path / WATCH_MARK).unlink(missing_ok=True)

    def release(self) -> None:
        self._lock.release()

    def note(self, series: str, seq: int) -> None:
        with suppress(OSError):
            os.pwrite(self._lock.file.fileno(), f"1 {series} {seq:015}\n{self.home or ''}\n".encode(), 0)

    def prepare(self) -> str | None:
        """Makes the database fit for use. If that took a rescue, tells the story."""
        database = Database(self.path / FILE_NAME)
        if self._noted() and not (database.path.exists() and database.path.stat().st_size):
            return self.rescue()
        try:
            with closing(database):
                database.prepare()
                with database.reading() as sql:
                    self._check(sql, database.path.stat().st_size)
        except DamagedStoreError:
            return self.rescue()
        return None

    def take_up_numbering(self, database: Database) -> tuple[str, int]:
        """The series and its last sequence number. A copied or restored folder starts a series of its own."""
        with database.reading() as sql:
            (series, last_seq), (home,) = numbering(sql), sql.execute("SELECT home FROM numbering").fetchone()
        if self.home and home != self.home:
            series = self.start_series(database, last_seq)
        return series, last_seq

    def start_series(self, database: Database, last_seq: int) -> str:
        with database.writing() as sql:
            series = start_series(sql, self.home)
        self.note(series, last_seq)
        return series

    def rescue(self) -> str:
        """Replaces the database, which must be closed, by a new one with all that can be read of it."""
        path, fresh = self.path / FILE_NAME, Database(self.path / "rescued.sqlite")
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
                if noted := self._noted():
                    sql.execute("UPDATE numbering SET series = ?, floor_seq = ?, home = ifnull(?, home)", noted)
                _list_again(sql)
                count_all(sql)
                (count,) = sql.execute("SELECT count(*) FROM pieces").fetchone()
        aside = path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.sqlite")
        for older in sorted(self.path.glob("damaged-*.sqlite"))[1:]:  # the first holds the most history
            _move(older, None)
        _move(path, aside)
        _move(fresh.path, path)
        return (
            f"The database was damaged or missing, and {count} pieces were rescued into a new one. Others may never "
            f"be delivered; what is left of them is in {aside.name}. Replace the card or disk soon."
        )

    def _noted(self) -> tuple[str, int, str | None] | None:
        found = re.match(rb"1 ([0-9a-f]+) (\d{15})\n([0-9a-f]*)", os.pread(self._lock.file.fileno(), 100, 0))
        return (found[1].decode(), int(found[2]), found[3].decode() or None) if found else None

    @staticmethod
    def _check(sql: sqlite3.Connection, size_bytes: int) -> None:
        numbering(sql)
        sql.execute("SELECT count(*) FROM outbox").fetchall()
        if size_bytes < _CHECKED_WHOLE_BYTES and (said := sql.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(said)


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
