"""Which pictures of a watched folder are done. A row is committed with the picture's record or after it."""

import os
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from flawline.reporting.messages import valid_text

File = tuple[str, float]  # its name below the folder, and when it was last changed


@dataclass(frozen=True)
class FileNews:
    opened: Sequence[File] = ()
    gone: Sequence[File] = ()
    done_count: int = 0  # of the oldest open files


def taken_files(sql: sqlite3.Connection) -> list[File]:
    return [(os.fsdecode(name), changed_s) for name, changed_s in sql.execute("SELECT * FROM taken_files")]


def note_files(sql: sqlite3.Connection, news: FileNews, still_open: list[File]) -> list[File]:
    """Returns the files that are open afterwards."""
    sql.executemany("DELETE FROM taken_files WHERE name = ? AND changed_s = ?", _rows(news.gone))
    still_open = [*still_open, *news.opened]
    _mark(sql, still_open[: news.done_count])
    return still_open[news.done_count :]


def note_record(sql: sqlite3.Connection, file: str | None, still_open: list[File]) -> None:
    """Where a file is one piece, it is done in the very transaction of its record."""
    if file:
        _mark(sql, [each for each in still_open[-1:] if valid_text(each[0]) == file])


def _mark(sql: sqlite3.Connection, files: Sequence[File]) -> None:
    sql.executemany("INSERT OR REPLACE INTO taken_files VALUES (?, ?)", _rows(files))


def _rows(files: Sequence[File]) -> list[tuple[bytes, float]]:
    return [(os.fsencode(name), changed_s) for name, changed_s in files]  # a file's name need not be text
