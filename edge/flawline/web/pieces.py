"""One stored piece: its record, its pictures, and the operator's annotations on it."""

import threading
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from flawline.files.images import encode_image
from flawline.inspection.faces import faces_of
from flawline.inspection.piece import Piece
from flawline.inspection.sections import decode_reduced
from flawline.store.annotations import Kind
from flawline.store.defect_pictures import defect_picture
from flawline.store.store import Store, StoredPiece
from flawline.types import Face, Image
from flawline.web.endpoints import Form, get, jpeg_response, post

_OVERVIEW_PX = 1400, 320  # the most along and across
_NOT_PICTURED = 40


class _Annotation(Form):
    kind: Kind
    defect_index: int | None = None
    label: str | None = None
    box_mm: tuple[float, float, float, float] | None = None
    face: Face = "front"
    note: str = ""


class Pieces:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._piece = lru_cache(2)(lambda piece_id: self._stored(piece_id).piece)
        self._overview_jpeg = lru_cache(128)(self._draw_overview)
        self._drawing = threading.Lock()  # so that the viewers of a new piece wait for one drawing of it

    def routes(self) -> list[Route]:
        return [
            get("/pieces/{piece_id}", self._describe),
            get("/pieces/{piece_id}/overview.jpg", self._overview),
            get("/pieces/{piece_id}/back.jpg", self._back),
            get("/pieces/{piece_id}/sections/{index:int}.jpg", self._section),
            get("/pieces/{piece_id}/defects/{index:int}.jpg", self._defect),
            post("/pieces/{piece_id}/annotations", self._annotate),
            post("/annotations/{annotation_id:int}/remove", self._store.annotations.remove),
        ]

    def _stored(self, piece_id: str) -> StoredPiece:
        if (stored := self._store.piece(piece_id)) is None:
            raise HTTPException(404, "That piece is no longer stored.")
        return stored

    def _describe(self, piece_id: str) -> dict[str, Any]:
        stored = self._stored(piece_id)
        sections = [
            {
                "face": face,
                "left_mm": section.left_mm,
                "start_mm": section.start_mm,
                "width_mm": section.width_px * section.mm_per_px,
                "length_mm": section.height_px * section.mm_per_px,
            }
            for face, alone in faces_of(stored.piece).items()
            for section in alone.sections
        ]
        outlines = [[(round(x, 2), round(y, 2)) for x, y in defect.outline_mm] for defect in stored.piece.defects]
        extras = {"sections": sections, "outlines": outlines, "gate": stored.gate, "annotations": stored.annotations}
        return stored.record.model_dump(by_alias=True) | extras

    def _overview(self, piece_id: str) -> Response:
        with self._drawing:
            return jpeg_response(self._overview_jpeg(piece_id, "front"))

    def _back(self, piece_id: str) -> Response:
        with self._drawing:
            return _found(self._overview_jpeg(piece_id, "back"))

    def _draw_overview(self, piece_id: str, face: Face) -> bytes:
        """The back as if seen through the board, so that it lies under its defects."""
        if (alone := faces_of(self._piece(piece_id)).get(face)) is None:
            return b""
        picture = overview(alone)
        return encode_image(cv2.flip(picture, 0) if face == "back" else picture, quality=80)

    def _section(self, piece_id: str, index: int) -> Response:
        sections = self._piece(piece_id).all_sections
        return _found(sections[index].jpeg if index < len(sections) else b"")

    def _defect(self, piece_id: str, index: int) -> Response:
        piece = self._piece(piece_id)
        return _found(defect_picture(piece, index) if index < len(piece.defects) else b"")

    def _annotate(self, piece_id: str, form: _Annotation) -> None:
        self._store.annotations.add(piece_id, **form.model_dump())


def overview(piece: Piece) -> Image:
    """The whole piece, small, with its leading end at the left. JPEGs are decoded at no more than the size needed."""
    length_mm, width_mm = max(piece.length_mm, 1e-3), max(piece.width_mm, 1e-3)
    px_per_mm = min(_OVERVIEW_PX[0] / length_mm, _OVERVIEW_PX[1] / width_mm)
    size = max(round(width_mm * px_per_mm), 1), max(round(length_mm * px_per_mm), 1)
    picture = np.full((size[1], size[0], 3), _NOT_PICTURED, np.uint8)
    for section in piece.sections:
        zoom = section.mm_per_px * px_per_mm
        left, top = section.left_mm * px_per_mm, section.start_mm * px_per_mm
        x0, y0, x1, y1 = map(round, (left, top, left + section.width_px * zoom, top + section.height_px * zoom))
        target = picture[max(y0, 0) : max(y1, 0), max(x0, 0) : max(x1, 0)]
        if target.size:
            pixels = cv2.resize(decode_reduced(section, zoom), (x1 - x0, y1 - y0))
            target[:] = pixels[max(-y0, 0) :, max(-x0, 0) :][: target.shape[0], : target.shape[1]]
    return cv2.rotate(picture, cv2.ROTATE_90_COUNTERCLOCKWISE)


def _found(jpeg: bytes) -> Response:
    if not jpeg:
        raise HTTPException(404, "That picture is no longer stored.")
    return jpeg_response(jpeg)
