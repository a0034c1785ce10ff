"""Hides the belt around a piece, so that no inspector can take the belt or a soft edge for a defect."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Finding, Image
from flawline.vision.compiled import kernel
from flawline.vision.presence import CONTRAST

RIM_PX = 3  # a lens blends piece and belt over this much
_ROUGHNESS_PX = 8  # a deeper bite out of an edge is a defect, and stays in sight
_DEBRIS_ROWS = 65

Edges = NDArray[np.int32]
"""Rows x 2: the columns from and to which the piece lies in each row."""


def outline_of(edges: Edges, parts: Sequence[Image]) -> Edges:
    """The edges without the debris that lies beside them, and with notches bridged. `parts` hold the rows' pixels."""
    left, right = _without_debris(edges, parts).T
    bridged = np.minimum(left, _envelope(left) + _ROUGHNESS_PX), np.maximum(right, -_envelope(-right) - _ROUGHNESS_PX)
    return np.stack(bridged, axis=1).astype(np.int32)


def hide_belt(pixels: Image, outline: Edges) -> None:
    """Replace, in place, all outside the outline and the rim inside it by a mirror image of the piece."""
    padded = np.pad(outline * (1, -1), ((RIM_PX, RIM_PX), (0, 0)), constant_values=pixels.shape[1])
    innermost = cv2.dilate(padded.astype(np.float32), np.ones((2 * RIM_PX + 1, 1), np.uint8))[RIM_PX:-RIM_PX]
    _mirror_outward(pixels, ((innermost + RIM_PX) * (1, -1)).astype(np.int32))


def within_outline(finding: Finding, outline: Edges) -> Finding | None:
    """The part that lies on the piece; None for a mirror image."""
    left, top, right, bottom = finding.box_px
    edges, columns = outline[top:bottom], np.arange(left, right)
    mask = finding.mask & (columns >= edges[:, :1]) & (columns < edges[:, 1:])
    kept, whole = np.count_nonzero(mask), np.count_nonzero(finding.mask)
    if kept == whole:
        return finding
    return replace(finding, mask=mask, exact_area_px=None) if kept > whole / 4 else None


def _without_debris(edges: Edges, parts: Sequence[Image]) -> Edges:
    """What sticks out for a few rows is debris if belt shows between it and the piece, and otherwise a lug."""
    inward = np.array([1, -1])
    closed = cv2.morphologyEx(
        (edges * inward).astype(np.float32), cv2.MORPH_CLOSE, np.ones((_DEBRIS_ROWS, 1), np.uint8)
    )
    body = (closed * inward).astype(np.int32)
    rows, sides = np.nonzero(np.abs(body - edges) > _ROUGHNESS_PX)
    if rows.size:
        pixels = np.concatenate(parts)
        between, belt = (
            pixels[rows, np.clip(at[rows, sides] - inward[sides] * (RIM_PX + 1), 0, pixels.shape[1] - 1)]
            for at in (body, edges)
        )
        joined = cv2.absdiff(between, belt).max(axis=1) > CONTRAST
        body[rows[joined], sides[joined]] = edges[rows[joined], sides[joined]]
    return np.where(body[:, :1] < body[:, 1:], body, edges)


def _envelope(values: np.ndarray) -> np.ndarray:
    """The highest convex curve that lies nowhere above the values."""
    rows, beyond = np.arange(len(values)), values.max() + 1
    points = np.concatenate([np.stack([values, rows], axis=1), [(beyond, 0), (beyond, rows[-1])]])
    corners = cv2.convexHull(points.astype(np.int32))[:, 0]
    corners = corners[corners[:, 0] < beyond]
    corners = corners[np.argsort(corners[:, 1])]
    return np.interp(rows, corners[:, 1], corners[:, 0])


@kernel
def _mirrored(place: int, first: int, end: int) -> int:
    return min(2 * first - 1 - place, end - 1) if place < first else max(2 * end - 1 - place, first)


@kernel
def _mirror_outward(pixels: Image, inner: Edges) -> None:
    height, width = pixels.shape[:2]
    rows: np.ndarray = np.flatnonzero(inner[:, 0] < inner[:, 1])
    if rows.size == 0:
        return
    tops, bottoms = np.full(width, height, np.int32), np.zeros(width, np.int32)
    for y in rows:
        for x in range(inner[y, 0], inner[y, 1]):
            tops[x], bottoms[x] = min(tops[x], y), y + 1
    for y in rows:
        left, right = inner[y, 0], inner[y, 1]
        for start, end in ((np.int32(0), left), (right, np.int32(width))):
            for x in range(start, end):
                # Across a slanted end the piece is nearer along the belt than beside.
                beyond_end = max(tops[x] - y, y + 1 - bottoms[x]) if bottoms[x] else 0
                if 0 < beyond_end < max(left - x, x + 1 - right):
                    source_y, source_x = _mirrored(y, tops[x], bottoms[x]), x
                else:
                    source_y, source_x = y, _mirrored(x, left, right)
                for band in range(3):
                    pixels[y, x, band] = pixels[source_y, source_x, band]
    for y in range(height):
        if y < rows[0] or y > rows[-1]:
            source_y = _mirrored(y, rows[0], rows[-1] + 1)
            for x in range(width):
                for band in range(3):
                    pixels[y, x, band] = pixels[source_y, x, band]
