"""A whole station as one zip file, made while it runs."""

import importlib.metadata
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime, timezone
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from flawline.calibration.profile import RECORD_NAME
from flawline.errors import DeviceError, FlawlineError, InputError
from flawline.files.archives import Member, members_of, zipped
from flawline.files.folders import unused_folder
from flawline.files.settings import Place, read_settings, read_values
from flawline.species.catalogue import CATALOGUE_NAME
from flawline.species.last_library import last_library
from flawline.station.choices import Choices
from flawline.station.inventory import kept_folders
from flawline.station.named_paths import named_paths, normal
from flawline.station.settings import RunSettings, SimulatedSettings, StationSettings
from flawline.store.database import FILE_NAME
from flawline.store.scratch import scratch_folder
from flawline.store.store import Store

MANIFEST_NAME = "backup.json"
ASIDE_PREFIX = "replaced-"
STAYS_BEHIND = (
    ".*",
    "*.lock",
    "series.mark",
    "unsaved",
    "*.zip",
    "page-*",
    "edits",
    f"{FILE_NAME}-*",
    "damaged-*",
    f"{ASIDE_PREFIX}*",
)
"""What belongs to one state folder on one computer, and not to the station."""


class Manifest(BaseModel):
    """The archive has the folders `state` and `settings`; paths here are those within it."""

    format: Literal[1] = 1
    made: datetime
    firmware: str
    station: str | None = None
    pieces: int = 0
    has_pictures: bool = True
    station_file: str | None = None
    named: list[tuple[Place, str]] = []  # each path in the station file, and where its file is


def read_any_station(path: Path, content: bytes | None = None) -> RunSettings:
    """A real station's file, or the demo's, which names no camera."""
    is_real = "camera" in read_values(path, content)
    return read_settings(path, StationSettings if is_real else SimulatedSettings, content)


def settings_of(state: Path) -> RunSettings | None:
    """Those of the station that last ran in this state folder, if its file still names the folder."""
    with suppress(FlawlineError):
        if (places := Choices.read(state).places) and places.station_file:
            settings = read_any_station(places.station_file)
            return settings if settings.state.resolve() == state.resolve() else None
    return None


def backup_chunks(state: Path, settings: RunSettings | None, has_pictures: bool = True) -> Iterator[bytes]:
    if settings is None and not any((state / name).exists() for name in (FILE_NAME, "species", "models", "profiles")):
        raise InputError(f"{state}: holds no records, models or library. Name a station's file or its state folder.")
    return zipped(_members(normal(state), settings, has_pictures))


def _members(state: Path, settings: RunSettings | None, has_pictures: bool) -> Iterator[Member]:
    """The records come first: pictures are only appended, so each record's picture is then there to be copied."""
    firmware = importlib.metadata.version("flawline")
    manifest = Manifest(made=datetime.now(timezone.utc), firmware=firmware, has_pictures=has_pictures)
    if (state / FILE_NAME).exists():
        Store(state).close()  # ties an older folder's series to it, so that a restored copy starts its own
        with scratch_folder(state) as scratch:
            manifest.pieces = _copy_records(state / FILE_NAME, scratch / FILE_NAME)
            yield f"state/{FILE_NAME}", scratch / FILE_NAME
    members: dict[str, Path | bytes] = {}
    for entry in sorted(state.glob("*")):
        if entry.name != FILE_NAME and not any(fnmatch(entry.name, pattern) for pattern in STAYS_BEHIND):
            members.update(members_of(entry, f"state/{entry.name}"))
    if not has_pictures:  # marked pieces keep theirs, since models are trained on them
        members = {name: path for name, path in members.items() if Path(name).parent != Path("state/pictures")}
    if settings and settings.file:
        manifest.station = settings.station
        members.update(_settings_members(state, settings, normal(settings.file), manifest))
    yield from members.items()
    yield from _library_members(state, members)
    yield MANIFEST_NAME, manifest.model_dump_json(indent=2).encode()


def _library_members(state: Path, taken: dict[str, Path | bytes]) -> Iterator[Member]:
    """A species library that only a command line named goes into the state folder."""
    catalogues = {path.resolve() for path in taken.values() if isinstance(path, Path) and path.name == CATALOGUE_NAME}
    library = last_library(state)
    if library and (catalogue := library / CATALOGUE_NAME).is_file() and catalogue.resolve() not in catalogues:
        yield from members_of(library, f"state/{unused_folder(state, 'library').name}")


def _settings_members(state: Path, settings: RunSettings, file: Path, manifest: Manifest) -> Iterator[Member]:
    outside: dict[Path, str] = {}

    def name_of(path: Path) -> str:
        for folder, root in ((state, "state"), (file.parent, "settings")):
            if path.is_relative_to(folder) and not any(part[0] == "." for part in path.relative_to(folder).parts):
                return Path(root, path.relative_to(folder)).as_posix()
        return outside.setdefault(path, f"settings/outside/{len(outside) + 1}/{path.name.lstrip('.')}")

    manifest.station_file = name_of(file)
    yield manifest.station_file, file
    for place, path in named_paths(settings, read_values(file)).items():
        path = path.parent if path.name == RECORD_NAME else path
        if path.exists():
            manifest.named.append((place, name_of(path)))
            members = members_of(path, name_of(path))
            yield from (member for member in members if path.is_relative_to(state) or not _lies_in(member, state))
    for folder in (*kept_folders(settings, "model"), *kept_folders(settings, "profile")):  # earlier ones too
        yield from members_of(folder, name_of(folder))


def _lies_in(member: Member, folder: Path) -> bool:
    return isinstance(member[1], Path) and member[1].is_relative_to(folder)


def _copy_records(path: Path, copy: Path) -> int:
    """One moment of the database, whatever is written meanwhile. Returns the number of pieces."""
    try:
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
            return target.execute("SELECT count(*) FROM pieces").fetchone()[0]
    except sqlite3.Error as error:
        raise DeviceError(f"{path}: cannot be copied ({error}). A backup needs as much free space as it.") from None
