"""From findings in pixels to defects in millimetres."""

import cv2

from flawline.imaging.masks import length_and_width_px, outline_points
from flawline.inspection.piece import Defect
from flawline.types import Finding


def measure(finding: Finding, mm_per_px: float, left_px: float = 0, top_px: float = 0) -> Defect:
    """`left_px` and `top_px` place the piece's left edge and leading end in the finding's picture."""
    points = outline_points(finding)
    length_px, width_px = length_and_width_px(points)
    x, y, columns, rows = cv2.boundingRect(points)
    left_mm, start_mm = (x - left_px) * mm_per_px, (y - top_px) * mm_per_px
    corners = cv2.approxPolyDP(cv2.convexHull(points), 1.0, True)[:, 0].tolist()
    return Defect(
        label=finding.label,
        score=float(finding.score),
        along_mm=start_mm + rows * mm_per_px / 2,
        across_mm=left_mm + columns * mm_per_px / 2,
        length_mm=length_px * mm_per_px,
        width_mm=width_px * mm_per_px,
        area_mm2=finding.area_px * mm_per_px**2,
        start_mm=start_mm,
        end_mm=start_mm + rows * mm_per_px,
        left_mm=left_mm,
        right_mm=left_mm + columns * mm_per_px,
        outline_mm=tuple(((cx + 0.5 - left_px) * mm_per_px, (cy + 0.5 - top_px) * mm_per_px) for cx, cy in corners),
        subtype=finding.subtype,
    )
