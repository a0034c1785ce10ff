"""A library of wood species: one folder, which can be copied as it is."""

import fcntl
import functools
import hashlib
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
    LONGEST_NAME,
    MOST_PHOTOS,
    Photo,
    nearest_name,
    printable,
    read_catalogue,
    species_key,
    write_catalogue,
)
from flawline.species.identifier import Identifier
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


class Library:
    """Each use sees the folder as it is then, so a page and a command may share one."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if create and not (folder / CATALOGUE_NAME).exists():
            folder.mkdir(parents=True, exist_ok=True)
            with self._locked():
                self._create()
        read_catalogue(folder)

    @property
    def photos(self) -> tuple[Photo, ...]:
        return read_catalogue(self.folder)

    @property
    def digest(self) -> str:
        """Equal for libraries that hold the same photos under the same species."""
        entries = sorted((photo.id, photo.species) for photo in self.photos)
        return hashlib.sha256(repr(entries).encode()).hexdigest()[:12]

    def species(self) -> dict[str, list[Photo]]:
        grouped: dict[str, list[Photo]] = {}
        for photo in sorted(self.photos, key=lambda photo: species_key(photo.species)):
            grouped.setdefault(photo.species, []).append(photo)
        return grouped

    def path_of(self, photo: Photo) -> Path:
        return photo_path(self.folder, photo)

    def enrol(
        self, pictures: Iterable[tuple[str, str, Image]], advance: Callable[[], object] = lambda: None
    ) -> Enrolment:
        """Each is a species, a name to know the photo by, and its pixels. `advance` is called for each one added."""
        with self._locked():
            photos = {photo.id: photo for photo in self.photos}
            spellings = {species_key(photo.species): photo.species for photo in photos.values()}
            added, refused, known = [], [], 0
            for species, name, pixels in pictures:
                spelling = spellings.setdefault(species_key(species), printable(species))
                try:
                    photo = self._keep(spelling, printable(name), pixels, photos)
                except InputError as error:
                    refused.append(f"{printable(name)}: {error}.")
                    continue
                if photo.id in photos:
                    known += 1
                else:
                    photos[photo.id] = photo
                    added.append(photo)
            references = _load(self.folder, added, advance)
            write_catalogue(self.folder, tuple(photos.values()))
        return Enrolment(tuple(added), known, tuple(refused), self._doubts(references))

    def remove(self, name: str) -> tuple[Photo, ...]:
        """Remove a photo by its id, or a whole species."""
        with self._locked():
            photos = self.photos
            gone = {
                photo: None for photo in photos if name == photo.id or species_key(name) == species_key(photo.species)
            }
            if not gone:
                guess = nearest_name(name, {photo.species for photo in photos})
                remedy = f"The nearest name is {guess}." if guess else "List it to see what it has."
                raise SettingsError(f"{self.folder} has no species or photo {printable(name)}. {remedy}")
            write_catalogue(self.folder, tuple(photo for photo in photos if photo not in gone))
            for photo in gone:
                delete_reference(self.folder, photo)
        return tuple(gone)

    def references(self) -> list[Reference]:
        return _load(self.folder, self._some_photos())

    def identifier(self) -> Identifier:
        """For the library as it is now; threads may share it."""
        return _identifier(self.folder, self._some_photos())

    def identify(self, pictures: Sequence[Image], declared: str | None = None) -> Answer:
        return self.identifier().identify(pictures, declared)

    def _create(self) -> None:
        if (self.folder / CATALOGUE_NAME).exists():
            return
        if any(not path.name.startswith(".") for path in self.folder.iterdir()):
            raise SettingsError(f"{self.folder}: holds other files and is no library. Give a new or empty folder.")
        write_catalogue(self.folder, ())

    def _keep(self, species: str, name: str, pixels: Image, photos: dict[str, Photo]) -> Photo:
        side_px = short_side_px(pixels)
        if not species_key(species) or len(species) > LONGEST_NAME:
            raise InputError(f"a species needs a name of 1 to {LONGEST_NAME} letters")
        if side_px < SMALLEST_SIDE_PX:
            raise InputError(TOO_SMALL)
        if fault := fault_of(measure_quality(working_view(pixels, working_side_px(side_px))), LEAST_USABLE):
            raise InputError(fault)
        content = kept_copy(pixels)
        photo = Photo(id=photo_id(content), species=species, name=name[-LONGEST_NAME:], side_px=side_px)
        if (twin := photos.get(photo.id, photo)).species != species:
            raise InputError(f"already enrolled as {twin.species}; remove photo {twin.id} first")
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

    def _some_photos(self) -> tuple[Photo, ...]:
        if not (photos := self.photos):
            raise SettingsError(f"{self.folder}: the library is empty. Enrol some photos first.")
        return photos

    @contextmanager
    def _locked(self) -> Iterator[None]:
        handle = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)


@functools.lru_cache(maxsize=2)
def _identifier(folder: Path, photos: tuple[Photo, ...]) -> Identifier:
    return Identifier(_load(folder, photos))


def _load(folder: Path, photos: Sequence[Photo], advance: Callable[[], object] = lambda: None) -> list[Reference]:
    references = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for reference in pool.map(functools.partial(load_reference, folder), photos):
            references.append(reference)
            advance()
    return references
