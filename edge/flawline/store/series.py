"""Ties a series to one state folder on one computer, so that a copy never numbers pieces as the original does."""

import hashlib
import sqlite3
import uuid
from pathlib import Path

from flawline.reporting.identity import hardware_mark

_MARK_FILE = "series.mark"


def home_of(state: Path) -> str | None:
    """Differs for every copy: no program can copy a file's change time, and a cloned card meets another board."""
    mark = state / _MARK_FILE
    try:
        if not mark.exists():
            mark.touch()
        return hashlib.sha256(f"{hardware_mark()} {mark.stat().st_ctime_ns}".encode()).hexdigest()[:16]
    except OSError:
        return None


def new_series() -> str:
    return uuid.uuid4().hex[:12]


def start_series(sql: sqlite3.Connection, home: str | None) -> str:
    """`seq` goes on, since it also orders the stored pieces."""
    sql.execute("UPDATE numbering SET series = ?, home = ?", (series := new_series(), home))
    return series
