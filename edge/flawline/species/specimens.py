"""Keeps a specimen in a state folder: its photos, its report, and a message that waits for the broker."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flawline.files.durable import write_durably
from flawline.files.images import encode_image
from flawline.reporting.messages import Identification, IdentificationMessage
from flawline.species.library import Library
from flawline.species.report import Specimen, render_report

REPORT_NAME = "report.html"


@dataclass(frozen=True)
class SavedSpecimen:
    message: IdentificationMessage
    report: Path


def save_specimen(
    state: Path, specimen: Specimen, library: Library, record: Callable[[Identification], IdentificationMessage]
) -> SavedSpecimen:
    """The photos are on the disk before `record` stores the message that names them."""
    folder = Path("specimens") / uuid.uuid4().hex[:12]
    photos = [folder / f"photo{number}.jpg" for number in range(1, len(specimen.pictures) + 1)]
    for path, picture in zip(photos, specimen.pictures, strict=True):
        write_durably(state / path, encode_image(picture, quality=95))
    details = {"specimen" if name == "name" else name: _storable(text) for name, text in vars(specimen.details).items()}
    origin = {
        "photos": list(map(str, photos)),
        "library": _storable(library.folder.resolve().name),
        "library_hash": library.digest,
    }
    message = record(Identification.model_validate(specimen.answer.as_json() | details | origin))
    write_durably(state / folder / REPORT_NAME, render_report(specimen, library, message.time, message.id))
    return SavedSpecimen(message, state / folder / REPORT_NAME)


def _storable(text: str | None) -> str | None:
    """A terminal in another encoding hands over bytes that JSON cannot hold."""
    return text.encode(errors="replace").decode() if text else None
