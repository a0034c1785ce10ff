"""Puts a piece's sections together again."""

from collections.abc import Sequence

import numpy as np

from flawline.files.images import decode_image
from flawline.inspection.piece import Section
from flawline.types import Image


def assemble(sections: Sequence[Section], start_mm: float, end_mm: float) -> tuple[Image, float]:
    """The stretch between two places along a piece, and how far across its left column lies, in mm.

    Only the sections that it touches are decoded. What no section shows is black.
    """
    mm_per_px = sections[0].mm_per_px
    left_mm = min(section.left_mm for section in sections)
    lefts = [round((section.left_mm - left_mm) / mm_per_px) for section in sections]
    width = max(left + section.width_px for left, section in zip(lefts, sections, strict=True))
    picture = np.zeros((max(round((end_mm - start_mm) / mm_per_px), 1), width, 3), np.uint8)
    for left, section in zip(lefts, sections, strict=True):
        top = round((section.start_mm - start_mm) / mm_per_px)
        first, last = max(top, 0), min(top + section.height_px, len(picture))
        if first < last:
            pixels = decode_image(section.jpeg, "a stored picture")
            picture[first:last, left : left + section.width_px] = pixels[first - top : last - top]
    return picture, left_mm


def pictured_span_mm(sections: Sequence[Section], length_mm: float) -> tuple[float, float]:
    """The part of a piece that its sections show."""
    last = sections[-1]
    return max(sections[0].start_mm, 0), min(last.start_mm + last.height_px * last.mm_per_px, length_mm)
