"""A stored piece as pictures of a size that is easy to hold and to train on."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flawline.line.pictures import assemble, pictured_span_mm
from flawline.line.piece import Piece
from flawline.types import Image


@dataclass(frozen=True, eq=False)
class Stretch:
    pixels: Image
    start_mm: float
    left_mm: float
    mm_per_px: float


def stretches(piece: Piece, most_rows: int) -> Iterator[Stretch]:
    """From the leading end on, all of nearly one length."""
    if not piece.sections:
        return
    mm_per_px = piece.sections[0].mm_per_px
    first_mm, last_mm = pictured_span_mm(piece.sections, piece.length_mm)
    rows = max(round((last_mm - first_mm) / mm_per_px), 0)
    places_mm = first_mm + mm_per_px * np.linspace(0, rows, math.ceil(rows / most_rows) + 1).round()
    for start_mm, end_mm in itertools.pairwise(places_mm.tolist()):
        pixels, left_mm = assemble(piece.sections, start_mm, end_mm)
        yield Stretch(pixels, start_mm, left_mm, mm_per_px)
