"""From findings in pixels to defects in millimetres."""

from collections.abc import Sequence
from itertools import islice

import cv2
import numpy as np

from flawline.imaging.masks import calipers, outline_points
from flawline.inspection.piece import Defect
from flawline.inspection.piece_frame import PieceFrame
from flawline.types import Face, Finding, Scale


def measure(finding: Finding, scale: Scale, frame: PieceFrame | None = None, face: Face = "front") -> Defect:
    """Without the piece's `frame`, places count from the picture's corner."""
    return measure_all([finding], frame or PieceFrame.of_rows(scale), face)[0]


def measure_all(findings: Sequence[Finding], frame: PieceFrame, face: Face) -> tuple[Defect, ...]:
    """All outlines are placed in one go, since a sheet of pulp has hundreds."""
    if not findings:
        return ()
    scale, outlines = frame.axes.scale, [outline_points(finding).reshape(-1, 2) for finding in findings]
    hulls = [cv2.convexHull(points).reshape(-1, 2) for points in outlines]
    corners = [cv2.approxPolyDP(hull, 1.0, True).reshape(-1, 2) for hull in hulls]
    places = np.column_stack(frame.place(*(np.concatenate([*corners, *outlines]).T + 0.5)))
    starts = np.cumsum([0, *map(len, corners), *map(len, outlines)])
    firsts, half_px = starts[len(findings) : -1], np.array(scale) / 2
    lows, highs = np.minimum.reduceat(places, firsts) - half_px, np.maximum.reduceat(places, firsts) + half_px
    corners_mm, defects = map(tuple, places[: firsts[0]].tolist()), []
    for index, (left_mm, start_mm, right_mm, end_mm) in enumerate(np.hstack([lows, highs]).tolist()):
        finding, (length_mm, width_mm) = findings[index], calipers(hulls[index], scale)
        defect = Defect(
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
            outline_mm=tuple(islice(corners_mm, len(corners[index]))),
            subtype=finding.subtype,
            face=face,
        )
        defects.append(defect)
    return tuple(defects)
