"""The station's SQLite file: its format version, and connections that any thread may borrow."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flawline.errors import DeviceError
from flawline.store.migrations import MIGRATIONS, migrate
from flawline.store.series import home_of, new_series

FILE_NAME = "records.sqlite"
_BUSY_S = 10


class DamagedStoreError(DeviceError):
    """SQLite cannot make sense of the file."""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = False
        self.rescues = 0  # each may put delivered records back in the outbox
        self._idle: list[sqlite3.Connection] = []
        self._borrowed = 0
        self._returned = threading.Condition()
        self._one_writer = threading.Lock()  # SQLite's own way to wait its turn is to poll

    def prepare(self, up_to: int | None = None) -> None:
        """Makes the file, or brings it up to a format, by default the present one."""
        migrations = MIGRATIONS[:up_to]
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DeviceError(f"{self.path.parent}: {error.strerror}. Choose another state folder.") from error
        with self._connection() as sql:
            if self._format(sql) == len(migrations):
                return
            sql.execute("PRAGMA journal_mode = WAL")
        with self.writing() as sql:
            found = self._format(sql)
            migrate(sql, migrations[found:])
            if found == 0:
                sql.execute("INSERT INTO numbering (series, floor_seq) VALUES (?, 0)", (new_series(),))
            if up_to is None:
                sql.execute("UPDATE numbering SET home = ifnull(home, ?)", (home_of(self.path.parent),))
            sql.execute(f"PRAGMA user_version = {len(migrations)}")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read inside sees one moment of the store, and holds up no writer."""
        with self._connection() as sql:
            sql.execute("BEGIN")
            yield sql

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """One transaction. A power cut may undo one that is not `durable`, but only whole."""
        with self._one_writer, self._connection() as sql:
            sql.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            sql.execute("BEGIN IMMEDIATE")
            yield sql
            sql.execute("COMMIT")

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Keeps every thread away from the file meanwhile."""
        with self._returned:
            self._returned.wait_for(lambda: not self._borrowed)
            while self._idle:
                self._idle.pop().close()
            yield

    def close(self) -> None:
        with self.closed():
            pass

    def _format(self, sql: sqlite3.Connection) -> int:
        found = sql.execute("PRAGMA user_version").fetchone()[0]
        if found > len(MIGRATIONS):
            raise DeviceError(
                f"{self.path}: has format {found}, and this flawline knows formats up to {len(MIGRATIONS)}. "
                "Update flawline, or use another state folder."
            )
        return found

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._returned:
            sql = self._idle.pop() if self._idle else None
            self._borrowed += 1
        try:
            sql = sql or self._connect()
            try:
                yield sql
            finally:
                sql.rollback()
        except (sqlite3.ProgrammingError, sqlite3.InterfaceError):
            raise
        except sqlite3.OperationalError as error:
            if not any(sign in str(error) for sign in ("no such", "unsupported file", "malformed", "decode")):
                raise DeviceError(f"{self.path}: {error}. Check free space and permissions.") from error
            raise self._damage(error) from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._damage(error) from error
        finally:
            with self._returned:
                self._idle += [sql] if sql else []
                self._borrowed -= 1
                self._returned.notify_all()

    def _connect(self) -> sqlite3.Connection:
        sql = sqlite3.connect(self.path, timeout=_BUSY_S, isolation_level=None, check_same_thread=False)
        try:
            sql.execute("PRAGMA journal_size_limit = 8000000")
            sql.execute("PRAGMA temp_store = MEMORY")
        except sqlite3.Error:
            sql.close()
            raise
        return sql

    def _damage(self, error: Exception) -> DamagedStoreError:
        self.damaged = True
        return DamagedStoreError(f"{self.path}: is damaged ({error}). A running station rescues what can be read.")


def numbering(sql: sqlite3.Connection) -> tuple[str, int]:
    """The series, and the last sequence number used in it."""
    row = sql.execute("SELECT series, max(floor_seq, ifnull((SELECT max(seq) FROM pieces), 0)) FROM numbering")
    if found := row.fetchone():
        return found
    raise sqlite3.DatabaseError("the numbering is missing")


def quick_check(sql: sqlite3.Connection) -> None:
    if (result := sql.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(result)
