"""A board's two faces as one piece, and apart again.

Places count in the front's frame, as if the back were seen through the board. Pictures stay as they were taken.
"""

from dataclasses import replace

from flawline.inspection.piece import Back, BoxMm, Defect, Piece
from flawline.types import Face


def joined(front: Piece, back: Piece) -> Piece:
    """Each as its camera saw it, with the same end leading."""
    through = (_mirrored(defect, back, front, "back") for defect in back.defects)
    return replace(
        front,
        inspected_m2=front.inspected_m2 + back.inspected_m2,
        score=max(front.score, back.score),
        defects=(*front.defects, *through),
        unseen=_of_face("front", front.unseen) or _of_face("back", back.unseen),
        label=back.label if back.score > front.score else front.label,
        back=Back(back.length_mm, back.width_mm, back.inspected_m2, back.sections),
    )


def faces_of(piece: Piece) -> dict[Face, Piece]:
    """Each face as a piece of its own, in the frame of its pictures. The front's defects come first, as they did."""
    if piece.back is None:
        return {"front": piece}
    own = tuple(defect for defect in piece.defects if defect.face == "front")
    through = (_mirrored(defect, piece, piece.back, "back") for defect in piece.defects if defect.face == "back")
    return {
        "front": replace(piece, inspected_m2=piece.inspected_m2 - piece.back.inspected_m2, defects=own, back=None),
        "back": replace(piece, **vars(piece.back), defects=tuple(through), back=None),
    }


def box_on(face: Face, piece: Piece, box_mm: BoxMm) -> BoxMm:
    """From the piece's frame into that of one face's pictures."""
    return _mirrored_box(box_mm, piece, piece.back) if face == "back" and piece.back else box_mm


def _mirrored(defect: Defect, source: Piece | Back, target: Piece | Back, face: Face) -> Defect:
    box_mm = defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm
    left_mm, start_mm, right_mm, end_mm = _mirrored_box(box_mm, source, target)
    across_mm, along_mm = _mirrored_place(defect.across_mm, defect.along_mm, source, target)
    return replace(
        defect,
        along_mm=along_mm,
        across_mm=across_mm,
        start_mm=start_mm,
        end_mm=end_mm,
        left_mm=left_mm,
        right_mm=right_mm,
        outline_mm=tuple(_mirrored_place(*corner, source, target) for corner in defect.outline_mm),
        face=face,
    )


def _mirrored_box(box_mm: BoxMm, source: Piece | Back, target: Piece | Back) -> BoxMm:
    left, start, right, end = box_mm
    return *_mirrored_place(right, start, source, target), *_mirrored_place(left, end, source, target)


def _mirrored_place(across: float, along: float, source: Piece | Back, target: Piece | Back) -> tuple[float, float]:
    """Stretched from end to end and from edge to edge, since no two measurements of a board are quite the same."""
    return (
        target.width_mm * (1 - across / max(source.width_mm, 1e-6)),
        target.length_mm * along / max(source.length_mm, 1e-6),
    )


def _of_face(face: Face, reason: str | None) -> str | None:
    return reason and f"{face}: {reason}"
