"""Folds for cross-validation that keep all pictures of one physical piece together."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from flawline.errors import InputError

Tagged = Sequence[tuple[str, Iterable[str]]]
"""For each picture, its piece and the classes that it shows."""


def balanced_folds(pictures: Tagged, fold_count: int, seed: int) -> list[int]:
    """Each picture's fold; there are fewer folds if there are fewer pieces."""
    pieces = shuffled_pieces(pictures, seed)
    folds: list[Counter[str]] = [Counter() for _ in range(min(fold_count, len(pieces)))]
    fold_of = {}
    for piece, counts in sorted(pieces.items(), key=lambda item: -item[1].total()):
        emptiest = [(sum(fold[name] for name in counts), fold.total()) for fold in folds]
        fold_of[piece] = emptiest.index(min(emptiest))
        folds[fold_of[piece]] += counts
    return [fold_of[piece] for piece, _ in pictures]


def shuffled_pieces(pictures: Tagged, seed: int) -> dict[str, Counter[str]]:
    """How often each piece shows each class."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for piece, classes in pictures:
        counts[piece].update(classes)
    if len(counts) < 2:
        raise InputError(
            f"The pictures show {len(counts)} piece, so none can be held out to test on. Add pictures of other pieces. "
            "Names such as board1-01 and board1-02 count as one piece."
        )
    order = sorted(counts)
    random.Random(seed).shuffle(order)
    return {piece: counts[piece] for piece in order}
