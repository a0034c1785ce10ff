"""`flawline enrol`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.errors import InputError, SettingsError

if TYPE_CHECKING:
    from flawline.species.library import Enrolment, Library
    from flawline.types import Image

_NEW_SPECIES_NAMED = 10
_SLIP_LIKENESS = 0.92  # one letter in thirteen; two species of one genus differ by more


@click.command("enrol")
@click.option(
    "-m",
    "--library",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The library's folder; made if new.",
)
@click.option("--species", metavar="NAME", help="All the photos show this species.")
@click.option(
    "--camera", metavar="STATION.yaml", type=click.Path(path_type=Path), help="Take the photos with this rig."
)
@click.option("--shots", type=click.IntRange(1, 100), default=3, help="How many photos --camera takes.")
@click.option("--list", "listing", is_flag=True, help="Show the species and their photos.")
@click.option("--remove", "removals", metavar="NAME", multiple=True, help="Remove a species, or a photo by its id.")
@click.argument("paths", metavar="[DIR]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
def command(
    folder: Path,
    species: str | None,
    camera: Path | None,
    shots: int,
    listing: bool,
    removals: tuple[str, ...],
    paths: tuple[Path, ...],
) -> None:
    """Make or change a library of wood species. DIR holds one folder of end-grain photos for each species.

    Example: flawline enrol -m timbers photos/
    """
    from flawline.species.catalogue import CATALOGUE_NAME
    from flawline.species.library import Library

    if not (paths or camera or listing or removals):
        raise SettingsError("Give a folder of photos to enrol, or one of --camera, --list and --remove.")
    if camera and not species:
        raise SettingsError("--camera needs --species NAME, to know what it is shown.")
    files = [entry for path in paths for entry in _labelled_files(path, species, folder)]
    is_new = not (folder / CATALOGUE_NAME).exists()
    library = Library(folder, create=bool(paths or camera))
    if is_new:
        click.echo(f"Made a new library, {folder}.")
    for name in removals:
        gone = library.remove(name)
        click.echo(f"Removed {counted_photos(len(gone))} of {gone[0].species}.")
    problems = _enrol(library, files, _camera_pictures(camera, species, shots)) if paths or camera else []
    if listing:
        _list(library)
    click.echo(f"{folder} holds {counted_photos(len(library.photos))} of {len(library.species())} species.")
    if problems:
        raise click.exceptions.Exit(1)


def counted_photos(count: int) -> str:
    return f"{count} photo{'' if count == 1 else 's'}"


def _labelled_files(path: Path, species: str | None, library: Path) -> list[tuple[str, Path]]:
    from flawline.files.images import list_images

    files = list_images(path) if path.is_dir() else [path]
    files = [file for file in files if not file.resolve().is_relative_to(library.resolve())]
    if not files:
        raise InputError(
            f"{path}: holds no photos outside the library. Give a folder with one folder for each species."
        )
    if species:
        return [(species, file) for file in files]
    if loose := [file for file in files if path in (file, file.parent)]:
        raise SettingsError(
            f"{loose[0]}: nothing tells its species. Put it in a folder of that name inside the one that you give, "
            "or add --species NAME."
        )
    return [(file.relative_to(path).parts[0], file) for file in files]


def _camera_pictures(camera: Path | None, species: str | None, shots: int) -> list[tuple[str, str, "Image"]]:
    if not (camera and species):
        return []
    from flawline.cli.species.camera_photos import take_photos

    return [(species, f"camera {number}", photo) for number, photo in enumerate(take_photos(camera, shots), 1)]


def _enrol(
    library: "Library", files: Sequence[tuple[str, Path]], taken: Sequence[tuple[str, str, "Image"]]
) -> list[str]:
    from flawline.cli.progress import progress_bar
    from flawline.files.images import read_image

    problems: list[str] = []

    def pictures() -> Iterator[tuple[str, str, "Image"]]:
        yield from taken
        for species, file in files:
            try:
                yield species, f"{file.parent.name}/{file.name}", read_image(file)
            except InputError as error:
                problems.append(str(error))
            progress.advance(task)

    earlier = list(library.species())
    with progress_bar() as progress:
        task = progress.add_task("Enrolling", total=2 * len(files) + len(taken))
        result = library.enrol(pictures(), lambda: progress.advance(task))
    problems += result.refused
    _tell(result, problems)
    _tell_new_species([name for name in library.species() if name not in earlier], earlier)
    return problems


def _tell(result: "Enrolment", problems: Sequence[str]) -> None:
    for problem in problems:
        click.echo(f"Error: {click.format_filename(problem)}", err=True)
    for doubt in result.doubts:
        click.echo(f"Added, but poorer than the rest: {doubt}", err=True)
    known = f"; {result.known} already there" if result.known else ""
    click.echo(f"Added {counted_photos(len(result.added))}{known}.")


def _tell_new_species(new: Sequence[str], earlier: Sequence[str]) -> None:
    """A slip of the finger, or a folder one level too high, makes a species that nobody meant."""
    from flawline.species.catalogue import nearest_name

    if new:
        more = f", and {len(new) - _NEW_SPECIES_NAMED} more" if len(new) > _NEW_SPECIES_NAMED else ""
        click.echo(f"New species: {', '.join(new[:_NEW_SPECIES_NAMED])}{more}.")
    for at, name in enumerate(new):
        if twin := nearest_name(name, [*earlier, *new[:at]], _SLIP_LIKENESS):
            click.echo(
                f"{name} is spelt almost like {twin}. If they are one species, --remove it and enrol again.", err=True
            )


def _list(library: "Library") -> None:
    from flawline.species.catalogue import printable

    for species, photos in library.species().items():
        click.secho(printable(species), bold=True)
        for photo in photos:
            click.echo(f"  {photo.id}  {printable(photo.name)}")
