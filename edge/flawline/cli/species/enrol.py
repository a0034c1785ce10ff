"""`flawline enrol`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.errors import InputError, SettingsError

if TYPE_CHECKING:
    from flawline.species.catalogue import Catalogue
    from flawline.species.library import Enrolment, Library
    from flawline.types import Image

_NEW_SPECIES_NAMED = 10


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
@click.option("--list", "listing", is_flag=True, help="Show the species, their photos, and where the library is weak.")
@click.option("--remove", metavar="NAME", multiple=True, help="Remove a species, or a photo by its id.")
@click.option("--restore", metavar="NAME", multiple=True, help="Undo --remove.")
@click.option("--rename", metavar="OLD NEW", nargs=2, multiple=True, help="Give a species another main name.")
@click.option("--merge", metavar="NAME INTO", nargs=2, multiple=True, help="Make two species one.")
@click.option("--move", metavar="PHOTO SPECIES", nargs=2, multiple=True, help="File a photo under another species.")
@click.option("--also", metavar="SPECIES NAME", nargs=2, multiple=True, help="Add a common or scientific name.")
@click.option("--drop-name", metavar="NAME", multiple=True, help="Undo --also.")
@click.option(
    "--import",
    "imports",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Merge another library's folder or zip into this one.",
)
@click.option("--export", type=click.Path(dir_okay=False, path_type=Path), help="Write the library to this .zip file.")
@click.argument("paths", metavar="[DIR]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
def command(
    folder: Path,
    species: str | None,
    camera: Path | None,
    shots: int,
    listing: bool,
    imports: tuple[Path, ...],
    export: Path | None,
    paths: tuple[Path, ...],
    **edits: tuple,
) -> None:
    """Make or change a library of wood species. DIR holds one folder of end-grain photos for each species.

    Example: flawline enrol -m timbers photos/
    """
    from flawline.cli.species.library_edits import apply_edits, list_library
    from flawline.files.durable import write_durably
    from flawline.species.exchange import exported
    from flawline.species.library import Library, is_library

    if not (paths or camera or imports or listing or export or any(edits.values())):
        raise SettingsError("Give a folder of photos to enrol, or an option such as --list or --remove. See --help.")
    if camera and not species:
        raise SettingsError("--camera needs --species NAME, to know what it is shown.")
    if export and export.suffix.lower() != ".zip":
        raise SettingsError(f"--export {export}: the library goes into a zip file. Give a name that ends in .zip.")
    files = [entry for path in paths for entry in _labelled_files(path, species, folder)]
    is_new = not is_library(folder)
    library = Library(folder, create=bool(paths or camera or imports))
    if is_new:
        click.echo(f"Made a new library, {folder}.")
    apply_edits(library, {"remove": edits.pop("remove")})  # first, so that one command can replace a species' photos
    earlier = library.catalogue
    problems = _enrol(library, files, _camera_pictures(camera, species, shots)) if paths or camera else []
    problems += [problem for source in imports for problem in _import(library, source)]
    _tell_new_species(library.catalogue, earlier)
    apply_edits(library, edits)
    if listing:
        list_library(library)
    if export:
        write_durably(export, exported(library))
        click.echo(f"Wrote {export}.")
    catalogue = library.catalogue
    click.echo(f"{folder} holds {counted_photos(len(catalogue.photos))} of {len(catalogue.species())} species.")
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

    with progress_bar() as progress:
        task = progress.add_task("Enrolling", total=2 * len(files) + len(taken))
        result = library.enrol(pictures(), lambda: progress.advance(task))
    problems += result.refused
    _tell(result, problems)
    return problems


def _import(library: "Library", source: Path) -> Sequence[str]:
    from flawline.cli.progress import progress_bar
    from flawline.species.exchange import import_library

    with progress_bar() as progress:
        progress.add_task("Merging", total=None)
        result = import_library(library, source, str(source))
    _tell(result, result.refused)
    return result.refused


def _tell(result: "Enrolment", problems: Sequence[str]) -> None:
    for problem in problems:
        click.echo(f"Error: {click.format_filename(problem)}", err=True)
    for doubt in result.doubts:
        click.echo(f"Added, but poorer than the rest: {doubt}", err=True)
    known = f"; {result.known} already there" if result.known else ""
    click.echo(f"Added {counted_photos(len(result.added))}{known}.")


def _tell_new_species(catalogue: "Catalogue", earlier: "Catalogue") -> None:
    """A slip of the finger, or a folder one level too high, makes a species that nobody meant."""
    known = earlier.species()
    if new := [name for name in catalogue.species() if name not in known]:
        more = f", and {len(new) - _NEW_SPECIES_NAMED} more" if len(new) > _NEW_SPECIES_NAMED else ""
        click.echo(f"New species: {', '.join(new[:_NEW_SPECIES_NAMED])}{more}.")
    for name in new:
        if twin := catalogue.spelt_like(name):
            click.echo(f"{name} is spelt almost like {twin}. If they are one species, --merge them.", err=True)
