"""Operators' corrections. A marked piece is copied out of retention's reach, since a model may learn from it."""

import sqlite3
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError, model_validator

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.inspection.piece import BoxMm
from flawline.reporting.messages import Name, Part, PieceMessage, Time
from flawline.store.database import Database
from flawline.store.image_archive import ImageArchive, Place
from flawline.store.records import find_record, read_record
from flawline.types import Face

MAX_ANNOTATED_PIECES = 1000
MAX_ANNOTATIONS_A_PIECE = 500
_SAME_IOU = 0.3  # two people seldom draw the same box

Kind = Literal["false_alarm", "miss", "confirmed", "renamed", "reviewed"]
"""`reviewed` says that the piece's defects are as they now stand, and that it has no other."""


class Annotation(Part):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: int = 0
    piece_id: str
    kind: Kind
    time: Time
    defect_index: int | None = Field(default=None, ge=0)  # a false alarm without one says that the whole piece is good
    label: Name | None = None
    box_mm: BoxMm | None = None
    face: Face = "front"  # of the box, which lies in the piece's frame as its defects do
    note: str = Field(default="", max_length=2000)

    @model_validator(mode="after")
    def _is_complete(self) -> "Annotation":
        if self.box_mm and not (self.box_mm[0] < self.box_mm[2] and self.box_mm[1] < self.box_mm[3]):
            raise ValueError("the box has no area")
        if self.kind in ("confirmed", "renamed") and self.defect_index is None:
            raise ValueError("it names no defect")
        if self.kind == "renamed" and not self.label:
            raise ValueError("it names no class")
        return self

    @property
    def ends_review(self) -> bool:
        return self.defect_index is None and self.kind in ("reviewed", "false_alarm")

    def has_place_of(self, other: "Annotation") -> bool:
        """Whether both speak of one thing, so that only the later stands."""
        if self.box_mm and other.box_mm:
            return self.face == other.face and _iou(self.box_mm, other.box_mm) >= _SAME_IOU
        if self.defect_index is None:
            return self.id == other.id or (self.ends_review and other.ends_review)
        return self.defect_index == other.defect_index


def is_reviewed(annotations: Iterable[Annotation]) -> bool:
    return any(annotation.ends_review for annotation in annotations)


