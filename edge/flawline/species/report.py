"""A specimen, and its report as one page that needs no other file."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import jinja2

from flawline.errors import SettingsError
from flawline.files.images import encode_image, read_image
from flawline.species.answers import Answer
from flawline.species.library import Library
from flawline.species.photos import short_side_px, with_short_side
from flawline.types import Image

_PRINTED_SIDE_PX = 512
_LONGEST = {"name": 200, "lot": 200, "operator": 200, "note": 2000}


@dataclass(frozen=True)
class SpecimenDetails:
    name: str | None = None
    lot: str | None = None
    operator: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        for field, longest in _LONGEST.items():
            if len(getattr(self, field) or "") > longest:
                raise SettingsError(f"The specimen's {field} is over the limit of {longest} letters. Shorten it.")


@dataclass(frozen=True, eq=False)
class Specimen:
    pictures: Sequence[Image]
    answer: Answer
    details: SpecimenDetails = SpecimenDetails()
    photo_names: Sequence[str] = ()  # of the pictures' files, where known


def render_report(specimen: Specimen, library: Library, time: datetime, record_id: str | None = None) -> bytes:
    """HTML in UTF-8."""
    source = files("flawline.species").joinpath("report.html").read_text("utf-8")
    shown = list(specimen.answer.candidates)
    if (declared := specimen.answer.declared_candidate) and declared not in shown:
        shown.append(declared)
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
        answer=specimen.answer,
        details=specimen.details,
        photos=zip(map(_embedded, specimen.pictures), specimen.answer.faults, strict=True),
        candidates=[(each, _embedded(read_image(each.photo_path))) for each in shown],
        photo_names=[Path(name).name for name in specimen.photo_names],
        library=library,
        time=f"{time.astimezone():%Y-%m-%d %H:%M} (UTC{time.astimezone():%z})",
        record_id=record_id,
    )
    return page.encode(errors="replace")


def _embedded(picture: Image) -> str:
    small = with_short_side(picture, min(short_side_px(picture), _PRINTED_SIDE_PX))
    return "data:image/jpeg;base64," + base64.b64encode(encode_image(small, quality=85)).decode()
