"""Hides the belt around a piece, so that no inspector can take the belt or a soft edge for a defect."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.zoom import zoomed
from flawline.types import Box, Finding, Floats, Image, Mask

RIM_PX = 3  # a lens blends piece and belt over this much
_ROUGHNESS_PX = 8  # a deeper bite out of an edge is a defect, and stays in sight
_SHORT_ROWS = 301  # notches and debris are shorter than this
_ARRIS_PX = 12  # a rounded edge is dark about this far in
_WIDEST_LINE_PX = 16  # as a network outlines that dark edge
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
    return _opened(np.ascontiguousarray(depths, np.float32), rows, 1.0 if operation == cv2.MORPH_OPEN else -1.0)


@kernel
def _opened(depths: Floats, rows: int, sign: float) -> Floats:
    """The opening of `sign` times each column, whose ends are repeated; times `sign` again."""
    opened, line = np.empty(depths.shape, np.float32), np.empty(len(depths) + 2 * rows - 2, np.float32)
    for column in range(depths.shape[1]):
        for y in range(len(line)):
            line[y] = sign * depths[min(max(y + 1 - rows, 0), len(depths) - 1), column]
        for y, value in enumerate(_negated_minima(_negated_minima(line, rows), rows)):
            opened[y, column] = sign * value
    return opened


@kernel
def _negated_minima(values: Floats, rows: int) -> Floats:
    """Of every `rows` consecutive values (van Herk). OpenCV's time grows with `rows`."""
    forward, backward = np.empty(len(values), np.float32), np.empty(len(values), np.float32)
    for start in range(0, len(values), rows):
        end = min(start + rows, len(values))
        ahead, behind = values[start], values[end - 1]
        for step in range(end - start):
            ahead, behind = min(ahead, values[start + step]), min(behind, values[end - 1 - step])
            forward[start + step], backward[end - 1 - step] = ahead, behind
    minima, forward = backward[: len(values) - rows + 1], forward[rows - 1 :]
    for y in range(len(minima)):
        minima[y] = -min(minima[y], forward[y])
    return minima


def without_background(pixels: Image, outline: Edges, zooms: tuple[float, float] = (1, 1)) -> tuple[slice, Image]:
    """The columns that the outline reaches, and a copy of them that is enlarged across and along by `zooms`.

    What lies outside the outline, and the rim inside it, is replaced by a mirror image of the piece.
    """
    left, right = int(outline[:, 0].min()), int(outline[:, 1].max())
    if max(zooms) <= 0.5 and (right - left) % 2:  # an odd width would be copied before it is halved
        left, right = (left, right + 1) if right < pixels.shape[1] else (max(left - 1, 0), right)
    own = pixels[:, left:right]
    surface = own.copy() if (resized := zoomed(own, *zooms)) is own else resized
    inner = _inside_rim(np.ascontiguousarray(outline - left, np.int32), right - left, *surface.shape[:2])
    if (rows := np.flatnonzero(inner[:, 0] < inner[:, 1])).size:
        _mirror_outward(surface, inner, rows)
    return slice(left, right), surface


@kernel
def _inside_rim(outline: Edges, width_px: int, rows: int, columns: int) -> Edges:
    """The outline moved in by the rim on all sides, in a picture of this many rows and columns. Its ends are empty."""
    inner = np.empty((rows, 2), np.int32)
    for y in range(rows):
        first, end = y * len(outline) // rows - RIM_PX, -(-(y + 1) * len(outline) // rows) + RIM_PX
        left, right = width_px, 0
        if first >= 0 and end <= len(outline):
            left, right = 0, width_px
            for row in range(first, end):
                left, right = max(left, outline[row, 0]), min(right, outline[row, 1])
        inner[y, 0] = math.ceil((left + RIM_PX) * columns / width_px)
        inner[y, 1] = math.floor((right - RIM_PX) * columns / width_px)
    return inner


def within_outline(finding: Finding, outline: Edges, pixels: Image) -> Finding | None:
    """The part that lies on the piece; None for a mirror image, or for a long line that is only the rounded edge."""
    left, top, right, bottom = finding.box_px
    edges, columns = outline[top:bottom], np.arange(left, right)
    if edges[:, 0].max() + _ARRIS_PX <= left and right <= edges[:, 1].min() - _ARRIS_PX:
        return finding
    mask = finding.mask & (columns >= edges[:, :1]) & (columns < edges[:, 1:])
    kept, whole = np.count_nonzero(mask), np.count_nonzero(finding.mask)
    inside = mask & (columns >= edges[:, :1] + _ARRIS_PX) & (columns < edges[:, 1:] - _ARRIS_PX)
    is_line = bottom - top > 4 * _ARRIS_PX and kept < (bottom - top) * _WIDEST_LINE_PX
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
    sticks_out = np.abs(body - edges) > _ROUGHNESS_PX
    if sticks_out.any():
        rows, sides = np.nonzero(sticks_out)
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
def _first_rows(inner: Edges, rows: np.ndarray, width_px: int, none: int) -> np.ndarray:
    """For each column, the first of `rows` that holds it. Of each row, only the new columns are looked at."""
    firsts, last_left, last_right = np.empty(width_px, np.int64), 0, 0
    firsts[:] = none
    for y in rows:
        left, right = inner[y, 0], inner[y, 1]
        for x in range(left, min(right, last_left)):
            firsts[x] = y if firsts[x] == none else firsts[x]
        for x in range(max(left, last_right), right):
            firsts[x] = y if firsts[x] == none else firsts[x]
        last_left, last_right = left, right
    return firsts


@kernel
def _mirror_outward(pixels: Image, inner: Edges, rows: np.ndarray) -> None:
    """`rows` are those in which `inner` is not empty."""
    height, width, _ = pixels.shape
    tops, lasts = _first_rows(inner, rows[::1], width, height), _first_rows(inner, rows[::-1], width, -1)
    for y in rows:
        left, right = inner[y, 0], inner[y, 1]
        for start, end in ((np.int32(0), left), (right, np.int32(width))):
            for x in range(start, end):
                # Across a slanted end the piece is nearer along the belt than beside.
                beyond_end = max(tops[x] - y, y - lasts[x]) if lasts[x] >= 0 else 0
                if 0 < beyond_end < max(left - x, x + 1 - right):
                    source_y, source_x = _mirrored(y, tops[x], lasts[x] + 1), x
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
