"""Hides the belt around a piece, so that no inspector can take the belt or a soft edge for a defect."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Box, Finding, Floats, Image, Mask

RIM_PX = 3  # a lens blends piece and belt over this much
_ROUGHNESS_PX = 8  # a deeper bite out of an edge is a defect, and stays in sight
_SHORT_ROWS = 301  # notches and debris are shorter than this
_ARRIS_PX = 12  # a rounded edge is dark about this far in
_LEAST_CRACK_DEPTH = 0.22  # of the brightness beside it; latewood is fainter
_INWARD = np.array([1, -1])

Edges = NDArray[np.int32]
"""Rows x 2: the columns from and to which the piece lies in each row."""


def outline_of(edges: Edges, pixels: Image) -> Edges:
    """The edges without the debris that lies beside them, and with notches bridged."""
    inward = _without_debris(edges, pixels) * _INWARD
    return (np.minimum(inward, smoothed(inward, cv2.MORPH_OPEN, _SHORT_ROWS) + _ROUGHNESS_PX) * _INWARD).astype(
        np.int32
    )


def smoothed(depths: np.ndarray, operation: int, rows: int) -> np.ndarray:
    """Each column without its peaks (MORPH_OPEN) or its dips (MORPH_CLOSE) that are shorter than `rows`."""
    sign = np.float32(1 if operation == cv2.MORPH_OPEN else -1)
    padded = sign * depths[np.clip(np.arange(1 - rows, len(depths) + rows - 1), 0, len(depths) - 1)].astype(np.float32)
    return -sign * _running_minimum(-_running_minimum(padded, rows), rows)


@kernel
def _running_minimum(values: Floats, rows: int) -> Floats:
    """Of every `rows` consecutive rows (van Herk). OpenCV's time grows with `rows`."""
    forward, backward = values.copy(), values.copy()
    minima = np.empty((len(values) - rows + 1, values.shape[1]), np.float32)
    for column in range(values.shape[1]):
        for start in range(0, len(values), rows):
            end = min(start + rows, len(values))
            for y in range(start + 1, end):
                forward[y, column] = min(forward[y, column], forward[y - 1, column])
            for y in range(end - 2, start - 1, -1):
                backward[y, column] = min(backward[y, column], backward[y + 1, column])
        for y in range(len(minima)):
            minima[y, column] = min(backward[y, column], forward[y + rows - 1, column])
    return minima


def without_background(pixels: Image, outline: Edges) -> tuple[int, Image]:
    """The first column that the outline reaches, and a copy of all those that it does.

    What lies outside the outline, and the rim inside it, is replaced by a mirror image of the piece.
    """
    left, right = int(outline[:, 0].min()), int(outline[:, 1].max())
    pixels, outline = pixels[:, left:right].copy(), outline - left
    padded = np.pad(outline * _INWARD, ((RIM_PX, RIM_PX), (0, 0)), constant_values=pixels.shape[1])
    innermost = cv2.dilate(padded.astype(np.float32), np.ones((2 * RIM_PX + 1, 1), np.uint8))[RIM_PX:-RIM_PX]
    _mirror_outward(pixels, ((innermost + RIM_PX) * _INWARD).astype(np.int32))
    return left, pixels


def within_outline(finding: Finding, outline: Edges, pixels: Image) -> Finding | None:
    """The part that lies on the piece; None for a mirror image, or for a long line that is only the rounded edge."""
    left, top, right, bottom = finding.box_px
    edges, columns = outline[top:bottom], np.arange(left, right)
    mask = finding.mask & (columns >= edges[:, :1]) & (columns < edges[:, 1:])
    kept, whole = np.count_nonzero(mask), np.count_nonzero(finding.mask)
    inside = mask & (columns >= edges[:, :1] + _ARRIS_PX) & (columns < edges[:, 1:] - _ARRIS_PX)
    is_line = bottom - top > 4 * _ARRIS_PX and kept < (bottom - top) * _ARRIS_PX / 2
    if is_line and np.count_nonzero(inside) < kept / 2 and not _is_crack(mask, finding.box_px, outline, pixels):
        return None
    if kept == whole:
        return finding
    return replace(finding, mask=mask, exact_area_px=None) if kept > whole / 4 else None


def _is_crack(mask: Mask, box_px: Box, outline: Edges, pixels: Image) -> bool:
    """Whether the surface is paler on both sides of a line. A rounded edge only darkens outward."""
    rows = box_px[1] + np.flatnonzero(mask.any(axis=1))
    if not rows.size:
        return False
    side = int(box_px[0] + box_px[2] > outline[rows].sum(axis=1).mean())
    columns = outline[rows, side, None] - side + _INWARD[side] * np.arange(RIM_PX - 1, _ARRIS_PX + 2 * RIM_PX)
    greens = pixels[rows[:, None], columns.clip(0, pixels.shape[1] - 1), 1].astype(np.float32) + 1
    banks = np.minimum(np.maximum.accumulate(greens, axis=1), np.maximum.accumulate(greens[:, ::-1], axis=1)[:, ::-1])
    return bool(np.median((1 - greens / banks).max(axis=1)) > _LEAST_CRACK_DEPTH)


def _without_debris(edges: Edges, pixels: Image) -> Edges:
    """What sticks out for a few rows is a lug if it joins the piece in its own colour, and otherwise debris."""
    body = (smoothed(edges * _INWARD, cv2.MORPH_CLOSE, _SHORT_ROWS) * _INWARD).astype(np.int32)
    rows, sides = np.nonzero(np.abs(body - edges) > _ROUGHNESS_PX)
    if rows.size:
        belt, between, piece = (
            pixels[rows, np.clip(at[rows, sides] + _INWARD[sides] * depth_px, 0, pixels.shape[1] - 1)]
            for at, depth_px in ((edges, -RIM_PX - 1), (body, -RIM_PX - 1), (body, _ARRIS_PX))
        )
        joined = 2 * cv2.absdiff(between, piece).max(axis=1).astype(int) < cv2.absdiff(between, belt).max(axis=1)
        body[rows[joined], sides[joined]] = edges[rows[joined], sides[joined]]
    return np.where(body[:, :1] < body[:, 1:], body, edges)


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
