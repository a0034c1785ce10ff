"""Inspects a stored piece again, from its pictures."""

from dataclasses import replace

from flawline.inspection.faces import faces_of, joined
from flawline.inspection.missing_material import LABEL as MISSING
from flawline.inspection.piece import Piece
from flawline.inspection.pipeline import Inspecting, PieceInspection
from flawline.inspection.sections import stored_bands
from flawline.types import Scale


def inspect_again(piece: Piece, inspecting: Inspecting) -> Piece:
    if piece.back is None:
        return _inspect_face(piece, inspecting)
    front, back = (_inspect_face(replace(face, unseen=None), inspecting) for face in faces_of(piece).values())
    again = joined(front, back)
    return replace(again, unseen=piece.unseen or again.unseen)  # pictures cannot tell that two faces belong together


def _inspect_face(piece: Piece, inspecting: Inspecting) -> Piece:
    """A piece of a web shares its first and last sections with its neighbours."""
    if not piece.sections:
        return replace(piece, defects=(), unseen="its pictures are not kept")
    first = piece.sections[0]
    inspection = PieceInspection(inspecting, Scale.of(first.mm_per_px))
    for band in stored_bands(piece.sections):
        inspection.feed(band)
    inspection.flush()
    top_px = max(round(-first.start_mm / first.mm_per_px), 0)
    bottom_px = min(top_px + round(piece.length_mm / first.mm_per_px), inspection.fed_px)
    face = inspection.finish() if first.mask else inspection.take(top_px, bottom_px)
    is_whole = abs(face.length_mm - piece.length_mm) < first.mm_per_px
    defects = face.defects
    if first.left_px is None:  # format 1 kept no mask to find these in
        defects += tuple(defect for defect in piece.defects if defect.label == MISSING)
    unseen = face.unseen or (None if is_whole else piece.unseen)
    return replace(
        piece, score=face.score, defects=defects, carried_defects=face.carried_defects, unseen=unseen, label=face.label
    )
