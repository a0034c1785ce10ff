"""The background job that inspects stored pieces twice: as now, and with another model or sensitivity."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flawline.grading.judge import Judge, JudgingSettings
from flawline.inspection.piece import BoxMm, Piece
from flawline.inspection.pipeline import Inspecting
from flawline.inspection.replay import inspect_again
from flawline.models.card import Outline
from flawline.models.folder import load_model
from flawline.store.annotations import Annotation
from flawline.store.corrected import box_of
from flawline.store.store import Store
from flawline.types import Face
from flawline.web.background_job import serve

_MOST_BOXES = 200


class Side(BaseModel):
    model: str
    sensitivity: float
    rules: Path | None


class Replay(BaseModel):
    state: Path
    present: Side
    other: Side
    outline: Outline | None
    piece_ids: list[str]


def run_replay(replay: Replay) -> Iterator[dict[str, Any]]:
    store, sides = Store(replay.state), {"present": replay.present, "other": replay.other}
    models = {name: load_model(side.model).with_sensitivity(side.sensitivity) for name, side in sides.items()}
    judges = {name: Judge(JudgingSettings(rules=side.rules), models[name].card.classes) for name, side in sides.items()}
    for stored in filter(None, map(store.piece, replay.piece_ids)):
        if stored.piece.sections:
            record = stored.record.model_dump(include={"id", "seq", "length_mm", "width_mm"})
            pieces = {name: inspect_again(stored.piece, Inspecting(models[name], replay.outline)) for name in sides}
            results = {name: _result(pieces[name], judges[name], stored.piece, stored.annotations) for name in sides}
            yield {"piece": record | results}


def _result(piece: Piece, judge: Judge, marked: Piece, annotations: list[Annotation]) -> dict[str, Any]:
    judgement = judge.preview(piece)

    def finds(box_mm: BoxMm, face: Face) -> bool:
        return any(_overlap(box_mm, box_of(defect)) for defect in piece.defects if defect.face == face)

    false_alarms = [
        judgement.verdict != "pass"
        if annotation.defect_index is None
        else finds(box_of(marked.defects[annotation.defect_index]), marked.defects[annotation.defect_index].face)
        for annotation in annotations
        if annotation.kind == "false_alarm"
    ]
    return {
        "verdict": judgement.verdict,
        "grade": judgement.grade,
        "reason": judgement.reason,
        "defect_count": len(piece.defects),
        "boxes": [(defect.label, *(round(mm, 1) for mm in box_of(defect))) for defect in piece.defects[:_MOST_BOXES]],
        "false_alarms_raised": false_alarms,
        "misses_found": [
            finds(annotation.box_mm, annotation.face)
            for annotation in annotations
            if annotation.kind == "miss" and annotation.box_mm
        ],
    }


def _overlap(one: BoxMm, other: BoxMm) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


if __name__ == "__main__":
    serve(Replay, run_replay)
