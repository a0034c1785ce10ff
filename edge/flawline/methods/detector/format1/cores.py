"""Groups the detector's warm cells into defects. Lengths are in cells."""

import math

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.boxes import non_maximum_suppression, overlap
from flawline.imaging.compiled import kernel
from flawline.types import Floats

Indices = NDArray[np.intp]

REACH_CELLS = 12  # a side further away than this is reported as this far
_COLDEST_LOGIT = -3.5
_SADDLE_SHARE = 0.4  # two peaks are one defect unless the heat between them falls below this share of the lower
_VOTING_SHARE = 0.35  # of the peak; cooler cells have no say in the box and the class
_TRUST_FADE = 1.5  # a cell's word on a side counts e times less for each such distance from it
_COVERED_SHARE = 0.5
_UNLIKE_AREAS = 12.0  # a slanting crack's box is mostly sound wood, and may hold whole knots
_COMPACT, _SLENDER = 2.0, 3.0  # length over width
_LONGEST_GAP = 4.0


def find_cores(logits: Floats, sides: Floats, classes: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Scores, boxes and class votes of the defects, best first, and the highest heat of any cell.

    `sides` and `classes` may have more rows and columns than `logits`.
    """
    flat = logits.ravel()
    warm = np.flatnonzero(flat > _COLDEST_LOGIT)
    if not len(warm):
        return flat[:0], sides[0, :0], classes[0, :0], 1 / (1 + math.exp(-flat.max()))
    warm = warm[np.argsort(-flat[warm], kind="stable")]
    heat = 1 / (1 + np.exp(-flat[warm]))
    ys, xs = np.divmod(warm, logits.shape[1])
    sides, votes = sides[ys, xs], classes[ys, xs]
    peaks = _flood(ys, xs, heat, sides, votes, np.full((len(logits) + 2, logits.shape[1] + 2), -1))
    boxes = _boxes(ys, xs, heat, sides, peaks)
    kept = _defects(heat, peaks, boxes, votes)
    return heat[kept], boxes[kept], votes[kept], float(heat[0])


@kernel
def _flood(ys: Indices, xs: Indices, heat: Floats, sides: Floats, votes: Floats, visited: Indices) -> Indices:
    """The peak that each cell belongs to. Cells come hottest first; `visited` is their grid with a border, all -1."""
    parents = np.arange(len(heat))
    for i in range(len(heat)):
        for y in range(ys[i], ys[i] + 3):
            for x in range(xs[i], xs[i] + 3):
                if visited[y, x] < 0:
                    continue
                own, other = _peak_of(parents, i), _peak_of(parents, visited[y, x])
                if heat[i] >= _SADDLE_SHARE * heat[max(own, other)] and not _spot_and_streak(sides, votes, own, other):
                    parents[max(own, other)] = min(own, other)
        visited[ys[i] + 1, xs[i] + 1] = i
    for i in range(len(heat)):
        parents[i] = parents[parents[i]]  # a parent comes earlier, so it is settled
    return parents


@kernel
def _spot_and_streak(sides: Floats, votes: Floats, a: int, b: int) -> bool:
    """Whether two cells tell of things as unlike as a knot and the crack that runs from it."""
    first, second = _slenderness(sides[a]), _slenderness(sides[b])
    return min(first, second) < _COMPACT and max(first, second) > _SLENDER and votes[a].argmax() != votes[b].argmax()


@kernel
def _slenderness(sides: Floats) -> float:
    width, height = max(sides[0] + sides[2], 0.1), max(sides[1] + sides[3], 0.1)
    return max(width / height, height / width)


@kernel
def _boxes(ys: Indices, xs: Indices, heat: Floats, sides: Floats, peaks: Indices) -> Floats:
    """A box in each peak's row. A side is placed by the cells nearest to it: a crack's middle cannot see its ends."""
    boxes, trust, outermost = np.zeros_like(sides), np.zeros_like(sides), np.zeros_like(sides)
    for side in range(4):
        outwards, places = 1 if side > 1 else -1, ys if side % 2 else xs
        for i, peak in enumerate(peaks):
            if _has_a_say(heat, i, peak) and (i == peak or outwards * places[i] > outermost[peak, side]):
                outermost[peak, side] = outwards * places[i]
        for i, peak in enumerate(peaks):
            inwards = outermost[peak, side] - outwards * places[i]
            if _has_a_say(heat, i, peak) and inwards < REACH_CELLS:
                weight = heat[i] * math.exp(-inwards / _TRUST_FADE)
                trust[peak, side] += weight
                guess = places[i] + 0.5 + outwards * sides[i, side]
                boxes[peak, side] += (guess - boxes[peak, side]) * weight / trust[peak, side]
    return boxes


@kernel
def _has_a_say(heat: Floats, cell: int, peak: int) -> bool:
    return heat[cell] >= _VOTING_SHARE * heat[peak]


@kernel
def _peak_of(parents: Indices, cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


@kernel
def _defects(heat: Floats, peaks: Indices, boxes: Floats, votes: Floats) -> Indices:
    """The peaks left once a broken streak's pieces are joined and repeats are dropped. Their rows gather the votes."""
    kept, count = np.arange(len(heat)), 0
    for i, peak in enumerate(peaks):
        for number in range(votes.shape[1]):
            votes[i, number] *= heat[i] * _has_a_say(heat, i, peak)
        if i == peak:
            kept[count], count = i, count + 1
        else:
            _add_votes(votes, peak, i)
    for place in range(len(kept)):
        if place < count:
            count = place + 1 + _absorb(kept[place], kept[place + 1 : count], heat, boxes, votes)
    kept = kept[:count]
    return kept[non_maximum_suppression(boxes[kept], heat[kept], _COVERED_SHARE, 1.0, _UNLIKE_AREAS)]


@kernel
def _absorb(best: int, others: Indices, heat: Floats, boxes: Floats, votes: Floats) -> int:
    """Moves the peaks that are not part of `best` to the front of `others`, and counts them."""
    a, count, grown = boxes[best], len(others), True
    while grown:  # a longer streak may reach pieces that it did not before
        candidates, count, grown = others[:count], 0, False
        for other in candidates:
            b = boxes[other]
            if _has_a_say(heat, other, best) and _in_line(a, b):
                a[0], a[1], a[2], a[3] = min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
                _add_votes(votes, best, other)
                grown = True
            else:
                others[count], count = other, count + 1
    return count


@kernel
def _add_votes(votes: Floats, peak: int, other: int) -> None:
    for number in range(votes.shape[1]):
        votes[peak, number] += votes[other, number]


@kernel
def _in_line(a: Floats, b: Floats) -> bool:
    for along in range(2):
        across = 1 - along
        width_a, width_b = a[across + 2] - a[across], b[across + 2] - b[across]
        if (
            overlap(a, b, along) > -_LONGEST_GAP
            and overlap(a, b, across) > 0.4 * min(width_a, width_b)
            and a[along + 2] - a[along] > _SLENDER * width_a
            and b[along + 2] - b[along] > _SLENDER * width_b
        ):
            return True
    return False
