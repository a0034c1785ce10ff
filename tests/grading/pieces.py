"""Pieces and defects placed by hand."""

from flawline.inspection.piece import Defect, Piece

CLASSES = ("live_knot", "dead_knot", "crack")


def defect(label="dead_knot", size_mm=10.0, along_mm=500.0, across_mm=75.0, area_mm2=None):
    half = size_mm / 2
    area_mm2 = size_mm**2 if area_mm2 is None else area_mm2
    extent = along_mm - half, along_mm + half, across_mm - half, across_mm + half
    return Defect(label, 0.9, along_mm, across_mm, size_mm, size_mm, area_mm2, *extent)


def board(*defects, length_mm=2000.0, width_mm=150.0, **others):
    return Piece("board", 0, 0, length_mm, width_mm, length_mm * width_mm / 1e6, 0.9, defects, **others)
