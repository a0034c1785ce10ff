"""`flawline identify`."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.broker_options import broker_options
from flawline.errors import InputError, SettingsError

if TYPE_CHECKING:
    from flawline.mqtt.settings import MqttSettings
    from flawline.species.answers import Answer
    from flawline.species.library import Library
    from flawline.types import Image

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_MOST_SPECIMEN_MEGAPIXELS = 300  # all its photos are in memory at once

Photos = list[tuple[str, "Image"]]


@click.command("identify")
@click.option("-m", "--library", "folder", required=True, type=_FOLDER, help="A folder made by `flawline enrol`.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each answer.")
@click.option("--declared", metavar="SPECIES", help="Say whether the wood agrees with this.")
@click.option("--specimen", metavar="NAME", help="All the photos show this one specimen: give one answer.")
@click.option("--camera", metavar="STATION.yaml", type=_FILE, help="Photograph one specimen with this rig.")
@click.option("--shots", type=click.IntRange(1, 100), default=1, help="How many photos --camera takes.")
@click.option("--report", type=_FILE, help="Write the answer beside its reference photos to this HTML file.")
@click.option("--state", type=_FOLDER, help="Store each specimen here, with its report, until a broker has it.")
@click.option("--lot", help="For the record and the report.")
@click.option("--operator", help="For the record and the report.")
@click.option("--note", help="For the record and the report.")
@click.option(
    "--station", metavar="ID", help="This rig's name in topics.  [default: as last time, or from its serial number]"
)
@broker_options
@click.option(
    "--method",
    type=click.Choice(["network", "texture"]),
    default="network",
    help="`texture` is the published method, for comparison: it never says unknown.",
)
@click.argument("paths", nargs=-1)
def command(
    folder: Path,
    as_json: bool,
    declared: str | None,
    specimen: str | None,
    camera: Path | None,
    shots: int,
    report: Path | None,
    state: Path | None,
    station: str | None,
    mqtt: "MqttSettings | None",
    method: str,
    paths: tuple[str, ...],
    **notes: str | None,
) -> None:
    """Name the species in end-grain photos, or say that it is unknown.

    Example: flawline identify -m timbers --declared teak --specimen log-7 --report log-7.html a.jpg b.jpg
    """
    from flawline.cli.species.output import SpecimenKeeper, as_json_line, as_text
    from flawline.species.library import Library
    from flawline.species.specimens import SpecimenDetails

    names = _photo_names(paths)
    if bool(names) == bool(camera):
        raise SettingsError("Give either photos to identify or --camera STATION.yaml.")
    if report and len(names) > 1 and specimen is None:
        raise SettingsError("--report shows one specimen. Add --specimen NAME, or use --state for a report on each.")
    if any(notes.values()) and not (state or report):
        raise SettingsError("--lot, --operator and --note would not be kept. Add --state DIR or --report FILE.")
    details, library = SpecimenDetails(specimen, **notes), Library(folder)
    if state and not station:
        from flawline.species.delivery import last_station_name

        station = last_station_name(state)
    keeper = SpecimenKeeper(library, state, station, mqtt, report)
    identify = _method(library, method, declared)
    failed: list[str] = []
    for photos in (
        _camera_specimen(camera, shots) if camera else _specimens(names, specimen is not None, failed, as_json)
    ):
        photo_names, pictures = zip(*photos, strict=True)
        answer = identify(pictures)
        kept = keeper.keep(photos, answer, details)
        click.echo((as_json_line if as_json else as_text)(photo_names, answer, details, kept))
    keeper.send()
    if failed:
        raise click.exceptions.Exit(1)


def _photo_names(paths: Sequence[str]) -> list[str]:
    """A folder's videos are passed over, as a phone keeps one beside each live photo."""
    from flawline.files.images import list_images

    names = []
    for path in paths:
        inside = [photo.relative_to(path) for photo in list_images(Path(path))]
        names += [os.path.join(path, photo) for photo in inside] or [path]  # noqa: PTH118 (Path tidies "./")
    return names


def _method(library: "Library", method: str, declared: str | None) -> Callable[[Sequence["Image"]], "Answer"]:
    from flawline.species.names import LONGEST_NAME
    from flawline.species.texture_identifier import TextureIdentifier

    if declared is not None and not 0 < len(declared.strip()) <= LONGEST_NAME:
        raise SettingsError(f"--declared needs a species' name of 1 to {LONGEST_NAME} letters.")
    if method == "network":
        return functools.partial(library.identifier().identify, declared=declared)
    if declared:
        raise SettingsError("--method texture cannot tell an unknown wood, so it cannot judge --declared. Drop one.")
    return TextureIdentifier(library).identify


def _camera_specimen(camera: Path, shots: int) -> Iterator[Photos]:
    from flawline.cli.species.camera_photos import take_photos

    yield [(f"camera {number}", photo) for number, photo in enumerate(take_photos(camera, shots), 1)]


def _specimens(names: Sequence[str], together: bool, failed: list[str], as_json: bool) -> Iterator[Photos]:
    """A photo that cannot be read is told of and noted in `failed`, and the rest go on."""
    from flawline.cli.species.output import tell_failure
    from flawline.files.images import read_image
    from flawline.species.identifier import MOST_SPECIMEN_PHOTOS

    if together and len(names) > MOST_SPECIMEN_PHOTOS:
        raise SettingsError(f"A specimen has at most {MOST_SPECIMEN_PHOTOS} photos, not {len(names)}. Choose fewer.")
    for group in [names] if together else ([name] for name in names):
        photos = []
        for name in group:
            try:
                if Path(name).is_dir():
                    raise InputError(f"{name}: holds no photos. Give a folder with JPEG, PNG or HEIC files.")
                photos.append((name, read_image(Path(name))))
            except InputError as error:
                failed.append(name)
                tell_failure(name, error, as_json)
            if sum(pixels.size for _, pixels in photos) > 3e6 * _MOST_SPECIMEN_MEGAPIXELS:
                raise InputError(f"A specimen has at most {_MOST_SPECIMEN_MEGAPIXELS} megapixels. Give fewer photos.")
        if photos:
            yield photos
