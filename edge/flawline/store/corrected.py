"""A stored piece with the operators' corrections applied, cut into pictures to label or to learn from."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from flawline.inspection.missing_material import LABEL as MISSING
from flawline.inspection.piece import Defect, Piece, Section
from flawline.inspection.sections import Span, spans, unpack_mask
from flawline.store.annotations import BoxMm
from flawline.store.store import StoredPiece

PICTURE_ROWS = 1280

LabelledBox = tuple[str, tuple[float, float, float, float]]


def box_of(defect: Defect) -> BoxMm:
    return defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm


def corrected_boxes(stored: StoredPiece) -> list[LabelledBox]:
    """In mm, on the sections as they are shown."""
    piece = stored.piece
    false = {each.defect_index for each in stored.annotations if each.kind == "false_alarm"}
    names = {each.defect_index: each.label for each in stored.annotations if each.kind == "renamed"}
    found = [] if None in false else [*piece.defects, *piece.carried_defects]
    kept = [(names.get(at) or each.label, _as_shown(each, piece)) for at, each in enumerate(found) if at not in false]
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


def _as_shown(defect: Defect, piece: Piece) -> BoxMm:
    """A defect is measured from the piece's own edges, but a section shows the piece as askew as it lay."""
    if not piece.sections:
        return box_of(defect)
    section = min(piece.sections, key=lambda each: abs(_middle_mm(each) - defect.along_mm))
    across, along = np.array(defect.outline_mm or list(product(box_of(defect)[::2], box_of(defect)[1::2]))).T
    skew = _skew(section)
    xs, ys = across + skew * (along - _middle_mm(section)), along - skew * (across - piece.width_mm / 2)
    shifts = xs.min() - across.min(), ys.min() - along.min(), xs.max() - across.max(), ys.max() - along.max()
    return tuple(np.add(box_of(defect), shifts).tolist())


def _middle_mm(section: Section) -> float:
    return section.start_mm + section.height_px * section.mm_per_px / 2


@lru_cache(4)
def _skew(section: Section) -> float:
    """Of the piece's sides, across per along. The median passes over its ends and any notch."""
    if not section.mask or section.height_px < 2:
        return 0.0
    mask = unpack_mask(section)
    sides, apart = np.array([mask.argmax(axis=1), -mask[:, ::-1].argmax(axis=1)]), max(len(mask) // 3, 1)
    return float(np.median(sides[:, apart:] - sides[:, :-apart])) / apart
