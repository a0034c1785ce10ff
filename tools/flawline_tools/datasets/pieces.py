"""Keeps all pictures of one physical piece on one side of a split."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flawline.models.folds import Tagged, balanced_folds, shuffled_pieces
from flawline_tools.datasets.samples import Dataset, Sample

_COPY_ENDING = re.compile(r"(_(jpe?g|png|bmp|tiff?|webp|heic))?\.rf\.[0-9a-z]+$|( - copy| copy)+$")
_PIECE_THEN_VIEW = re.compile(r"(?P<piece>(?P<word>[^\W\d_]+)[-_ ]?\d+)([-_ ]+[^\W_]|$)")
_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}[-_]+")  # Label Studio puts one before each name
_DATE = re.compile(r"[^\W\d_]+[-_ ]?(20\d\d([-_.]?)[01]\d\2[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.]20\d\d(?!\d))")
# These number a camera, a day or a class, not a piece.
_NOT_PIECES = frozenset(
    {"img", "image", "dsc", "pxl", "vid", "win", "photo", "pic", "frame", "cam", "camera", "screenshot", "class"}
)


def piece_of(path: Path) -> str:
    """`board01-07.jpg` shows `board01`. A name with no such prefix is a piece of its own, with its copies."""
    stem = _UPLOAD_HASH.sub("", _original_stem(path))
    match = _PIECE_THEN_VIEW.match(stem)
    return match["piece"] if match and match["word"] not in _NOT_PIECES and not _DATE.match(stem) else own_piece(path)


def own_piece(path: Path) -> str:
    return f"{path.parent.name}/{_original_stem(path)}"


def in_runs(dataset: Dataset, length: int) -> Dataset:
    """Pictures numbered 1 to `length` are one piece, whatever else their names say; and so on."""

    def renamed(sample: Sample) -> Sample:
        numbers = re.findall(r"\d+", sample.path.stem)
        return replace(sample, piece=f"run {(int(numbers[-1]) - 1) // length}") if numbers else sample

    return replace(dataset, samples=tuple(map(renamed, dataset.samples)))


def split_by_piece(samples: Sequence[Sample], held_out_share: float, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Samples to train on and samples held out, neither empty, with about that share of each class held out."""
    pieces = shuffled_pieces(_tagged(samples), seed)
    total = sum(pieces.values(), Counter())
    held: Counter[str] = Counter()
    chosen = set()

    def cost_of_taking(counts: Counter[str]) -> float:
        return sum(
            abs(held[name] + count - held_out_share * total[name]) - abs(held[name] - held_out_share * total[name])
            for name, count in counts.items()
        )

    def takes_last_of_a_class(counts: Counter[str]) -> bool:
        return any(held[name] + count == total[name] for name, count in counts.items())

    for piece, counts in pieces.items():
        if cost_of_taking(counts) < 0 and not takes_last_of_a_class(counts):
            chosen.add(piece)
            held += counts
    if not chosen:
        chosen.add(min(pieces, key=lambda piece: (takes_last_of_a_class(pieces[piece]), cost_of_taking(pieces[piece]))))
    return [s for s in samples if s.piece not in chosen], [s for s in samples if s.piece in chosen]


def folds_by_piece(samples: Sequence[Sample], fold_count: int, seed: int) -> list[int]:
    """Each sample's fold for cross-validation; there are fewer folds if there are fewer pieces."""
    return balanced_folds(_tagged(samples), fold_count, seed)


def _original_stem(path: Path) -> str:
    return _COPY_ENDING.sub("", path.stem.casefold())


def _tagged(samples: Sequence[Sample]) -> Tagged:
    """A clear picture counts under the empty name."""
    return [(s.piece, [label.name for label in s.labels] or [s.image_class or ""]) for s in samples]
