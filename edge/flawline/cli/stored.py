"""How a command finds a station's state folder: by the station's file, or directly."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flawline.mqtt.settings import MqttSettings
    from flawline.types import Units

source_argument = click.argument(
    "source", metavar="[STATION.yaml]", required=False, type=click.Path(exists=True, path_type=Path)
)
state_option = click.option(
    "--state",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The state folder, in place of a file.",
)


@dataclass(frozen=True)
class Source:
    state: Path
    station: str | None = None
    mqtt: "MqttSettings | None" = None
    named_paths: tuple[Path, ...] = ()
    units: "Units" = "mm"


def file_or_folder(source: Path | None, state: Path | None) -> Path:
    if (path := source or state) is None or (source and state):
        raise click.UsageError("Name either a station's file or, with --state, its state folder.")
    return path


def find_source(source: Path | None, state: Path | None) -> Source:
    if (path := file_or_folder(source, state)).is_dir():
        return Source(path)
    from flawline.files.settings import read_settings
    from flawline.station.settings import StationSettings

    settings = read_settings(path, StationSettings)
    return Source(
        settings.state, settings.station, settings.mqtt, tuple(_paths_in(settings.model_dump())), settings.units
    )


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict):
        for inner in value.values():
            yield from _paths_in(inner)
