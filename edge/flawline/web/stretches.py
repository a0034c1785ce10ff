"""A stored piece as pictures of a size that is easy to hold and to train on."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flawline.inspection.piece import Piece, Section
from flawline.inspection.sections import assemble, pictured_span_mm
from flawline.models.mirroring import hide_belt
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
        stretch = Stretch(pixels, start_mm, left_mm, mm_per_px)
        _fill_corners(stretch, piece.sections)
        yield stretch


def _fill_corners(stretch: Stretch, sections: Sequence[Section]) -> None:
    """Sections of a crooked piece differ in width. Black beside the narrow ones would look like a defect."""
    height, width = stretch.pixels.shape[:2]
    edges = np.tile(np.array([width, 0], np.int32), (height, 1))
    for section in sections:
        top = round((section.start_mm - stretch.start_mm) / stretch.mm_per_px)
        left = round((section.left_mm - stretch.left_mm) / stretch.mm_per_px)
        rows = edges[max(top, 0) : max(top + section.height_px, 0)]
        rows[:, 0], rows[:, 1] = np.minimum(rows[:, 0], left), np.maximum(rows[:, 1], left + section.width_px)
    edges[edges[:, 1] == 0] = 0, width
    if (edges != (0, width)).any():
        hide_belt(stretch.pixels, edges)
