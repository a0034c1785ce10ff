"""Overlap of boxes, and non-maximum suppression. A box is left, top, right and bottom, in any one unit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Box

Corners = Sequence[float] | np.ndarray


def intersection(a: Box, b: Box) -> Box | None:
    left, top, right, bottom = max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])
    return (left, top, right, bottom) if left < right and top < bottom else None


@kernel
def overlap(a: Corners, b: Corners, axis: int) -> float:
    """The length that two boxes share across (axis 0) or along (axis 1); negative where there is a gap."""
    return min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis])


@kernel
def iou(a: Corners, b: Corners) -> float:
    """Intersection over union."""
    shared = _shared_area(a, b)
    return shared / (_area(a) + _area(b) - shared) if shared else 0.0


@kernel
def non_maximum_suppression(
    boxes: np.ndarray, scores: np.ndarray, most_covered: float, most_iou: float, area_ratio: float
) -> NDArray[np.int64]:
    """The indices of the `boxes`, a row each, that no better kept box repeats, best first.

    Two boxes repeat each other if they share more than `most_covered` of the smaller, or their IoU exceeds `most_iou`.
    Boxes whose areas differ by `area_ratio` or more never do.
    """
    kept, count = np.empty(len(boxes), np.int64), 0
    waiting, left = np.empty(len(boxes), np.int64), len(boxes)
    for index in range(left):
        waiting[index] = index
    while left:
        best = waiting[0]
        for index in waiting[:left]:
            best = index if scores[index] > scores[best] else best
        kept[count], count = best, count + 1
        better, rivals, left = boxes[best], left, 0
        for index in waiting[:rivals]:
            own = boxes[index]
            smaller, larger = min(_area(own), _area(better)), max(_area(own), _area(better))
            is_repeat = _shared_area(own, better) > most_covered * smaller or iou(own, better) > most_iou
            if index != best and not (is_repeat and larger < area_ratio * smaller):
                waiting[left], left = index, left + 1
    return kept[:count]


@kernel
def _area(box: Corners) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@kernel
def _shared_area(a: Corners, b: Corners) -> float:
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
