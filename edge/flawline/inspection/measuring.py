"""From findings in pixels to defects in millimetres."""

import cv2
import numpy as np

from flawline.imaging.masks import calipers, outline_points
from flawline.inspection.piece import Defect
from flawline.inspection.piece_frame import PieceFrame
from flawline.types import Face, Finding, Scale


def measure(finding: Finding, scale: Scale, frame: PieceFrame | None = None, face: Face = "front") -> Defect:
    """Without the piece's `frame`, places count from the picture's corner."""
    frame = frame or PieceFrame.of_rows(scale)
    points = outline_points(finding).reshape(-1, 2)
    hull = cv2.convexHull(points)
    length_mm, width_mm = calipers(hull.reshape(-1, 2), scale)
    corners = cv2.approxPolyDP(hull, 1.0, True).reshape(-1, 2)
    across, along = frame.place(*(np.concatenate([corners, points]).T + 0.5))
    left_mm, right_mm = float(across.min()) - scale.across / 2, float(across.max()) + scale.across / 2
    start_mm, end_mm = float(along.min()) - scale.along / 2, float(along.max()) + scale.along / 2
    return Defect(
        label=finding.label,
        score=float(finding.score),
        along_mm=(start_mm + end_mm) / 2,
        across_mm=(left_mm + right_mm) / 2,
        length_mm=length_mm,
        width_mm=width_mm,
        area_mm2=finding.area_px * scale.mm2_per_px,
        start_mm=start_mm,
        end_mm=end_mm,
        left_mm=left_mm,
        right_mm=right_mm,
        outline_mm=tuple(zip(across[: len(corners)].tolist(), along[: len(corners)].tolist(), strict=True)),
        subtype=finding.subtype,
        face=face,
    )
