"""`library.json`: which photos a library holds, and of what. Each change gives a new catalogue."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flawline.errors import InputError, SettingsError
from flawline.files.durable import write_durably
from flawline.species.names import LONGEST_NAME, checked_name, is_slip, nearest_name, printable, species_key
from flawline.species.photos import SMALLEST_SIDE_PX

CATALOGUE_NAME = "library.json"
MOST_PHOTOS = 10_000
MOST_OTHER_NAMES = 20
MOST_REMOVED = 1000
_MAX_FILE_MB = 16
_REMEDY = "Copy the library's folder again."

_Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class Photo(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str = Field(pattern=r"^[0-9a-f]{12}$")  # the start of its file's SHA-256
    species: _Name
    name: str  # of the file that it came from
    side_px: int = Field(ge=SMALLEST_SIDE_PX, le=100_000)  # the short side, as it was taken

    def under(self, species: str) -> "Photo":
        return self.model_copy(update={"species": species})


class Catalogue(BaseModel):
    """Format 1 has only `photos`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1, 2]
    photos: tuple[Photo, ...] = Field(max_length=MOST_PHOTOS)
    other_names: dict[_Name, Annotated[tuple[_Name, ...], Field(max_length=MOST_OTHER_NAMES)]] = {}
    removed: tuple[Photo, ...] = ()  # oldest first; their files stay, so that they can be restored

    @property
    def digest(self) -> str:
        """Equal for libraries that hold the same photos under the same species."""
        held = sorted((photo.id, photo.species) for photo in self.photos)
        return hashlib.sha256(repr(held).encode()).hexdigest()[:12]

    def species(self) -> dict[str, list[Photo]]:
        return grouped(self.photos)

    def names(self) -> dict[str, str]:
        """Every name, with the species that it stands for."""
        held = {photo.species: photo.species for photo in self.photos}
        return {other: name for name in held for other in self.other_names.get(name, ())} | held

    def resolve(self, name: str) -> str | None:
        """The species that goes by a name, however it is written."""
        return {species_key(each): species for each, species in self.names().items()}.get(species_key(name))

    def is_main_name(self, name: str) -> bool:
        return species_key(self.resolve(name) or "") == species_key(name)

    def spelt_like(self, name: str) -> str | None:
        """A name of another species that this one may be a slip for."""
        own = self.resolve(name)
        return next((each for each, species in self.names().items() if species != own and is_slip(name, each)), None)

    def chosen(self, name: str) -> tuple[Photo, ...]:
        """A photo by its id, or the photos of a species."""
        species = self.resolve(name)
        if found := tuple(photo for photo in self.photos if name == photo.id or species == photo.species):
            return found
        raise self._not_found(name, "species or photo")

    def with_photos(self, added: Sequence[Photo]) -> "Catalogue":
        if len(self.photos) + len(added) > MOST_PHOTOS:
            raise InputError(f"A library holds at most {MOST_PHOTOS} photos. Remove some, or start another.")
        ids = {photo.id for photo in added}
        removed = tuple(photo for photo in self.removed if photo.id not in ids)
        return self._changed(photos=(*self.photos, *added), removed=removed)

    def without(self, name: str) -> "Catalogue":
        gone = dict.fromkeys(self.chosen(name))
        photos = tuple(photo for photo in self.photos if photo not in gone)
        return self._changed(photos=photos, removed=(*self.removed, *gone)[-max(MOST_REMOVED, len(gone)) :])

    def restored(self, name: str) -> "Catalogue":
        """Brings back a removed photo by its id, or all those of a species."""
        key = species_key(name)
        back = [photo for photo in self.removed if name == photo.id or key == species_key(photo.species)]
        if not back:
            raise SettingsError(f"No photo or species {printable(name)} is among those removed. List the library.")
        return self.with_photos([photo.under(self.resolve(back[0].species) or back[0].species) for photo in back])

    def renamed(self, name: str, new_name: str) -> "Catalogue":
        """The old name is dropped: it may have been another wood's, whose papers would then be confirmed."""
        species, new_name = self._held(name), checked_name(new_name)
        if (other := self.resolve(new_name)) not in (None, species):
            raise SettingsError(f"{new_name} is already a name of {other}. If they are one species, merge them.")
        return self._refiled(species, new_name)

    def merged(self, name: str, into: str) -> "Catalogue":
        species, into = self._held(name), self._held(into)
        if species == into:
            raise SettingsError(f"Both names stand for {into} already. Choose two species.")
        return self._refiled(species, into)

    def moved(self, photo_id: str, species: str) -> "Catalogue":
        if all(photo.id != photo_id for photo in self.photos):
            raise SettingsError(f"The library has no photo {printable(photo_id)}. List it to see the photos' ids.")
        species = self.resolve(species) or checked_name(species)
        return self._changed(photos=tuple(each.under(species) if each.id == photo_id else each for each in self.photos))

    def also_named(self, name: str, others: Iterable[str]) -> "Catalogue":
        """Sets all the other names of a species."""
        species = self._held(name)
        unique = {species_key(other): checked_name(other) for other in others}
        unique.pop(species_key(species), None)
        if len(unique) > MOST_OTHER_NAMES:
            raise SettingsError(f"A species has at most {MOST_OTHER_NAMES} other names. Give fewer.")
        for other in unique.values():
            if (owner := self.resolve(other)) not in (None, species):
                raise SettingsError(f"{other} is already a name of {owner}. If they are one species, merge them.")
        return self._changed(other_names=self.other_names | {species: tuple(unique.values())})

    def with_other_name(self, name: str, other: str) -> "Catalogue":
        return self.also_named(name, [*self.other_names.get(self._held(name), ()), other])

    def without_other_name(self, other: str) -> "Catalogue":
        species = self._held(other)
        if self.is_main_name(other):
            raise SettingsError(f"{species} is the species' main name. Rename it.")
        return self.also_named(
            species, [each for each in self.other_names[species] if species_key(each) != species_key(other)]
        )

    def _refiled(self, species: str, target: str) -> "Catalogue":
        def refiled(photos: Sequence[Photo]) -> tuple[Photo, ...]:
            return tuple(photo.under(target) if photo.species == species else photo for photo in photos)

        others = [name for name, owner in self.names().items() if owner in (species, target) and name != owner]
        return self._changed(photos=refiled(self.photos), removed=refiled(self.removed)).also_named(target, others)

    def _changed(self, **fields: object) -> "Catalogue":
        """A removed species keeps its other names for its return, unless one is in use by then."""
        changed = self.model_copy(update=fields)
        held = changed.species()
        taken = {species_key(name): species for name, species in self.names().items() if species in held}
        taken |= {species_key(name): name for name in held}
        kept = {photo.species for photo in (*changed.photos, *changed.removed)}
        other_names = {
            species: free
            for species, others in changed.other_names.items()
            if species in kept
            and (free := tuple(name for name in others if taken.get(species_key(name), species) == species))
        }
        return changed.model_copy(update={"format": 2, "other_names": other_names})

    def _held(self, name: str) -> str:
        if (species := self.resolve(name)) is None:
            raise self._not_found(name, "species")
        return species

    def _not_found(self, name: str, kind: str) -> SettingsError:
        guess = nearest_name(name, self.names())
        remedy = f"The nearest name is {guess}." if guess else "List it to see what it has."
        return SettingsError(f"The library has no {kind} {printable(name)}. {remedy}")


