"""The convex hulls and sizes of many findings in one go, since a sheet of pulp has hundreds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Finding, Mask, Scale

_TOLERANCE_PX = 1.0  # of a simplified hull

Points = NDArray[np.int64]
"""N x 2, as x and y in the picture."""


class Hulls(NamedTuple):
    edges: Points
    """The first and last pixel in each row of each mask; the box stands in for an empty mask."""
    corners: Points
    """Of each hull, simplified."""
    starts: NDArray[np.int64]
    """(Findings + 1) x 2: where each one's edges and its corners begin."""
    spans_mm: NDArray[np.float64]
    """Findings x 2: the largest span and the narrowest."""


def hulls_of(findings: Sequence[Finding], scale: Scale) -> Hulls:
    """There must be a finding."""
    places = np.array([found.box_px[:2] + found.mask.shape for found in findings], np.int64)
    pixels = np.concatenate([found.mask for found in findings], axis=None, dtype=bool, casting="unsafe")
    room = 2 * int(places[:, 2].sum()) + 2 * len(places)
    edges, corners = np.empty((2, room, 2), np.int64)
    starts, spans_mm = np.zeros((len(places) + 1, 2), np.int64), np.empty((len(places), 2))
    _fill(pixels, places, float(scale.across), float(scale.along), edges, corners, starts, spans_mm)
    return Hulls(edges[: starts[-1, 0]], corners[: starts[-1, 1]], starts, spans_mm)


@kernel
def _fill(
    pixels: Mask,
    places: NDArray[np.int64],
    across: float,
    along: float,
    edges: Points,
    corners: Points,
    starts: NDArray[np.int64],
    spans_mm: NDArray[np.float64],
) -> None:
    """`pixels` holds the masks one after another, and `places` each one's left, top, height and width."""
    at = 0
    for index in range(len(places)):
        left, top, height, width = places[index, 0], places[index, 1], places[index, 2], places[index, 3]
        first, hull = starts[index, 0], starts[index, 1]
        end = _row_ends(pixels, at, left, top, height, width, edges, first)
        hull_end = _convex_hull(edges, first, end, corners, hull)
        spans_mm[index, 0], spans_mm[index, 1] = _calipers(corners, hull, hull_end, across, along)
        starts[index + 1, 0], starts[index + 1, 1] = end, _simplify(corners, hull, hull_end)
        at += height * width


@kernel
def _row_ends(pixels: Mask, at: int, left: int, top: int, height: int, width: int, edges: Points, first: int) -> int:
    """Like the kernels below, it writes from `first` on, and returns where it stopped."""
    end = first
    for whole in (False, True):
        for y in range(height if end == first else 0):
            row, start, stop = at + y * width, 0, width - 1
            while start <= stop and not (whole or pixels[np.uintp(row + start)]):
                start += 1
            while start < stop and not (whole or pixels[np.uintp(row + stop)]):
                stop -= 1
            edges[end, 0], edges[end, 1], edges[end + 1, 0], edges[end + 1, 1] = (
                left + start,
                top + y,
                left + stop,
                top + y,
            )
            end += (start <= stop) + (start < stop)
    edges[end, 0], edges[end, 1] = left, top
    return max(end, first + 1)


@kernel
def _convex_hull(points: Points, first: int, end: int, hull: Points, start: int) -> int:
    """Andrew's monotone chain, down and up again. The points are in reading order."""
    count, stop, floor = end - first, start, start
    for step in range(2 * count - 1):
        point = first + min(step, 2 * count - 2 - step)
        floor = stop - 1 if step == count else floor
        x, y = points[point, 0], points[point, 1]
        while stop > floor + 1:
            last_x, last_y = hull[stop - 1, 0], hull[stop - 1, 1]
            if (last_x - hull[stop - 2, 0]) * (y - last_y) > (last_y - hull[stop - 2, 1]) * (x - last_x):
                break
            stop -= 1
        hull[stop, 0], hull[stop, 1] = x, y
        stop += 1
    return max(stop - 1, start + 1)


@kernel
def _calipers(hull: Points, first: int, end: int, across: float, along: float) -> tuple[float, float]:
    """The hull runs through the pixels' centres, so each span grows by the size of one pixel in its direction."""
    pixel = max(across, along)
    length, width, before = pixel, math.inf, end - 1
    for corner in range(first, end):
        x, y = hull[corner, 0], hull[corner, 1]
        edge_x, edge_y = (hull[before, 0] - x) * across, (hull[before, 1] - y) * along
        edge, height, before = math.sqrt(edge_x * edge_x + edge_y * edge_y), 0.0, corner
        for other in range(first, end):
            dx, dy = (hull[np.uintp(other), 0] - x) * across, (hull[np.uintp(other), 1] - y) * along
            height = max(height, abs(dx * edge_y - dy * edge_x))
            if dx * dx + dy * dy > (length - pixel) * (length - pixel):
                span = math.sqrt(dx * dx + dy * dy)
                length = max(length, span + _norm(dx * across, dy * along) / span)
        if edge > 0:
            width = min(width, (height + _norm(edge_y * across, edge_x * along)) / edge)
    return length, min(width, length)


@kernel
def _norm(x: float, y: float) -> float:
    """`math.hypot` takes several times as long."""
    return math.sqrt(x * x + y * y)


@kernel
def _simplify(hull: Points, first: int, end: int) -> int:
    """Drops, in place, the corners that lie within the tolerance of the chord between those that stay."""
    stop, skipped = first + 1, first + 1
    for corner in range(first + 1, end):
        x, y, after = hull[stop - 1, 0], hull[stop - 1, 1], corner + 1 if corner + 1 < end else first
        chord_x, chord_y = hull[after, 0] - x, hull[after, 1] - y
        square, is_needed = chord_x * chord_x + chord_y * chord_y, False
        for other in range(skipped, corner + 1):
            dx, dy = hull[other, 0] - x, hull[other, 1] - y
            aside, ahead = dx * chord_y - dy * chord_x, dx * chord_x + dy * chord_y
            is_needed |= aside * aside > _TOLERANCE_PX * _TOLERANCE_PX * square or not 0 < ahead < square
        if is_needed:
            hull[stop, 0], hull[stop, 1] = hull[corner, 0], hull[corner, 1]
            stop, skipped = stop + 1, corner + 1
    return stop
