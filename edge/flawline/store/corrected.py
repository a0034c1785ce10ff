"""A stored piece with the operators' corrections applied, cut into pictures to label or to learn from."""

from collections.abc import Iterator

from flawline.inspection.missing_material import LABEL as MISSING
from flawline.inspection.piece import Defect
from flawline.inspection.sections import Span, spans
from flawline.store.annotations import BoxMm
from flawline.store.store import StoredPiece

PICTURE_ROWS = 1280

LabelledBox = tuple[str, tuple[float, float, float, float]]


def box_of(defect: Defect) -> BoxMm:
    return defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm


def corrected_boxes(stored: StoredPiece) -> list[LabelledBox]:
    """In mm."""
    false = {each.defect_index for each in stored.annotations if each.kind == "false_alarm"}
    names = {each.defect_index: each.label for each in stored.annotations if each.kind == "renamed"}
    found = [] if None in false else [*stored.piece.defects, *stored.piece.carried_defects]
    kept = [(names.get(at) or defect.label, box_of(defect)) for at, defect in enumerate(found) if at not in false]
    missed = [each for each in stored.annotations if each.kind == "miss"]
    return kept + [(each.label or "defect", each.box_mm) for each in missed if each.box_mm]


def labelled_spans(stored: StoredPiece) -> Iterator[tuple[Span, list[LabelledBox]]]:
    """The boxes are in each span's pixels. Missing material is left out: it is found by shape, and by no model."""
    boxes = [(label, box) for label, box in corrected_boxes(stored) if label != MISSING]
    for span in spans(stored.piece, PICTURE_ROWS):
        height, width = span.pixels.shape[:2]
        on_span: list[LabelledBox] = []
        for label, box in boxes:
            left, right = (min(max((mm - span.left_mm) / span.mm_per_px, 0), width) for mm in box[::2])
            top, bottom = (min(max((mm - span.start_mm) / span.mm_per_px, 0), height) for mm in box[1::2])
            if min(right - left, bottom - top) >= 0.99:
                on_span.append((label, (left, top, right, bottom)))
        yield span, on_span
