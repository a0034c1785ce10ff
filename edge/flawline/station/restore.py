"""Brings a backup back at any path: unpacked and checked first, then swapped in by whoever holds the folder.

Each step of the swap can be repeated, so after a power cut the next start finishes it.
"""

import filecmp
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from flawline.errors import DeviceError, InputError
from flawline.files.archives import unpack
from flawline.files.durable import write_durably
from flawline.files.settings import read_values
from flawline.files.yaml_text import with_values
from flawline.station.backup import ASIDE_PREFIX, MANIFEST_NAME, STAYS_BEHIND, Manifest, read_any_station
from flawline.station.choices import CHOICES_NAME, Choices
from flawline.station.named_paths import normal, set_at, spelt_from, value_at
from flawline.station.settings import RunSettings
from flawline.store.database import FILE_NAME, Database, quick_check
from flawline.store.state_folder import FolderLock

_STAGE = ".restore"
_ASIDES_KEPT = 2
# Without the mark the station starts a new series, and so gives no number twice.
_GOES_WITH_THE_RECORDS = (
    *(f"{FILE_NAME}*", "series.mark", "pictures", CHOICES_NAME),
    *("parts-made", "species", "specimens", "edits"),
)
_ONLY_THE_OWNER = 0o600


class _Plan(BaseModel):
    station_file: Path | None
    settings_folder: Path
    aside: str
    is_confirmed: bool = False
    is_cleared: bool = False


