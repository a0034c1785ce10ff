"""A stored piece with the operators' corrections applied, cut into pictures to label or to learn from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from flawline.imaging.matching import box_overlaps
from flawline.inspection.faces import box_on, faces_of
from flawline.inspection.missing_material import LABEL as MISSING
from flawline.inspection.piece import BoxMm, Defect, Piece, Section
from flawline.inspection.sections import Span, section_mask, spans
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.store.store import StoredPiece
from flawline.types import Face, LabelledBox

PICTURE_ROWS = 1280
_SAME_IOU, _PART_IOU = 0.5, 0.05


def box_of(defect: Defect) -> BoxMm:
    return defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm


def corrected_boxes(stored: StoredPiece, face: Face | None = None) -> list[LabelledBox]:
    """In mm, on the sections of each one's own face."""
    piece, faces = stored.piece, faces_of(stored.piece)
    false = {each.defect_index for each in stored.annotations if each.kind == "false_alarm"}
    names = {each.defect_index: each.label for each in stored.annotations if each.kind == "renamed"}
    found = (
        [] if None in false else [*(each for alone in faces.values() for each in alone.defects), *piece.carried_defects]
    )
    missed = [
        (each.face, each.label or "defect", box_on(each.face, piece, each.box_mm))
        for each in stored.annotations
        if each.kind == "miss" and each.box_mm
    ]
    kept = [
        (each.face, names.get(at) or each.label, _as_shown(each, faces[each.face]))
        for at, each in enumerate(found)
        if at not in false
    ]
    kept = [each for each in kept if not any(each[0] == on and _replaces(box, *each[1:]) for on, _, box in missed)]
    return [(label, box) for on, label, box in kept + missed if face in (None, on)]


def _replaces(drawn: BoxMm, label: str, found: BoxMm) -> bool:
    """A box that is drawn over a finding names it anew. An `unknown` may be only a part of what is boxed."""
    middle = np.reshape(found, (2, 2)).mean(axis=0)
    is_within = label == UNKNOWN and (drawn[:2] <= middle).all() and (middle <= drawn[2:]).all()
    return bool(box_overlaps([drawn], [found]).item() >= (_PART_IOU if is_within else _SAME_IOU))


def labelled_spans(stored: StoredPiece) -> Iterator[tuple[Span, list[LabelledBox]]]:
    """The boxes are in each span's pixels. Missing material is left out: it is found by shape, and by no model."""
    for face, alone in faces_of(stored.piece).items():
        boxes = [(label, box) for label, box in corrected_boxes(stored, face) if label != MISSING]
        for span in spans(alone, PICTURE_ROWS):
            at_scale = _at_scale(span, stored.piece.all_sections[0].mm_per_px)
            yield at_scale, list(_on_span(at_scale, boxes))


def _at_scale(span: Span, mm_per_px: float) -> Span:
    """A data set has one scale, and a second camera its own."""
    if (zoom := span.mm_per_px / mm_per_px) == 1:
        return span
    pixels, mask = (cv2.resize(each, None, fx=zoom, fy=zoom) for each in (span.pixels, span.mask.view(np.uint8)))
    return replace(span, pixels=pixels, mask=mask > 0, mm_per_px=mm_per_px)


def _on_span(span: Span, boxes: list[LabelledBox]) -> Iterator[LabelledBox]:
    height, width = span.pixels.shape[:2]
    for label, box in boxes:
        left, right = (min(max((mm - span.left_mm) / span.mm_per_px, 0), width) for mm in box[::2])
        top, bottom = (min(max((mm - span.start_mm) / span.mm_per_px, 0), height) for mm in box[1::2])
        if min(right - left, bottom - top) >= 0.99:
            yield label, (left, top, right, bottom)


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
    mask = section_mask(section)
    sides, apart = np.array([mask.argmax(axis=1), -mask[:, ::-1].argmax(axis=1)]), max(len(mask) // 3, 1)
    return float(np.median(sides[:, apart:] - sides[:, :-apart])) / apart
