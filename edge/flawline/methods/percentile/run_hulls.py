"""Shapes as runs along rows, and their convex hulls. A board is a few hundred runs, so this beats tracing contours."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image, Mask

Runs = NDArray[np.int32]
"""N x 3 in reading order: row, first column and last column."""
_ROW, _FIRST, _LAST = range(3)


@kernel
def row_runs(mask: Image) -> Runs:
    height, width = mask.shape
    runs = np.empty((height * (width // 2 + 1), 3), np.int32)
    count = 0
    for y in range(height):
        row, first = mask[y], 0
        for x in range(1, width + 1):
            if x == width or row[x] != row[x - 1]:
                if row[first]:
                    runs[count, _ROW], runs[count, _FIRST], runs[count, _LAST] = y, first, x - 1
                    count += 1
                first = x
    return runs[:count]


@kernel
def without_specks(runs: Runs, least_area: int) -> Runs:
    shapes, areas = _shapes(runs, 1), np.zeros(len(runs), np.int64)
    for index in range(len(runs)):
        areas[shapes[index]] += runs[index, _LAST] - runs[index, _FIRST] + 1
    kept, count = np.empty_like(runs), 0
    for index in range(len(runs)):
        for field in range(3):
            kept[count, field] = runs[index, field]
        count += areas[shapes[index]] >= least_area
    return kept[:count]


@kernel
def convex_hulls(runs: Runs, reach: int, size: tuple[int, int]) -> Mask:
    """Runs within `reach` of each other share a hull."""
    shapes, hulls = _shapes(runs, reach), np.zeros(size, np.bool_)
    for shape in range(len(runs)):
        if shapes[shape] == shape:
            # The right edge is negated, so that one envelope serves both.
            lefts, rights = np.full(size[0], np.inf), np.full(size[0], np.inf)
            for index in range(shape, len(runs)):
                if shapes[index] == shape:
                    y = runs[index, _ROW]
                    lefts[y], rights[y] = min(lefts[y], runs[index, _FIRST]), min(rights[y], -runs[index, _LAST])
            _make_convex(lefts)
            _make_convex(rights)
            for y in range(size[0]):
                if lefts[y] < np.inf:
                    span = hulls[y, round(lefts[y]) : 1 - round(rights[y])]
                    for x in range(len(span)):
                        span[x] = True
    return hulls


@kernel
def _shapes(runs: Runs, reach: int) -> NDArray[np.int64]:
    """For each run, the first run of its shape: union and find."""
    parents = np.arange(len(runs))
    for index in range(len(runs)):
        other = index - 1
        while other >= 0 and runs[index, _ROW] - runs[other, _ROW] <= reach:
            if max(runs[index, _FIRST] - runs[other, _LAST], runs[other, _FIRST] - runs[index, _LAST]) <= reach:
                own, theirs = index, other
                while parents[own] != own:
                    own = parents[own]
                while parents[theirs] != theirs:
                    theirs = parents[theirs]
                parents[own] = parents[theirs] = parents[index] = parents[other] = min(own, theirs)
            other -= 1
    for index in range(len(runs)):
        parents[index] = parents[parents[index]]
    return parents


@kernel
def _make_convex(edge: NDArray[np.float64]) -> None:
    """Lowers each value between the first finite one and the last onto their convex envelope."""
    corners, count = np.empty(len(edge), np.int64), 0
    for y in range(len(edge)):
        if edge[y] < np.inf:
            while count >= 2:
                a, b = corners[count - 2], corners[count - 1]
                if (edge[b] - edge[a]) * (y - a) < (edge[y] - edge[a]) * (b - a):
                    break
                count -= 1
            corners[count] = y
            count += 1
    for corner in range(count - 1):
        a, b = corners[corner], corners[corner + 1]
        for y in range(a + 1, b):
            edge[y] = edge[a] + (edge[b] - edge[a]) * (y - a) / (b - a)
