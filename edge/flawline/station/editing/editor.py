"""Saves and undoes changes, one at a time, and has the station take them up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flawline.calibration.profile import Profile, load_profile
from flawline.errors import EditedMeanwhile, FlawlineError, SettingsError
from flawline.files.settings import read_settings
from flawline.station.choices import Choices
from flawline.station.editing.draft import Draft
from flawline.station.editing.journal import Entry, Journal, put_files
from flawline.station.editing.preview import advice, changed_products, regraded
from flawline.station.settings import RunSettings
from flawline.station.station import Station

_WITHOUT_A_RESTART = ("products", "units")


class Editor:
    """It outlives the stations that `restart` ends; between them, and if none would start, `station` is None."""

    def __init__(self, file: Path, schema: type[RunSettings], restart: Callable[[], None]) -> None:
        self.file, self.schema = file, schema
        self.station: Station | None = None
        self.notice: str | None = None  # why the last change was taken back
        self._restart = restart
        self._lock = threading.RLock()
        self._started_with: RunSettings | None = None
        self._on_trial: Entry | None = None

    def attach(self, station: Station, settings: RunSettings) -> None:
        """`settings` are the file's as the station started."""
        with self._lock:
            self.station, self._started_with, self._on_trial = station, settings, None

    def detach(self) -> None:
        with self._lock:
            self.station = None

    @contextmanager
    def drafting(self) -> Iterator[Draft]:
        """No other change, and no choice of model or profile, comes between."""
        with self._lock, self.station.jobs.lock if self.station else self._lock:
            yield Draft(self.file, self.schema, self.station.jobs.choices if self.station else None)

    def state_folder(self) -> Path:
        return self.station.state_folder if self.station else read_settings(self.file, self.schema).state

    def last_change(self, settings: RunSettings) -> Entry | None:
        return self._journal(settings).last()

    def needs_restart(self, settings: RunSettings) -> bool:
        if self.station is None or (running := self._started_with) is None:
            return True
        return any(value != getattr(running, key) for key, value in settings if key not in _WITHOUT_A_RESTART)

    def is_in_force(self, draft: Draft) -> bool:
        """False once someone has edited the files by other means."""
        if self.station is None or self.needs_restart(draft.stored):
            return False
        running, judge = self.station.jobs.settings, self.station.product.judge
        is_same = all(getattr(running, key) == getattr(draft.stored, key) for key in _WITHOUT_A_RESTART)
        return is_same and judge.is_as_in_files()

    def preview(self, draft: Draft) -> dict[str, Any]:
        settings, station = draft.settings(), self.station
        running, store = (station.product, station.reporter.store) if station else (None, None)
        products = changed_products(draft, settings, self._find_profile)
        return {
            "files": [path.name for path in draft.files()],
            "regraded": [each for product in products if store and (each := regraded(draft, product, store))],
            "advice": list(advice(draft, settings, running, store)),
            "restarts": self.needs_restart(settings),
        }

    def save(self, draft: Draft, what: str) -> dict[str, bool]:
        """Call it while `drafting`."""
        changed_products(draft, draft.settings(), self._find_profile)
        if not (files := draft.files()):
            return {"restarts": False}
        if draft.is_outdated():
            raise EditedMeanwhile
        journal, on_disk = self._journal(draft.stored), _contents(files)
        journal.write(what, draft.before, files)
        entry = journal.last()
        try:
            choices = draft.choices.folded(draft.stored) if draft.file in files else draft.choices
            return self._take_up(choices, entry)
        except FlawlineError:
            put_files(on_disk)
            if entry:
                journal.forget(entry)
            raise

    def undo(self, number: int) -> dict[str, bool]:
        with self.drafting() as draft:
            journal = self._journal(draft.stored)
            if (entry := journal.last()) is None or entry.number != number:
                raise EditedMeanwhile
            earlier = journal.earlier_files(entry)
            later = _contents(earlier)
            try:
                put_files(earlier)
                result = self._take_up(draft.choices, None)
            except FlawlineError as error:
                put_files(later)
                raise SettingsError(f"That cannot be undone any more. {error}") from error
            journal.forget(entry)
            return result

    def read_again(self) -> dict[str, bool]:
        with self.drafting() as draft:
            return self._take_up(draft.choices, None)

    def restart(self) -> None:
        self._restart()

    def take_back(self, error: FlawlineError) -> bool:
        """Undoes the change after which the station would not start, if there is one."""
        with self._lock:
            entry, self._on_trial = self._on_trial, None
            if entry is None:
                return False
            journal = self._journal(read_settings(self.file, self.schema))
            put_files(journal.earlier_files(entry))
            journal.forget(entry)
            self.notice = f"The station would not start with the last change ({entry.what}), so it was undone. {error}"
            return True

    def _take_up(self, choices: Choices, entry: Entry | None) -> dict[str, bool]:
        settings = read_settings(self.file, self.schema)
        if self.station:
            self.station.jobs.reconfigure(settings, choices)
        else:
            choices.write(settings.state)
        self.notice = None
        if restarts := self.needs_restart(settings):
            self._on_trial = entry if self.station else None
            self._restart()
        return {"restarts": restarts}

    def _journal(self, settings: RunSettings) -> Journal:
        return Journal(settings.state, self.file.absolute().parent)

    def _find_profile(self, name: str) -> Profile:
        return self.station.jobs.find_profile(name) if self.station else load_profile(name)


def _contents(paths: dict[Path, Any]) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.exists() else None for path in paths}