EMPTY = Catalogue(format=2, photos=())


def grouped(photos: Iterable[Photo]) -> dict[str, list[Photo]]:
    """By species, in the order of the alphabet."""
    groups: dict[str, list[Photo]] = {}
    for photo in photos:
        groups.setdefault(photo.species, []).append(photo)
    return {name: groups[name] for name in sorted(groups, key=species_key)}


def read_catalogue(folder: Path, shown: str | None = None) -> Catalogue:
    """Errors call the folder `shown`, if that is given."""
    file, path = folder / CATALOGUE_NAME, Path(shown or folder, CATALOGUE_NAME)
    if not file.is_file():
        raise SettingsError(
            f"{path.parent}: not a species library, as it has no {CATALOGUE_NAME}. `flawline enrol` makes one."
        )
    if file.stat().st_size > _MAX_FILE_MB * 2**20:
        raise InputError(f"{path}: over the limit of {_MAX_FILE_MB} MB. {_REMEDY}")
    try:
        return Catalogue.model_validate_json(file.read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8, or copy the library's folder again.") from error
    except ValidationError as error:
        if any(problem["loc"] == ("format",) and problem["type"] == "literal_error" for problem in error.errors()):
            raise InputError(f"{path}: saved in a format that this flawline does not know. Update flawline.") from error
        problem = error.errors()[0]
        raise InputError(f"{path}: {' '.join([*map(str, problem['loc']), problem['msg']])}. {_REMEDY}") from error


def catalogue_bytes(catalogue: Catalogue) -> bytes:
    return catalogue.model_dump_json(indent=1).encode() + b"\n"


def write_catalogue(folder: Path, catalogue: Catalogue) -> None:
    write_durably(folder / CATALOGUE_NAME, catalogue_bytes(catalogue))
