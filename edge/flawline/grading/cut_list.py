"""The most valuable crosscuts of one board.

Parts start on whole millimetres. Without limits on quantity, one backward pass of dynamic programming
gives the best list. With them the problem is NP-hard, and is searched: of all orders of the same parts only
the one that ends earliest matters, and the backward pass, with a price on each scarce part (a Lagrangian
relaxation), bounds what the rest of the board can still bring.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from flawline.grading.judgement import Cut
from flawline.imaging.compiled import kernel
from flawline.inspection.piece import Defect
from flawline.types import Face

SEARCH_WIDTHS = (24, 400, 4000)
"""How many partial lists of each size the search keeps, in turn, until it has had to drop none."""

_MOST_TRIES = 600_000  # of a part after a partial list, in one search: the belt does not wait
_PRICE_ROUNDS = 40
_ROUNDING = 1e-9

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Part:
    name: str
    length_mm: float
    value: float
    quantity: int | None = None  # None: as many as there is wood for
    tolerated_mm: Mapping[str, float] = field(default_factory=dict)  # the largest defect, by class; others: none
    width_mm: float | None = None  # None: as wide as the board
    tolerated_on_back_mm: Mapping[str, float] = field(default_factory=dict)  # others: as on the front

    def largest_mm(self, label: str, face: Face) -> float:
        """Negative where it tolerates none."""
        on_front_mm = self.tolerated_mm.get(label, -1)
        return self.tolerated_on_back_mm.get(label, on_front_mm) if face == "back" else on_front_mm


@dataclass(frozen=True)
class Saw:
    kerf_mm: float = 3.0
    end_trim_mm: float = 10.0
    clearance_mm: float = 0.0  # between a part and a defect that it does not tolerate


@dataclass(frozen=True)
class CutList:
    cuts: tuple[Cut, ...]
    proven_best: bool = True  # False: the search met its limit, and this is the best that it found


@dataclass(frozen=True)
class _Board:
    """Places are whole millimetres; the last row of `starts` stands for everything beyond the board."""

    starts: NDArray[np.int32]  # place x part: the first start at or after the place, or the last row
    steps: Integers  # from a part's start to the next part's
    values: Floats
    quantities: Integers

    @property
    def beyond(self) -> int:
        return len(self.starts) - 1


def best_cuts(
    length_mm: float, defects: Sequence[Defect], parts: Sequence[Part], saw: Saw, width_mm: float = math.inf
) -> CutList:
    parts = [part for part in parts if part.quantity != 0 and part.value > 0]
    parts = [part for part in parts if (part.width_mm or 0) <= width_mm + _ROUNDING]
    if not parts:
        return CutList(())
    board = _lay_out(length_mm, defects, parts, saw)
    worth, order = _best_unlimited(board.starts, board.steps, board.values)
    proven = True
    if (np.bincount(order, minlength=len(parts)) > board.quantities).any():
        order, proven = _best_limited(board, worth)
    cuts, place = [], 0
    for index in order:
        part, start = parts[index], int(board.starts[place, index])
        cuts.append(Cut(float(start), start + part.length_mm, part.name, part.value))
        place = min(start + int(board.steps[index]), board.beyond)
    return CutList(tuple(cuts), proven)


def _lay_out(length_mm: float, defects: Sequence[Defect], parts: Sequence[Part], saw: Saw) -> _Board:
    lengths = np.array([part.length_mm for part in parts], float)
    kinds = [(defect.label, defect.face) for defect in defects]
    rows = {kind: index for index, kind in enumerate(set(kinds))}
    limits = np.array([[part.largest_mm(*kind) for part in parts] for kind in rows], float)
    sizes = np.array([defect.length_mm for defect in defects], float)
    barred = sizes[:, None] > limits.reshape(-1, len(parts))[[rows[kind] for kind in kinds]] + _ROUNDING
    spans = np.array([(defect.start_mm, defect.end_mm) for defect in defects], float).reshape(-1, 2)
    spans += (-saw.clearance_mm, saw.clearance_mm)
    starts = _first_starts(float(length_mm), float(saw.end_trim_mm), lengths, spans, barred)
    steps = np.ceil(lengths + saw.kerf_mm - _ROUNDING).astype(np.int64)
    room = len(starts) // steps + 1
    quantities = np.minimum(
        room, [most if part.quantity is None else part.quantity for part, most in zip(parts, room, strict=True)]
    )
    return _Board(starts, steps, np.array([part.value for part in parts], float), quantities)


@kernel
def _first_starts(
    length_mm: float, trim_mm: float, lengths: Floats, spans: Floats, barred: NDArray[np.bool_]
) -> NDArray[np.int32]:
    beyond = int(length_mm) + 1
    starts = np.empty((beyond + 1, len(lengths)), np.int32)
    for part in range(len(lengths)):
        changes = np.zeros(beyond + 1, np.int32)  # in the number of defects that bar a start, going backwards
        for defect in range(len(spans)):
            first = max(math.floor(spans[defect, 0] - lengths[part] + _ROUNDING) + 1, 0)
            last = min(math.ceil(spans[defect, 1] - _ROUNDING) - 1, beyond)
            if barred[defect, part] and first <= last:
                changes[last] += 1
                if first > 0:
                    changes[first - 1] -= 1
        start, bars = beyond, 0
        for place in range(beyond, -1, -1):
            bars += changes[place]
            if bars == 0 and trim_mm <= place + _ROUNDING and place + lengths[part] <= length_mm - trim_mm + _ROUNDING:
                start = place
            starts[place, part] = start
    return starts


@kernel
def _best_unlimited(starts: NDArray[np.int32], steps: Integers, values: Floats) -> tuple[Floats, Integers]:
    """What the board is worth from each place on, and the parts that make it so from its start."""
    beyond = len(starts) - 1
    worth = np.zeros(beyond + 1)
    choices = np.empty(beyond + 1, np.int64)
    best, choice = 0.0, -1
    for place in range(beyond - 1, -1, -1):
        for part in range(len(steps)):
            if starts[place, part] == place:
                gain = values[part] + worth[min(place + steps[part], beyond)]
                if gain > best:
                    best, choice = gain, part
        worth[place], choices[place] = best, choice
    order = np.empty(beyond + 1, np.int64)
    place = count = 0
    while place < beyond and choices[place] >= 0:
        order[count] = choices[place]
        place = starts[place, order[count]] + steps[order[count]]
        count += 1
    return worth, order[:count]


def _best_limited(board: _Board, worth: Floats) -> tuple[Integers, bool]:
    bounds = [(worth, np.zeros(len(board.values)))]
    order, _ = _search(board, bounds, SEARCH_WIDTHS[0], np.zeros(0, np.int64))
    bounds.append(_priced_bound(board, float(board.values[order].sum())))
    widest = max(_MOST_TRIES // (len(board.values) * max(len(order), 1)), 1)
    for width in sorted({min(width, widest) for width in SEARCH_WIDTHS}):
        order, complete = _search(board, bounds, width, order)
        if complete:
            break
    return order, complete


def _priced_bound(board: _Board, known_value: float) -> tuple[Floats, Floats]:
    """Prices for the scarce parts that make the bound tight, by subgradient steps, and the worth at those prices."""
    prices = direction = np.zeros(len(board.values))
    lowest, step_size = math.inf, 1.0
    for _ in range(_PRICE_ROUNDS):
        worth, order = _best_unlimited(board.starts, board.steps, board.values - prices)
        bound = worth[0] + prices @ board.quantities
        if bound < lowest:
            lowest, best = bound, (worth, prices)
        else:
            step_size *= 0.85
        excess = np.bincount(order, minlength=len(prices)) - board.quantities
        direction = 0.5 * direction + np.where(prices > 0, excess, np.maximum(excess, 0))
        if lowest <= known_value + _ROUNDING or not direction.any():
            break
        prices = np.maximum(prices + step_size * (bound - known_value) / (direction @ direction) * direction, 0)
    return best


def _search(
    board: _Board, bounds: Sequence[tuple[Floats, Floats]], width: int, known: Integers
) -> tuple[Integers, bool]:
    """A list that beats `known`, else that one; and whether every list that might be better was followed."""
    hashes = np.random.default_rng(0).integers(2**63, size=len(board.values), dtype=np.uint64)  # sum to a set's key
    best_value, complete = board.values[known].sum(), True
    places, values, keys = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, np.uint64)
    left, orders = board.quantities[None, :], np.zeros((1, 0), np.int64)
    while len(places):
        starts = board.starts[places]
        parents, parts = np.nonzero((starts < board.beyond) & (left > 0))
        places = np.minimum(starts[parents, parts] + board.steps[parts], board.beyond)
        values = values[parents] + board.values[parts]
        if len(values) and values.max() > best_value:
            winner = values.argmax()
            best_value, known = values[winner], np.append(orders[parents[winner]], parts[winner])
        rests = [worth[places] + (left @ prices)[parents] - prices[parts] for worth, prices in bounds]
        upper_bounds = values + np.minimum.reduce(rests)
        keys = keys[parents] + hashes[parts]
        kept = np.flatnonzero(upper_bounds > best_value * (1 + _ROUNDING))
        kept = kept[np.argsort(places[kept], kind="stable")]
        kept = kept[np.unique(keys[kept], return_index=True)[1]]
        if len(kept) > width:
            kept, complete = kept[np.argpartition(-upper_bounds[kept], width)[:width]], False
        places, values, keys, left = places[kept], values[kept], keys[kept], left[parents[kept]]
        left[np.arange(len(kept)), parts[kept]] -= 1
        orders = np.column_stack([orders[parents[kept]], parts[kept]])
    return known, complete
