"""Made-up judged pieces, for runs that load the store and the broker without a camera."""

import random
import uuid
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from flawline.grading.judgement import Cut, Judgement
from flawline.inspection.piece import Defect, Piece, Section
from flawline.reporting.messages import PieceMessage
from flawline.store.records import Judged, Provenance, piece_message

CLASSES = ("live_knot", "dead_knot", "resin", "crack", "missing_knot", "marrow")
_FREQUENCIES = (60, 25, 8, 5, 1.9, 0.1)


def provenance(lot: str | None = "L-1", supplier: str | None = "North mill", product: str = "pine") -> Provenance:
    return Provenance(product, "lumber", "9f2c41d07be3a655", "bench", "03ab77c1e94d2f68", lot, supplier)


def made_up_piece(
    chance: random.Random, defect_count: int, sections: Sequence[Section] = (), length_mm: float = 1000
) -> tuple[Piece, Judgement]:
    """One in 50 is uninspected; of the others, those with a crack are rejected."""
    defects = tuple(_defect(chance, length_mm) for _ in range(defect_count))
    unseen = "a frame was dropped" if chance.random() < 0.02 else None
    piece_id, area_m2 = uuid.UUID(int=chance.getrandbits(128)).hex, length_mm * 150e-6
    piece = Piece(piece_id, 0, 0, length_mm, 150, area_m2, 0.9, defects, unseen=unseen, sections=tuple(sections))
    if unseen:
        return piece, Judgement("uninspected", unseen)
    for index, defect in enumerate(defects):
        if defect.label == "crack":
            return piece, Judgement("reject", f"crack of {defect.length_mm:.0f} mm", None, "crack_mm", index)
    share = chance.uniform(0.5, 0.98)
    cuts = (Cut(10, 10 + share * length_mm, "rail", 2.5),)
    return piece, Judgement("pass", None, chance.choice("AABC"), cuts=cuts, cut_yield=share)


def made_up_record(seq: int, defect_count: int = 3, **fields: Any) -> PieceMessage:
    """The same for the same `seq`, but for its id and time."""
    piece, judgement = made_up_piece(random.Random(seq), defect_count)
    judged = Judged(piece, judgement, datetime.now(timezone.utc), provenance())
    record = piece_message(judged, [], seq=seq, series="a", station="saw-1")
    return record.model_copy(update={"id": uuid.uuid4().hex} | fields)


def _defect(chance: random.Random, length_mm: float) -> Defect:
    along, across, radius = chance.uniform(20, length_mm - 20), chance.uniform(20, 130), chance.uniform(1, 15)
    corners = ((1, 0), (0.7, 0.7), (0, 1), (-0.7, 0.7), (-1, 0), (-0.7, -0.7), (0, -1), (0.7, -0.7))
    return Defect(
        chance.choices(CLASSES, _FREQUENCIES)[0],
        *(chance.random(), along, across, 2 * radius, 2 * radius, 3.14 * radius**2),
        *(along - radius, along + radius, across - radius, across + radius),
        outline_mm=tuple((across + x * radius, along + y * radius) for x, y in corners),
    )
