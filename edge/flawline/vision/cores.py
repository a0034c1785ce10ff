"""Groups the detector's warm cells into defects. Lengths are in cells."""

import numpy as np
from numpy.typing import NDArray

from flawline.vision.compiled import kernel

Floats = NDArray[np.float32]

_COLDEST_LOGIT = -3.5
_SADDLE_SHARE = 0.4  # two peaks are one defect unless the heat between them falls below this share of the lower
_VOTING_SHARE = 0.35  # of the peak; cooler cells have no say in the box and the class
_TRUST_FADE = 1.5  # a cell's word on a side counts e times less for each such distance from it
_COVERED_SHARE = 0.5
_SLENDER = 3.0
_LONGEST_GAP = 4.0


@kernel
def find_cores(logits: Floats, sides: Floats, classes: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Scores, boxes and class votes of the defects, best first, and the highest heat of any cell."""
    ys, xs = np.nonzero(logits > _COLDEST_LOGIT)
    heat = np.array([1 / (1 + np.exp(-logits[ys[i], xs[i]])) for i in range(len(ys))], np.float32)
    order = np.argsort(-heat, kind="mergesort")
    ys, xs, heat = ys[order], xs[order], heat[order]
    owners, scores = _flood(ys, xs, heat, logits.shape)
    boxes = np.zeros((len(scores), 4), np.float32)
    trust = np.zeros((len(scores), 4), np.float32)
    votes = np.zeros((len(scores), classes.shape[2]), np.float32)
    for i in range(len(heat)):
        y, x, owner = ys[i], xs[i], owners[i]
        if heat[i] < _VOTING_SHARE * scores[owner]:
            continue
        for k in range(classes.shape[2]):
            votes[owner, k] += heat[i] * classes[y, x, k]
        for side in range(4):
            distance = sides[y, x, side]
            weight = heat[i] * np.exp(-distance / _TRUST_FADE)
            boxes[owner, side] += weight * ((y if side % 2 else x) + 0.5 + (distance if side > 1 else -distance))
            trust[owner, side] += weight
    boxes /= trust
    kept = _without_repeats(scores, boxes, votes)
    return scores[kept], boxes[kept], votes[kept], heat[0] if len(heat) else 1 / (1 + np.exp(-logits.max()))


@kernel
def _flood(ys: np.ndarray, xs: np.ndarray, heat: Floats, shape: tuple[int, int]) -> tuple[np.ndarray, Floats]:
    """The peak that each cell belongs to, and the peaks' heat. Cells come hottest first."""
    visited = np.full((shape[0] + 2, shape[1] + 2), -1)
    parents = np.arange(len(heat))
    for i in range(len(heat)):
        for y in range(ys[i], ys[i] + 3):
            for x in range(xs[i], xs[i] + 3):
                if visited[y, x] < 0:
                    continue
                own, other = _peak_of(parents, i), _peak_of(parents, visited[y, x])
                if heat[i] >= _SADDLE_SHARE * heat[max(own, other)]:
                    parents[max(own, other)] = min(own, other)
        visited[ys[i] + 1, xs[i] + 1] = i
    is_peak = parents == np.arange(len(heat))
    numbers = np.cumsum(is_peak) - 1
    return np.array([numbers[_peak_of(parents, i)] for i in range(len(heat))], np.int64), heat[is_peak]


@kernel
def _peak_of(parents: np.ndarray, cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


@kernel
def _without_repeats(scores: Floats, boxes: Floats, votes: Floats) -> np.ndarray:
    """Drops what a better finding covers, and joins the pieces of a broken streak in place."""
    kept = np.ones(len(scores), np.bool_)
    for best in range(len(scores)):
        other = best + 1
        while kept[best] and other < len(scores):
            a, b = boxes[best], boxes[other]
            if kept[other] and scores[other] >= _VOTING_SHARE * scores[best] and _in_line(a, b):
                a[0], a[1], a[2], a[3] = min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
                votes[best] += votes[other]
                kept[other] = False
                other = best  # the longer streak may now reach pieces that it did not before
            elif kept[other] and _covers(a, b):
                kept[other] = False
            other += 1
    return kept


@kernel
def _overlap(a: Floats, b: Floats, axis: int) -> float:
    """Negative where there is a gap."""
    return min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis])


@kernel
def _covers(a: Floats, b: Floats) -> bool:
    shared = max(_overlap(a, b, 0), 0.0) * max(_overlap(a, b, 1), 0.0)
    area_a, area_b = (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
    # A slanting crack's box is mostly sound wood, and may hold whole knots.
    return shared > _COVERED_SHARE * min(area_a, area_b) and max(area_a, area_b) < 12 * min(area_a, area_b)


@kernel
def _in_line(a: Floats, b: Floats) -> bool:
    for along in range(2):
        across = 1 - along
        width_a, width_b = a[across + 2] - a[across], b[across + 2] - b[across]
        if (
            _overlap(a, b, along) > -_LONGEST_GAP
            and _overlap(a, b, across) > 0.4 * min(width_a, width_b)
            and a[along + 2] - a[along] > _SLENDER * width_a
            and b[along + 2] - b[along] > _SLENDER * width_b
        ):
            return True
    return False
