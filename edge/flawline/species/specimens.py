"""A specimen: its photos, the answer that they got, and what the inspector noted."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from flawline.errors import SettingsError
from flawline.files.images import encode_image
from flawline.reporting.messages import valid_text
from flawline.species.answers import Answer
from flawline.species.library import Edition
from flawline.species.photos import short_side_px
from flawline.types import Image

EVIDENCE_SIDE_PX = 3072  # a phone's usual 12 megapixels stay whole
_LONGEST = {"note": 2000, "reason": 2000}
_LONGEST_OTHER = 200


@dataclass(frozen=True)
class SpecimenDetails:
    name: str | None = None
    lot: str | None = None
    operator: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        for field, text in vars(self).items():
            stored_text(field, text)


@dataclass(frozen=True, eq=False)
class Specimen:
    photos: Sequence[bytes]  # each an `evidence_copy`
    photo_names: Sequence[str]
    answer: Answer
    library: Edition
    details: SpecimenDetails


def evidence_copy(picture: Image) -> bytes:
    """A JPEG of the whole frame."""
    if (zoom := EVIDENCE_SIDE_PX / short_side_px(picture)) < 1:
        picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return encode_image(picture, quality=95)


def stored_text(field: str, text: str | None) -> str | None:
    if len(text or "") > (longest := _LONGEST.get(field, _LONGEST_OTHER)):
        raise SettingsError(f"The specimen's {field} is over the limit of {longest} letters. Shorten it.")
    return valid_text(text or "").strip() or None
