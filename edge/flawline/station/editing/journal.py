"""Writes changed files, and keeps what they held so that each change can be undone."""

import base64
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from flawline.errors import DeviceError, SettingsError
from flawline.files.durable import write_durably
from flawline.station.editing.draft import revision

CHANGES_KEPT = 50
_ONLY_THE_OWNER = 0o600  # a station file holds passwords


class Entry(BaseModel):
    format: Literal[1] = 1
    number: int
    time: datetime
    what: str
    before: dict[str, str | None]  # in base 64, by path from the station file's folder; None if there was no file
    after: dict[str, str]  # revisions


class Journal:
    def __init__(self, state: Path, settings_folder: Path) -> None:
        self._folder, self._settings_folder = state / "edits", settings_folder

    def last(self) -> Entry | None:
        with suppress(IndexError, OSError, ValidationError):
            return Entry.model_validate_json(self._paths()[-1].read_bytes())
        return None

    def write(self, what: str, before: Mapping[Path, bytes | None], after: Mapping[Path, bytes]) -> None:
        """All of the files, or none."""
        names = {path: os.path.relpath(path, self._settings_folder) for path in after}
        entry = Entry(
            number=max((int(path.stem) for path in self._paths()), default=0) + 1,
            time=datetime.now(timezone.utc),
            what=what,
            before={name: (was := before[path]) and base64.b64encode(was).decode() for path, name in names.items()},
            after={name: revision(after[path]) for path, name in names.items()},
        )
        write_durably(self._path(entry), entry.model_dump_json().encode(), _ONLY_THE_OWNER)
        written: dict[Path, bytes | None] = {}
        try:
            for path, content in after.items():
                put_files({path: content})
                written[path] = before[path]
        except DeviceError:
            put_files(written)
            self.forget(entry)
            raise
        for old in self._paths()[:-CHANGES_KEPT]:
            old.unlink()

    def earlier_files(self, entry: Entry) -> dict[Path, bytes | None]:
        """The station file first. Refuses if that would lose a later change."""
        files = {}
        for name, was in reversed(entry.before.items()):
            path = self._settings_folder / name
            if not path.is_file() or revision(path.read_bytes()) != entry.after[name]:
                raise SettingsError(f"{path.name} has been edited since, and undoing would lose that. Change it back.")
            files[path] = None if was is None else base64.b64decode(was)
        return files

    def forget(self, entry: Entry) -> None:
        self._path(entry).unlink(missing_ok=True)

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob(f"{'[0-9]' * 8}.json"))

    def _path(self, entry: Entry) -> Path:
        return self._folder / f"{entry.number:08}.json"


def put_files(files: Mapping[Path, bytes | None]) -> None:
    """None deletes. A file keeps its permissions, and a link stays one."""
    for path, content in files.items():
        if content is None:
            path.unlink(missing_ok=True)
        else:
            write_durably(path.resolve(), content, stat.S_IMODE(path.stat().st_mode) if path.exists() else None)
