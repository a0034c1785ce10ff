"""The background job that teaches a good-only model from stored pieces, and the shelving of what is taught."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.inspection.faces import faces_of
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.sections import stored_bands
from flawline.methods.anomaly.teaching.known_flaws import with_known_flaws
from flawline.methods.anomaly.teaching.pictures import GoodPicture
from flawline.methods.anomaly.teaching.summary import summary
from flawline.methods.anomaly.teaching.training import Aims, teach
from flawline.models.card import DataCredit, ModelCard, Outline
from flawline.models.folder import save_model
from flawline.store.scratch import scratch_folder
from flawline.store.store import Store, StoredPiece
from flawline.types import Face
from flawline.web.background_job import serve

TRAINING_NAME = "lesson.json"
_SECTIONS_A_PICTURE = 16
_FALSE_REJECT_RATE = 0.03  # of pieces; the trainer counts pictures, and a long piece gives several


class TrainingJob(BaseModel):
    """Kept beside the model, so that a comparison can tell which pieces the model already knows."""

    format: Literal[1] = 1
    state: Path
    folder: Path
    piece_ids: list[str]
    flawed_ids: list[str] = []
    is_web: bool = False  # which is inspected in tiles that are no pieces, so it can have no layout
    outline: Outline = "any"  # the product's, so that a broken corner is still looked for


def run_training(training: TrainingJob) -> Iterator[dict[str, Any]]:
    store = Store(training.state)
    pictures: list[GoodPicture] = []
    scales, has_background = set(), False
    for done, stored in enumerate(filter(None, map(store.piece, training.piece_ids))):
        yield {"doing": f"Collecting piece {done + 1} of {len(training.piece_ids)}"}
        pictures += _pictures_of(store, stored)
        scales |= {section.mm_per_px for section in stored.piece.sections}
        has_background |= any(section.mask for section in stored.piece.sections)
    if not scales or max(scales) > 1.01 * min(scales):
        raise InputError("These pieces have no pictures, or not all at one scale. Run good pieces again.")
    yield {"doing": "Learning what good looks like"}
    pictures_a_piece = max(len(pictures) / len(training.piece_ids), 1)
    rate = float(f"{_FALSE_REJECT_RATE / pictures_a_piece:.2g}")
    source = DataCredit(source="pieces stored on the station")
    taught = teach(pictures, Aims(source, max(scales), rate, may_have_layout=not training.is_web))
    flawed = filter(None, map(store.piece, training.flawed_ids))
    if flawed_pictures := [picture for stored in flawed for picture in _pictures_of(store, stored)]:
        taught = with_known_flaws(taught, flawed_pictures)
    card = taught.card.model_copy(update={"fills_picture": not has_background, "outline": training.outline})
    shelve(training, card, taught.payloads)
    yield {"model": training.folder.name, "summary": "\n".join(summary(taught))}


def shelve(training: TrainingJob, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
    """The model appears among the station's whole, or not at all."""
    with scratch_folder(training.state) as scratch:
        model = scratch / training.folder.name
        save_model(model, card, payloads)
        write_durably(model / TRAINING_NAME, training.model_dump_json().encode())
        training.folder.parent.mkdir(exist_ok=True)
        model.rename(training.folder)


def taught_pieces(model: Path) -> set[str]:
    if not (path := model / TRAINING_NAME).is_file():
        return set()
    training = TrainingJob.model_validate_json(path.read_bytes())
    return {*training.piece_ids, *training.flawed_ids}


def _pictures_of(store: Store, stored: StoredPiece) -> list[GoodPicture]:
    name = f"piece {stored.record.seq}"
    return [
        GoodPicture(name, name, partial(_picture, store, alone.id, face, first))
        for face, alone in faces_of(stored.piece).items()
        for first in range(0, len(alone.sections), _SECTIONS_A_PICTURE)
    ]


def _picture(store: Store, piece_id: str, face: Face, first: int) -> PieceImage:
    """Read anew each time, so that memory does not grow with the number of pieces."""
    stored = store.piece(piece_id)
    sections = faces_of(stored.piece)[face].sections[first : first + _SECTIONS_A_PICTURE] if stored else ()
    if not stored or not sections:
        raise InputError("The pictures of a piece were dropped to make room. Run good pieces again.")
    bands = [band for band in stored_bands(sections) if not band.unseen]
    masks = [band.mask for band in bands if band.mask is not None]
    pixels, mask = np.concatenate([band.pixels for band in bands]), np.concatenate(masks) if masks else None
    if (zoom := sections[0].mm_per_px / stored.piece.all_sections[0].mm_per_px) != 1:  # a second camera's own scale
        pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom)
        mask = None if mask is None else cv2.resize(mask.view(np.uint8), pixels.shape[1::-1]).view(bool)
    return PieceImage(pixels, mask)


if __name__ == "__main__":
    serve(TrainingJob, run_training)