class Annotations:
    def __init__(self, database: Database, archive: ImageArchive) -> None:
        self._database, self._archive = database, archive

    def add(self, piece_id: str, kind: str, **details: Any) -> Annotation:
        """`details` are the other fields of `Annotation`. It replaces any earlier one of the same place."""
        try:
            annotation = Annotation.model_validate(
                {"piece_id": piece_id, "kind": kind, "time": datetime.now(timezone.utc)} | details
            )
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"The mark cannot be kept: {' '.join(map(str, problem['loc']))} {problem['msg']}."
            ) from None
        kept = self._keep_pictures(annotation)
        with self._database.writing() as sql:
            sql.execute(
                "INSERT OR IGNORE INTO marked_pieces (piece_id, seq, zipped, product) VALUES (?, ?, ?, ?)",
                (piece_id, *kept),
            )
            _clear_place(sql, annotation)
            sql.execute("INSERT INTO marks VALUES (NULL, ?, ?)", (piece_id, annotation.model_dump_json()))
            return _read(sql, "piece_id = ?", piece_id)[-1]

    def remove(self, annotation_id: int) -> None:
        with self._database.writing() as sql:
            for annotation in _read(sql, "id = CAST(? AS INT)", str(annotation_id)):
                _clear_place(sql, annotation)
            unmarked = "marked_pieces WHERE piece_id NOT IN (SELECT piece_id FROM marks)"
            freed = sql.execute(f"SELECT seq FROM {unmarked}").fetchall()
            sql.execute(f"DELETE FROM {unmarked}")
        for (seq,) in freed:
            self.entry_path(seq).unlink(missing_ok=True)

    def of_piece(self, piece_id: str) -> list[Annotation]:
        """Oldest first."""
        with self._database.reading() as sql:
            return _standing(_read(sql, "piece_id = ?", piece_id))

    def by_piece(self, product: str | None = None) -> dict[str, list[Annotation]]:
        """The piece that was marked last comes first."""
        pieces = "piece_id IN (SELECT piece_id FROM marked_pieces WHERE product = ifnull(?, product))"
        found: dict[str, list[Annotation]] = {}
        with self._database.reading() as sql:
            for annotation in reversed(_read(sql, pieces, product)):
                found.setdefault(annotation.piece_id, []).append(annotation)
        return {piece_id: _standing(annotations[::-1]) for piece_id, annotations in found.items()}

    def records(self) -> list[PieceMessage]:
        """Of the marked pieces, newest first."""
        with self._database.reading() as sql:
            rows = sql.execute("SELECT zipped FROM marked_pieces ORDER BY seq DESC").fetchall()
        return [read_record(zipped) for (zipped,) in rows]

    def numbered_classes(self, product: str, names: Iterable[str]) -> list[str]:
        """Every class that was ever numbered for the product, then any new among `names`. A number is never reused."""
        with self._database.writing() as sql:
            sql.executemany("INSERT OR IGNORE INTO class_numbers VALUES (NULL, ?, ?)", [(product, n) for n in names])
            rows = sql.execute("SELECT name FROM class_numbers WHERE product = ? ORDER BY id", (product,))
            return [name for (name,) in rows]

    def entry_path(self, seq: int) -> Path:
        return self._archive.folder / "marked" / f"{seq}.pack"

    def _keep_pictures(self, annotation: Annotation) -> tuple[int, bytes, str]:
        with self._database.reading() as sql:
            kept = sql.execute(
                "SELECT seq, zipped FROM marked_pieces WHERE piece_id = ?", (annotation.piece_id,)
            ).fetchone()
            found = kept or find_record(sql, annotation.piece_id)
            marked_pieces = sql.execute("SELECT count(*) FROM marked_pieces").fetchone()[0]
            its_annotations = sql.execute(
                "SELECT count(*) FROM marks WHERE piece_id = ?", (annotation.piece_id,)
            ).fetchone()[0]
        if not found:
            raise InputError("That piece is no longer stored, so it cannot be marked.")
        seq, zipped, *place = found
        record = read_record(zipped)
        if annotation.defect_index is not None and annotation.defect_index >= record.defect_count:
            raise InputError(f"Piece {seq} has no defect number {annotation.defect_index}.")
        if annotation.face == "back" and not record.back:
            raise InputError(f"The back of piece {seq} was not inspected.")
        if its_annotations >= MAX_ANNOTATIONS_A_PIECE or (not kept and marked_pieces >= MAX_ANNOTATED_PIECES):
            raise InputError(
                f"The limit is {MAX_ANNOTATED_PIECES} marked pieces with {MAX_ANNOTATIONS_A_PIECE} marks each. "
                "Export the marks, then remove some."
            )
        if not kept and place[0] is not None:
            write_durably(self.entry_path(seq), self._archive.read(Place(*place)))
        return seq, zipped, record.product


def _read(sql: sqlite3.Connection, condition: str, value: str | None) -> list[Annotation]:
    rows = sql.execute(f"SELECT id, mark FROM marks WHERE {condition} ORDER BY id", (value,))
    return [
        Annotation.model_validate_json(text).model_copy(update={"id": annotation_id}) for annotation_id, text in rows
    ]


def _standing(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Format 1 kept every mark of one place."""
    return [own for at, own in enumerate(annotations, 1) if not any(map(own.has_place_of, annotations[at:]))]


def _clear_place(sql: sqlite3.Connection, annotation: Annotation) -> None:
    same = filter(annotation.has_place_of, _read(sql, "piece_id = ?", annotation.piece_id))
    sql.executemany("DELETE FROM marks WHERE id = ?", [(each.id,) for each in same])


def _iou(a: BoxMm, b: BoxMm) -> float:
    """Not the compiled one: whoever only reads a store should not have to load numba."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)
