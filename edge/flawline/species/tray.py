"""Photos and answers that are on a screen but not yet saved. They outlast a reload and a restart."""

import functools
import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.files.images import decode_image
from flawline.species.answers import Answer
from flawline.species.identifier import PhotoFeatures, extract_features
from flawline.species.library import Edition, Library
from flawline.species.specimens import Specimen, SpecimenDetails, evidence_copy
from flawline.types import Image

MOST_HELD = 100  # of photos, and of answers


class NotHeldError(InputError):
    """It was saved, or newer ones took its place."""


@dataclass(frozen=True)
class HeldPhoto:
    id: str
    name: str


@dataclass(frozen=True)
class HeldAnswer:
    id: str  # becomes its record's, so that it cannot be saved twice
    photos: tuple[HeldPhoto, ...]
    answer: Answer
    library: Edition


class Tray:
    def __init__(self, state: Path) -> None:
        self._folder = state / "unsaved"
        self._features = functools.lru_cache(MOST_HELD)(self._extract)

    def add(self, name: str, pixels: Image) -> HeldPhoto:
        photo = HeldPhoto(uuid.uuid4().hex, name)
        self._hold(photo.id, ".jpg", evidence_copy(pixels))
        return photo

    def jpeg(self, photo_id: str) -> bytes:
        return self._read(photo_id, ".jpg")

    def pixels(self, photo_id: str) -> Image:
        return decode_image(self.jpeg(photo_id), "photo")

    def holds(self, photo_id: str) -> bool:
        return self._path(photo_id, ".jpg").is_file()

    def ask(self, library: Library, photos: Sequence[HeldPhoto], declared: str | None) -> HeldAnswer:
        edition, identifier = library.edition, library.identifier()
        answer = identifier.answer([self._features(photo.id, identifier.usual_side_px) for photo in photos], declared)
        held = HeldAnswer(uuid.uuid4().hex, tuple(photos), answer, edition)
        self._hold(held.id, ".json", _answers().dump_json(held))
        return held

    def specimen(self, answer_id: str, details: SpecimenDetails) -> tuple[Specimen, list[str]]:
        """The answer as it was given, whatever has become of the library; and the ids of its photos."""
        held = _answers().validate_json(self._read(answer_id, ".json"))
        photos, names = [self.jpeg(photo.id) for photo in held.photos], [photo.name for photo in held.photos]
        return Specimen(photos, names, held.answer, held.library, details), [photo.id for photo in held.photos]

    def drop(self, photo_ids: Iterable[str]) -> None:
        for photo_id in photo_ids:
            self._path(photo_id, ".jpg").unlink(missing_ok=True)

    def _extract(self, photo_id: str, usual_side_px: float) -> list[PhotoFeatures]:
        return extract_features(self.pixels(photo_id), usual_side_px)

    def _hold(self, held_id: str, suffix: str, content: bytes) -> None:
        """The oldest make room first, since a clock that was set back would make the new one the oldest."""
        for path in sorted(self._folder.glob(f"*{suffix}"), key=_modified_s)[: 1 - MOST_HELD]:
            path.unlink(missing_ok=True)
        write_durably(self._path(held_id, suffix), content)

    def _read(self, held_id: str, suffix: str) -> bytes:
        try:
            return self._path(held_id, suffix).read_bytes()
        except FileNotFoundError:
            raise NotHeldError(
                "These photos were saved, or are no longer held. Clear them, and add them again."
            ) from None

    def _path(self, held_id: str, suffix: str) -> Path:
        return self._folder / f"{held_id if re.fullmatch('[0-9a-f]{32}', held_id) else 'none'}{suffix}"


@functools.cache
def _answers() -> TypeAdapter[HeldAnswer]:
    return TypeAdapter(HeldAnswer)


def _modified_s(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # saved meanwhile, from another screen
        return 0
