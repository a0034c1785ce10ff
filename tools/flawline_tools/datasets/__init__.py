"""Labelled pictures as users have them, recognised without flags."""

from flawline_tools.datasets.pieces import folds_by_piece, piece_of, split_by_piece
from flawline_tools.datasets.reading import read_dataset
from flawline_tools.datasets.samples import Dataset, Label, Sample
from flawline_tools.datasets.sheet import show_datasets

__all__ = [
    "Dataset",
    "Label",
    "Sample",
    "folds_by_piece",
    "piece_of",
    "read_dataset",
    "show_datasets",
    "split_by_piece",
]
