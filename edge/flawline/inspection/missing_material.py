"""Finds where a rectangular piece lacks material: notches, open splits, holes and broken corners."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawline.imaging.masks import contours, mask_within
from flawline.models.mirroring import smoothed
from flawline.types import Finding, Image, Mask

LABEL = "missing_material"
CELL_PX = 4
_LEAST_CELLS = 24
_LEAST_SHORTFALL_CELLS, _LEAST_SHORTFALL_SHARE = 4, 0.04  # of the width; less is a rough or tapering edge
_END_SHARE = 0.1  # of the width: so far an end may be out of square, or the piece askew
_RIM_CELLS = 2
_SPLINTER_CELLS = 75


def missing_material(cells: Mask, known: Sequence[Finding]) -> list[Finding]:
    """`cells` is true where the piece lies, for every fourth row and column. What `known` covers is left out."""
    lacking = (_expected(cells) & ~cells).astype(np.uint8)
    if np.count_nonzero(lacking) < _LEAST_CELLS:
        return []
    lacking &= _bounding_rectangle(cells)
    _, parts, stats, _ = cv2.connectedComponentsWithStats(lacking)
    findings = []
    for index in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _LEAST_CELLS) + 1:
        x, y, width, height, _ = stats[index].tolist()
        mask = (parts[y : y + height, x : x + width] == index).repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1)
        box = x * CELL_PX, y * CELL_PX, (x + width) * CELL_PX, (y + height) * CELL_PX
        # A black knot looks like belt.
        if sum(np.count_nonzero(mask & mask_within(other, box)) for other in known) < np.count_nonzero(mask) / 2:
            findings.append(Finding(LABEL, 1.0, box, mask))
    return findings


def _bounding_rectangle(cells: Mask) -> Image:
    """What lies beside the slanted ends of a piece that is turned is not missing from it."""
    corners = cv2.boxPoints(cv2.minAreaRect(np.concatenate(contours(cells))))
    return cv2.fillConvexPoly(np.zeros(cells.shape, np.uint8), np.rint(corners).astype(np.int32), 1)


def _expected(cells: Mask) -> Mask:
    """Rows of the usual width show where the edges run, however the piece wanders; they are joined across the rest."""
    expected = np.zeros_like(cells)
    left, right = cells.argmax(axis=1), cells.shape[1] - cells[:, ::-1].argmax(axis=1)
    widths = (right - left) * cells.any(axis=1)
    usual = np.sort(widths)[len(widths) // 2] if len(widths) else 0
    end = int(_END_SHARE * usual) + _RIM_CELLS
    if usual and len(cells) > 2 * end:
        whole = np.flatnonzero(np.abs(widths - usual) <= max(_LEAST_SHORTFALL_CELLS, _LEAST_SHORTFALL_SHARE * usual))
        rows, columns = np.arange(end, len(cells) - end), np.arange(cells.shape[1])
        depths = np.stack([np.interp(rows, whole, edge[whole]) for edge in (left, -right)], axis=1)
        depths = smoothed(depths, cv2.MORPH_CLOSE, _SPLINTER_CELLS)
        first, last = depths[:, :1], -depths[:, 1:]
        expected[rows] = (columns >= first + _RIM_CELLS) & (columns < last - _RIM_CELLS)
    return expected
