"""A library of wood species: one folder, which can be copied as it is."""

import fcntl
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flawline.errors import InputError, SettingsError
from flawline.files.durable import write_durably
from flawline.species.answers import Answer
from flawline.species.catalogue import (
    CATALOGUE_NAME,
    EMPTY,
    MOST_PHOTOS,
    Catalogue,
    Photo,
    read_catalogue,
    write_catalogue,
)
from flawline.species.identifier import Identifier
from flawline.species.names import LONGEST_NAME, checked_name, printable, species_key
from flawline.species.photos import SMALLEST_SIDE_PX, short_side_px, working_side_px, working_view
from flawline.species.quality import LEAST_USABLE, TOO_SMALL, fault_of, limits_from, measure_quality
from flawline.species.references import (
    Reference,
    delete_reference,
    kept_copy,
    load_reference,
    photo_id,
    photo_path,
)
from flawline.types import Image


@dataclass(frozen=True)
class Enrolment:
    added: tuple[Photo, ...]
    known: int  # photos that the library already held
    refused: tuple[str, ...]  # each names the photo, the cause and the remedy
    doubts: tuple[str, ...]  # about photos that were added, but are poorer than the rest


@dataclass(frozen=True)
class Offer:
    """A photo for a library. `prepare` gives its file and its short side as taken, or raises `InputError`."""

    species: str
    name: str
    prepare: Callable[[], tuple[bytes, int]]


@dataclass(frozen=True)
class Edition:
    """A library as it was when it gave an answer."""

    name: str
    digest: str
    species_count: int


class Library:
    """Each use sees the folder as it is then, so a page and a command may share one."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if create and not is_library(folder):
            self._create()
        read_catalogue(folder)

    @property
    def catalogue(self) -> Catalogue:
        return read_catalogue(self.folder)

    @property
    def photos(self) -> tuple[Photo, ...]:
        return self.catalogue.photos

    @property
    def edition(self) -> Edition:
        catalogue = self.catalogue
        return Edition(printable(self.folder.resolve().name), catalogue.digest, len(catalogue.species()))

    def path_of(self, photo: Photo) -> Path:
        return photo_path(self.folder, photo)

    def enrol(
        self, pictures: Iterable[tuple[str, str, Image]], advance: Callable[[], object] = lambda: None
    ) -> Enrolment:
        """Each is a species, a name to know the photo by, and its pixels. `advance` is called for each one added."""
        offers = (Offer(species, name, functools.partial(prepared, pixels)) for species, name, pixels in pictures)
        return self.take(offers, advance)

    def take(self, offers: Iterable[Offer], advance: Callable[[], object] = lambda: None) -> Enrolment:
        with self._locked():
            catalogue = self.catalogue
            photos = {photo.id: photo for photo in catalogue.photos}
            spellings = {species_key(name): species for name, species in catalogue.names().items()}
            added, refused, known = [], [], 0
            for offer in offers:
                try:
                    species = spellings.setdefault(species_key(offer.species), checked_name(offer.species))
                    photo = self._keep(species, offer, photos)
                except (InputError, SettingsError) as error:
                    refused.append(f"{printable(offer.name)}: {str(error).rstrip('.')}.")
                    continue
                if photo.id in photos:
                    known += 1
                else:
                    photos[photo.id] = photo
                    added.append(photo)
            references = _load(self.folder, added, advance)
            if added:
                write_catalogue(self.folder, catalogue.with_photos(added))
        return Enrolment(tuple(added), known, tuple(refused), self._doubts(references))

    def change(self, edit: Callable[[Catalogue], Catalogue]) -> None:
        """All of `edit` is made, or none. Files go once their photos can no longer be restored."""
        with self._locked():
            before = self.catalogue
            after = edit(before)
            write_catalogue(self.folder, after)
            kept = {photo.id for photo in (*after.photos, *after.removed)}
            for photo in (*before.photos, *before.removed):
                if photo.id not in kept:
                    delete_reference(self.folder, photo)

    def references(self) -> list[Reference]:
        return _load(self.folder, self._not_empty().photos)

    def identifier(self) -> Identifier:
        """For the library as it is now; threads may share it."""
        catalogue = self._not_empty()
        return _identifier(self.folder, catalogue.photos, tuple(catalogue.names().items()))

    def identify(self, pictures: Sequence[Image], declared: str | None = None) -> Answer:
        return self.identifier().identify(pictures, declared)

    def _create(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"{self.folder}: {error.strerror}. Choose a folder that can be written.") from error
        with self._locked():
            if is_library(self.folder):
                return
            if any(not path.name.startswith(".") for path in self.folder.iterdir()):
                raise SettingsError(f"{self.folder}: holds other files and is no library. Give a new or empty folder.")
            write_catalogue(self.folder, EMPTY)

    def _keep(self, species: str, offer: Offer, photos: dict[str, Photo]) -> Photo:
        content, side_px = offer.prepare()
        photo = Photo(
            id=photo_id(content), species=species, name=printable(offer.name)[-LONGEST_NAME:], side_px=side_px
        )
        if (twin := photos.get(photo.id, photo)).species != species:
            raise InputError(f"already enrolled as {twin.species}; if that is wrong, move photo {twin.id}")
        if photo.id not in photos and len(photos) >= MOST_PHOTOS:
            raise InputError(f"a library holds at most {MOST_PHOTOS} photos; remove some, or start another")
        write_durably(self.path_of(photo), content)
        return photo

    def _doubts(self, added: Sequence[Reference]) -> tuple[str, ...]:
        if not added:
            return ()
        limits = limits_from([reference.quality for reference in self.references()])
        faults = ((each.photo, fault_of(each.quality, limits)) for each in added)
        return tuple(f"{photo.name} (photo {photo.id}): {fault}." for photo, fault in faults if fault)

    def _not_empty(self) -> Catalogue:
        if not (catalogue := self.catalogue).photos:
            raise SettingsError(f"{self.folder}: the library is empty. Enrol some photos first.")
        return catalogue

    @contextmanager
    def _locked(self) -> Iterator[None]:
        handle = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)


def is_library(folder: Path) -> bool:
    return (folder / CATALOGUE_NAME).exists()


def prepared(pixels: Image) -> tuple[bytes, int]:
    """A photo as a library keeps it, and its short side. Raises if it is of no use to any."""
    side_px = short_side_px(pixels)
    if side_px < SMALLEST_SIDE_PX:
        raise InputError(TOO_SMALL)
    if fault := fault_of(measure_quality(working_view(pixels, working_side_px(side_px))), LEAST_USABLE):
        raise InputError(fault)
    return kept_copy(pixels), side_px


@functools.lru_cache(maxsize=2)
def _identifier(folder: Path, photos: tuple[Photo, ...], names: tuple[tuple[str, str], ...]) -> Identifier:
    return Identifier(_load(folder, photos), dict(names))


def _load(folder: Path, photos: Sequence[Photo], advance: Callable[[], object] = lambda: None) -> list[Reference]:
    references = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for reference in pool.map(functools.partial(load_reference, folder), photos):
            references.append(reference)
            advance()
    return references
