"""Operators' corrections. A marked piece is copied out of retention's reach, since a data set will be made of it."""

import sqlite3
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError, model_validator

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.reporting.messages import Name, Part, Time
from flawline.store.database import Database
from flawline.store.image_archive import ImageArchive, Place
from flawline.store.records import find_record, read_record

MAX_ANNOTATED_PIECES = 1000
MAX_ANNOTATIONS_A_PIECE = 500


class Annotation(Part):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: int = 0
    piece_id: str
    kind: Literal["false_alarm", "miss"]
    time: Time
    defect_index: int | None = Field(default=None, ge=0)  # a false alarm without one says that the whole piece is good
    label: Name | None = None
    box_mm: tuple[float, float, float, float] | None = None  # left, start, right, end
    note: str = Field(default="", max_length=2000)

    @model_validator(mode="after")
    def _has_an_area(self) -> "Annotation":
        if self.box_mm and not (self.box_mm[0] < self.box_mm[2] and self.box_mm[1] < self.box_mm[3]):
            raise ValueError("the box has no area")
        return self


class Annotations:
    def __init__(self, database: Database, archive: ImageArchive) -> None:
        self._database, self._archive = database, archive

    def add(self, piece_id: str, kind: str, **details: Any) -> Annotation:
        """`details` are the other fields of `Annotation`."""
        try:
            annotation = Annotation.model_validate(
                {"piece_id": piece_id, "kind": kind, "time": datetime.now(timezone.utc)} | details
            )
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"The mark cannot be kept: {' '.join(map(str, problem['loc']))} {problem['msg']}."
            ) from None
        seq, zipped = self._keep_pictures(annotation)
        with self._database.writing() as sql:
            sql.execute("INSERT OR IGNORE INTO marked_pieces VALUES (?, ?, ?)", (piece_id, seq, zipped))
            sql.execute("INSERT INTO marks VALUES (NULL, ?, ?)", (piece_id, annotation.model_dump_json()))
            return _annotations(sql, piece_id)[-1]

    def remove(self, annotation_id: int) -> None:
        with self._database.writing() as sql:
            sql.execute("DELETE FROM marks WHERE id = CAST(? AS INT)", (str(annotation_id),))
            unmarked = "marked_pieces WHERE piece_id NOT IN (SELECT piece_id FROM marks)"
            freed = sql.execute(f"SELECT seq FROM {unmarked}").fetchall()
            sql.execute(f"DELETE FROM {unmarked}")
        for (seq,) in freed:
            self.entry_path(seq).unlink(missing_ok=True)

    def all(self, piece_id: str | None = None) -> list[Annotation]:
        """Oldest first."""
        with self._database.reading() as sql:
            return _annotations(sql, piece_id)

    def entry_path(self, seq: int) -> Path:
        return self._archive.folder / "marked" / f"{seq}.pack"

    def _keep_pictures(self, annotation: Annotation) -> tuple[int, bytes]:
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
        if annotation.defect_index is not None and annotation.defect_index >= read_record(zipped).defect_count:
            raise InputError(f"Piece {seq} has no defect number {annotation.defect_index}.")
        if its_annotations >= MAX_ANNOTATIONS_A_PIECE or (not kept and marked_pieces >= MAX_ANNOTATED_PIECES):
            raise InputError(
                f"The limit is {MAX_ANNOTATED_PIECES} marked pieces with {MAX_ANNOTATIONS_A_PIECE} marks each. "
                "Export the marks, then remove some."
            )
        if not kept and place[0] is not None:
            write_durably(self.entry_path(seq), self._archive.read(Place(*place)))
        return seq, zipped


def _annotations(sql: sqlite3.Connection, piece_id: str | None) -> list[Annotation]:
    rows = sql.execute("SELECT id, mark FROM marks WHERE piece_id = ifnull(?, piece_id) ORDER BY id", (piece_id,))
    return [
        Annotation.model_validate_json(text).model_copy(update={"id": annotation_id}) for annotation_id, text in rows
    ]
