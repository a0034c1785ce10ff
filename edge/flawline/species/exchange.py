"""A library as one file for a colleague, and another's library merged into one's own."""

import functools
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flawline.errors import InputError, SettingsError
from flawline.files.archives import unpack, zipped
from flawline.files.images import decode_image
from flawline.species.catalogue import (
    CATALOGUE_NAME,
    Catalogue,
    Photo,
    catalogue_bytes,
    read_catalogue,
)
from flawline.species.library import Enrolment, Library, Offer, prepared
from flawline.species.references import photo_path, read_photo


def exported(library: Library) -> Iterator[bytes]:
    """A zip of the folder, without the removed photos and the features."""
    catalogue = library.catalogue
    other_names = {name: catalogue.other_names[name] for name in catalogue.species() if name in catalogue.other_names}
    shared = Catalogue(format=2, photos=catalogue.photos, other_names=other_names)
    photos = [(str(photo_path(Path(), photo)), library.path_of(photo)) for photo in catalogue.photos]
    return zipped([(CATALOGUE_NAME, catalogue_bytes(shared)), *photos])


def import_library(library: Library, source: Path, name: str) -> Enrolment:
    """`source` is a library's folder or zip, which errors call `name`. Species that share a name become one."""
    if not source.is_dir():
        with tempfile.TemporaryDirectory(prefix=".import-", dir=library.folder) as scratch:
            unpack(source, Path(scratch, "theirs"), CATALOGUE_NAME, name, "species library")
            return import_library(library, Path(scratch, "theirs"), name)
    own, theirs = library.catalogue, read_catalogue(source, name)
    targets = {species: _target(own, species, theirs) for species in theirs.species()}
    result = library.take(
        Offer(targets[each.species], each.name, functools.partial(_checked, source, each)) for each in theirs.photos
    )
    library.change(lambda catalogue: _with_their_names(catalogue, theirs, targets))
    return result


def _target(own: Catalogue, species: str, theirs: Catalogue) -> str:
    """One side's main name must be among the other's names: two species may share a trade name."""
    by_other_name = (name for name in theirs.other_names.get(species, ()) if own.is_main_name(name))
    return own.resolve(species) or next(by_other_name, species)


def _with_their_names(catalogue: Catalogue, theirs: Catalogue, targets: dict[str, str]) -> Catalogue:
    for name, species in theirs.names().items():
        if (target := catalogue.resolve(targets[species])) and not catalogue.resolve(name):
            with suppress(SettingsError):  # it has all the names that it may
                catalogue = catalogue.with_other_name(target, name)
    return catalogue


def _checked(folder: Path, photo: Photo) -> tuple[bytes, int]:
    """The file stays as it is, so that it keeps its id and is never added twice."""
    try:
        content = read_photo(folder, photo)
    except InputError:
        raise InputError(f"photo {photo.id} is missing or damaged; ask for the library again") from None
    prepared(decode_image(content, f"photo {photo.id}"))
    return content, photo.side_px
