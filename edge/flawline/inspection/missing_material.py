"""Finds where a rectangular piece lacks material: notches, open splits, holes and broken corners."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from flawline.imaging.masks import covered_share
from flawline.imaging.outlines import shapes
from flawline.inspection.piece_frame import PieceFrame
from flawline.models.mirroring import smoothed
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.types import Finding, Image, Mask

LABEL = "missing_material"
CELL_PX = 4
_LEAST_CELLS = 24
_MOSTLY = 0.5
_RIM_PX = 6
_ROUGH_END_SHARE = 0.015  # of the width
_SPLINTER_PX, _STEP_PX = 304, 16


def with_missing_material(cells: Mask, frame: PieceFrame, found: Sequence[Finding]) -> list[Finding]:
    """`cells` is true where the piece lies, for every fourth row and column.

    What a named finding covers is no gap: a black knot looks like belt. A finding within a gap has only seen the belt.
    """
    named = [finding for finding in found if finding.label != UNKNOWN]
    gaps = [gap for gap in _gaps(cells, frame) if covered_share(gap, named) < 0.5]
    if not gaps:
        return list(found)
    kept = [finding for finding in found if covered_share(finding, gaps) < _MOSTLY]
    return kept + [gap for gap in gaps if covered_share(gap, kept) < _MOSTLY]


def _gaps(cells: Mask, frame: PieceFrame) -> Iterator[Finding]:
    lacking = _expected(cells.shape, frame) & ~cells
    if np.count_nonzero(lacking) < _LEAST_CELLS:
        return
    for (left, top, right, bottom), gap in shapes(lacking.view(bool)):
        if np.count_nonzero(gap) >= _LEAST_CELLS:
            box_px = left * CELL_PX, top * CELL_PX, right * CELL_PX, bottom * CELL_PX
            yield Finding(LABEL, 1.0, box_px, gap.repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1))


def _expected(shape: tuple[int, ...], frame: PieceFrame) -> Image:
    """The cells well within the fitted sides and ends. The sides are joined across the rows that are not whole."""
    scale, (v, lefts, rights) = frame.axes.scale, frame.sides
    rim_mm, end_mm = _RIM_PX * scale.across, _RIM_PX * scale.along + _ROUGH_END_SHARE * frame.width_mm
    expected = np.zeros(shape, np.uint8)
    if frame.width_mm <= 2 * rim_mm or frame.length_mm <= 2 * end_mm:
        return expected
    places = np.linspace(frame.leading.v, frame.trailing.v, int(frame.length_mm / scale.along / _STEP_PX) + 2)
    depths = np.stack([np.interp(places, v, lefts), -np.interp(places, v, rights)], axis=1)
    depths = smoothed(depths, cv2.MORPH_CLOSE, _SPLINTER_PX // _STEP_PX) + rim_mm
    u, along = np.concatenate([depths[:, 0], -depths[::-1, 1]]), np.concatenate([places, places[::-1]])
    x, y = frame.axes.to_pixels(u, np.clip(along, frame.leading.at(u) + end_mm, frame.trailing.at(u) - end_mm))
    corners = np.rint(np.column_stack([x - CELL_PX // 2 - 0.5, y - 0.5]) / CELL_PX).astype(np.int32)
    return cv2.fillPoly(expected, [corners], 1)
