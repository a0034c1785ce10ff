"""Locks a state folder for one station, and makes its database fit for use."""

import fcntl
import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from flawline.errors import DeviceError
from flawline.store.database import FILE_NAME, DamagedStoreError, Database, numbering, quick_check
from flawline.store.rescue import Numbering, rescue_database
from flawline.store.scratch import remove_abandoned
from flawline.store.series import home_of, start_series

WATCH_MARK = "watch.mark"
_CHECKED_WHOLE_BYTES = 32_000_000  # a larger file would hold up the start; its damage is met when it is read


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
        remove_abandoned(path)
        self.home = home_of(path)
        with suppress(OSError):  # then the database cannot be made either, which says so
            (path / WATCH_MARK).touch() if for_many_stations else (path / WATCH_MARK).unlink(missing_ok=True)

    def release(self) -> None:
        self._lock.release()

    def note(self, series: str, seq: int) -> None:
        with suppress(OSError):
            os.pwrite(self._lock.file.fileno(), f"1 {series} {seq:015}\n{self.home or ''}\n".encode(), 0)

    def prepare(self) -> str | None:
        """Returns the text of an alarm if the database had to be rescued."""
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
        """The database must be closed. Returns the text of the alarm."""
        return rescue_database(self.path / FILE_NAME, self._noted())

    def _noted(self) -> Numbering | None:
        found = re.match(rb"1 ([0-9a-f]+) (\d{15})\n([0-9a-f]*)", os.pread(self._lock.file.fileno(), 100, 0))
        return (found[1].decode(), int(found[2]), found[3].decode() or None) if found else None

    @staticmethod
    def _check(sql: sqlite3.Connection, size_bytes: int) -> None:
        numbering(sql)
        sql.execute("SELECT count(*) FROM outbox").fetchall()
        if size_bytes < _CHECKED_WHOLE_BYTES:
            quick_check(sql)
