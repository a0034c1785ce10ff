"""A defect's picture, cut from its piece's sections."""

import cv2

from flawline.files.images import encode_image
from flawline.inspection.faces import faces_of
from flawline.inspection.piece import Piece
from flawline.inspection.sections import assemble, pictured_span_mm

_MARGIN_PX = 32
_LONGEST_SIDE_PX = 384
_LONGEST_SPAN_PX = 2048  # of a longer defect, the middle is shown
_SMALLEST_SIDE_PX = 16


def defect_picture(piece: Piece, index: int, max_bytes: int = 100_000) -> bytes:
    """A JPEG; empty if no stored picture shows the defect, or none can be made so small."""
    face = piece.defects[index].face
    piece, index = faces_of(piece)[face], sum(defect.face == face for defect in piece.defects[:index])
    if not piece.sections:
        return b""
    defect, mm_per_px = piece.defects[index], piece.sections[0].mm_per_px
    first_mm, last_mm = pictured_span_mm(piece.sections, piece.length_mm)
    margin_mm, reach_mm = _MARGIN_PX * mm_per_px, _LONGEST_SPAN_PX * mm_per_px / 2
    start_mm = max(defect.start_mm - margin_mm, defect.along_mm - reach_mm, first_mm)
    end_mm = min(defect.end_mm + margin_mm, defect.along_mm + reach_mm, last_mm)
    pixels, left_mm = assemble(piece.sections, start_mm, end_mm)
    edges_mm = defect.left_mm - margin_mm, defect.right_mm + margin_mm
    left, right = (max(round((edge_mm - left_mm) / mm_per_px), 0) for edge_mm in edges_mm)
    crop = pixels[:, left:right]
    side_px = min(max(crop.shape[:2]), _LONGEST_SIDE_PX)
    while start_mm < end_mm and crop.size and side_px >= _SMALLEST_SIDE_PX:
        size = [max(round(length * side_px / max(crop.shape[:2])), 1) for length in crop.shape[1::-1]]
        jpeg = encode_image(cv2.resize(crop, size, interpolation=cv2.INTER_AREA), quality=85)
        if len(jpeg) <= max_bytes:
            return jpeg
        side_px = side_px * 2 // 3
    return b""