class Restore:
    def __init__(self, state: Path) -> None:
        self.state = normal(state)
        self._stage = self.state / _STAGE
        self._plan_path = self._stage / "plan.json"

    @property
    def is_waiting(self) -> bool:
        return bool((plan := self._plan()) and plan.is_confirmed)

    def stage(
        self,
        archive: Path,
        shown: str,
        file: Path | None,
        web: Any = None,
        read: Callable[[Path, bytes], RunSettings] = read_any_station,
    ) -> tuple[Manifest, Path | None]:
        """Changes nothing yet. Returns what the backup holds, and where its station file will be.

        With no `file`, the settings go into the state folder. `web` takes the place of that section.
        """
        if self.is_waiting:
            raise InputError(f"{self.state}: another restore is under way. Wait for it, or start the station.")
        self.discard()
        try:
            unpack(archive, self._stage / "files", MANIFEST_NAME, shown, "backup")
            manifest = self._check(shown)
            folder = normal(file).parent if file else self.state / "settings"
            if manifest.station_file:
                file = normal(file) if file else self._destination(manifest.station_file, folder)
                self._rewrite_station_file(manifest, file, folder, web, read)
            else:
                file = None
            aside = f"{ASIDE_PREFIX}{time.strftime('%Y%m%d-%H%M%S')}"
            self._note(_Plan(station_file=file, settings_folder=folder, aside=aside))
        except BaseException:
            self.discard()
            raise
        return manifest, file

    def confirm(self) -> None:
        if (plan := self._plan()) is None:
            raise InputError("No backup is waiting to be restored. Choose it again.")
        self._note(plan.model_copy(update={"is_confirmed": True}))

    def discard(self) -> None:
        self._plan_path.unlink(missing_ok=True)
        shutil.rmtree(self._stage, ignore_errors=True)

    def finish(self) -> bool:
        """Swaps a confirmed backup in. False if a running station holds the folder."""
        if not self.is_waiting:
            return True
        with self._locked() as lock:
            if lock and (plan := self._plan()):
                lock.file.truncate(0)  # it notes the last number of the records that go
                self._swap(plan)
        if lock:  # only now, so that whoever waits for the restore finds the folder free
            self.discard()
        return lock is not None

    def set_aside(self) -> list[Path]:
        """What restores have replaced, the newest last."""
        return sorted(self.state.glob(f"{ASIDE_PREFIX}*"))

    @contextmanager
    def _locked(self) -> Iterator[FolderLock | None]:
        lock = FolderLock(self.state / "station.lock")
        try:
            yield lock if lock.take() else None
        except OSError as error:
            raise DeviceError(f"{error.filename}: {error.strerror}. Mend that, and start the station again.") from error
        finally:
            lock.release()

    def _plan(self) -> _Plan | None:
        with suppress(OSError, ValidationError):
            return _Plan.model_validate_json(self._plan_path.read_bytes())
        return None

    def _note(self, plan: _Plan) -> None:
        write_durably(self._plan_path, plan.model_dump_json().encode())

    def _check(self, shown: str) -> Manifest:
        files = self._stage / "files"
        try:
            manifest = Manifest.model_validate_json((files / MANIFEST_NAME).read_bytes())
        except ValidationError:
            raise InputError(f"{shown}: damaged, or made by a later flawline. Update flawline first.") from None
        names = [*filter(None, [manifest.station_file]), *(name for _, name in manifest.named)]
        if not all(
            normal(files / name).is_relative_to(files) and name.startswith(("state", "settings")) for name in names
        ):
            raise InputError(f"{shown}: names files that it does not hold. Make the backup again.")
        for entry in files.glob("state/*"):
            if any(fnmatch(entry.name, pattern) for pattern in STAYS_BEHIND):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if (records := files / "state" / FILE_NAME).exists():
            try:
                with closing(Database(records)) as database:
                    database.prepare()
                    with database.reading() as sql:
                        quick_check(sql)
            except DeviceError as error:
                raise InputError(f"{shown}: {str(error).replace(str(records), 'its database')}") from None
        choices = Choices.read(files / "state")
        if choices.places:
            places = choices.places.model_copy(update={"is_restored": True})
            choices.model_copy(update={"places": places}).write(files / "state")
        return manifest

    def _destination(self, name: str, settings_folder: Path) -> Path:
        root, _, rest = name.partition("/")
        return (self.state if root == "state" else settings_folder) / rest

    def _rewrite_station_file(
        self, manifest: Manifest, file: Path, folder: Path, web: Any, read: Callable[[Path, bytes], RunSettings]
    ) -> None:
        """Only paths that would lead elsewhere are changed."""
        staged = self._stage / "files" / str(manifest.station_file)
        values = read_values(staged)
        read(Path(staged.name), content := staged.read_bytes())
        paths = {tuple(place): self._destination(name, folder) for place, name in manifest.named}
        for place, path in (paths | {("state",): self.state}).items():
            if normal(file.parent / (value_at(values, place) or "state")) != path:
                set_at(values, place, spelt_from(file.parent, path))
        if web is not None:
            set_at(values, ("web",), web or None)
        write_durably(self._stage / "station.yaml", content := with_values(file, content, values), _ONLY_THE_OWNER)
        read(file, content)
        staged.unlink()

    def _swap(self, plan: _Plan) -> None:
        aside, files = self.state / plan.aside, self._stage / "files"
        if not plan.is_cleared:
            for pattern in _GOES_WITH_THE_RECORDS:
                for entry in sorted(self.state.glob(pattern)):
                    _move(entry, aside / entry.name)
            self._note(plan.model_copy(update={"is_cleared": True}))
        for root, target, kept in (
            ("state", self.state, aside),
            ("settings", plan.settings_folder, aside / "settings"),
        ):
            for staged in sorted(filter(Path.is_file, (files / root).rglob("*"))):
                name = staged.relative_to(files / root)
                _replace(staged, target / name, kept / name)
        if plan.station_file and (staged := self._stage / "station.yaml").exists():
            _replace(staged, plan.station_file, aside / "settings" / plan.station_file.name)
        for older in self.set_aside()[:-_ASIDES_KEPT]:
            shutil.rmtree(older)


def _replace(staged: Path, target: Path, kept: Path) -> None:
    if target.is_file() and not kept.exists() and not filecmp.cmp(staged, target, shallow=False):
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(target, kept)
    _move(staged, target)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
