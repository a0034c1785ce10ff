"""From findings in pixels to defects in millimetres."""

import cv2

from flawline.imaging.masks import calipers, outline_points
from flawline.inspection.piece import Defect
from flawline.types import Face, Finding, Scale


def measure(finding: Finding, scale: Scale, left_px: float = 0, top_px: float = 0, face: Face = "front") -> Defect:
    """`left_px` and `top_px` place the piece's left edge and leading end in the finding's picture."""
    points = outline_points(finding)
    hull = cv2.convexHull(points)
    length_mm, width_mm = calipers(hull.reshape(-1, 2), scale)
    x, y, columns, rows = cv2.boundingRect(points)
    left_mm, start_mm = (x - left_px) * scale.across, (y - top_px) * scale.along
    corners = cv2.approxPolyDP(hull, 1.0, True)[:, 0].tolist()
    return Defect(
        label=finding.label,
        score=float(finding.score),
        along_mm=start_mm + rows * scale.along / 2,
        across_mm=left_mm + columns * scale.across / 2,
        length_mm=length_mm,
        width_mm=width_mm,
        area_mm2=finding.area_px * scale.mm2_per_px,
        start_mm=start_mm,
        end_mm=start_mm + rows * scale.along,
        left_mm=left_mm,
        right_mm=left_mm + columns * scale.across,
        outline_mm=tuple(((x + 0.5 - left_px) * scale.across, (y + 0.5 - top_px) * scale.along) for x, y in corners),
        subtype=finding.subtype,
        face=face,
    )
