"""`library.json`: which photos a library holds, and of what."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flawline.errors import InputError, SettingsError
from flawline.files.durable import write_durably
from flawline.species.photos import SMALLEST_SIDE_PX

CATALOGUE_NAME = "library.json"
MOST_PHOTOS = 10_000
LONGEST_NAME = 200
_MAX_FILE_MB = 16
_REMEDY = "Copy the library's folder again."


class Photo(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str = Field(pattern=r"^[0-9a-f]{12}$")  # the start of its file's SHA-256
    species: str = Field(min_length=1, max_length=LONGEST_NAME)
    name: str  # of the file that it came from
    side_px: int = Field(ge=SMALLEST_SIDE_PX, le=100_000)  # the short side, as it was taken


class _Catalogue(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1]
    photos: tuple[Photo, ...] = Field(max_length=MOST_PHOTOS)


def read_catalogue(folder: Path) -> tuple[Photo, ...]:
    path = folder / CATALOGUE_NAME
    if not path.is_file():
        raise SettingsError(
            f"{folder}: not a species library, as it has no {CATALOGUE_NAME}. `flawline enrol` makes one."
        )
    if path.stat().st_size > _MAX_FILE_MB * 2**20:
        raise InputError(f"{path}: over the limit of {_MAX_FILE_MB} MB. {_REMEDY}")
    try:
        return _Catalogue.model_validate_json(path.read_bytes().decode("utf-8-sig")).photos
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8, or copy the library's folder again.") from error
    except ValidationError as error:
        if any(problem["loc"] == ("format",) and problem["type"] == "literal_error" for problem in error.errors()):
            raise InputError(f"{path}: saved in a format that this flawline does not know. Update flawline.") from error
        problem = error.errors()[0]
        raise InputError(f"{path}: {' '.join([*map(str, problem['loc']), problem['msg']])}. {_REMEDY}") from error


def write_catalogue(folder: Path, photos: tuple[Photo, ...]) -> None:
    write_durably(
        folder / CATALOGUE_NAME, _Catalogue(format=1, photos=photos).model_dump_json(indent=1).encode() + b"\n"
    )


def printable(text: str) -> str:
    """Without control characters or undecodable bytes, and with accents written one way."""
    return "".join(letter if letter.isprintable() else " " for letter in unicodedata.normalize("NFC", text)).strip()


def nearest_name(name: str, names: Iterable[str], likeness: float = 0.8) -> str | None:
    """The one that `name` may be a slip for."""
    by_key = {species_key(each): each for each in names}
    return next((by_key[key] for key in difflib.get_close_matches(species_key(name), by_key, 1, likeness)), None)


def species_key(name: str) -> str:
    """`Tectona grandis` and `tectona_grandis` are one species."""
    return re.sub(r"[\s_-]+", " ", printable(name).casefold()).strip()
