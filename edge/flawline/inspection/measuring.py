"""From findings in pixels to defects in millimetres."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from flawline.imaging.hulls import hulls_of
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
    scale = frame.axes.scale
    hulls, mm2_per_px = hulls_of(findings, scale), scale.mm2_per_px
    across, along = frame.place(*(np.concatenate([hulls.corners, hulls.edges]).T + 0.5))
    count, firsts = len(hulls.corners), hulls.starts[:-1, 0]
    (lefts, rights), (starts, ends) = (
        (np.minimum.reduceat(places[count:], firsts) - px / 2, np.maximum.reduceat(places[count:], firsts) + px / 2)
        for places, px in ((across, scale.across), (along, scale.along))
    )
    areas_mm2 = [finding.area_px * mm2_per_px for finding in findings]
    # In the order of a Defect's fields, from `along_mm` to `right_mm`.
    sizes = np.array(
        [(starts + ends) / 2, (lefts + rights) / 2, *hulls.spans_mm.T, areas_mm2, starts, ends, lefts, rights]
    )
    corners = tuple(zip(across[:count].tolist(), along[:count].tolist(), strict=True))
    spans = pairwise(hulls.starts[:, 1].tolist())
    return tuple(
        Defect(found.label, float(found.score), *own, outline_mm=corners[first:end], subtype=found.subtype, face=face)  # type: ignore[misc]
        for found, own, (first, end) in zip(findings, sizes.T.tolist(), spans, strict=True)
    )
