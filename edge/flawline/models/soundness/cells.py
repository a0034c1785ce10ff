"""A tile as cells of colour: which of them lie on the piece, and which no finding accounts for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.colour_cells import cell_size_px, colour_cells
from flawline.imaging.compiled import kernel
from flawline.types import Finding, Floats, Image, Mask

RIM_CELLS = 2  # a piece's edge blends with the belt, and is often rounded and dark
_HALO_SHARE, _MOST_HALO_CELLS = 0.2, 7  # of a defect's width: the surface is discoloured about this far round it
_LEAST_SOUND_SHARE = 0.25
_SQUARE = np.ones((3, 3), np.uint8)
_WHOLE_WIDTH = np.array([[0, 1]], np.float32)


class SeenTile(NamedTuple):
    """What a method was given."""

    image: Image
    sides: Floats | None
    """Rows x 2, for any number of evenly spaced rows: where the piece begins and ends, as shares of the width."""
    mm_per_px: float | None


class Cells(NamedTuple):
    size_px: int
    colours: Floats  # 3 x rows x columns
    surface: Mask  # on the piece, and clear of its rim and the tile's
    halos: NDArray[np.int64]  # each finding's box in cells, and a little more
    unexplained: Mask  # the surface outside them

    @property
    def is_mostly_named(self) -> bool:
        """Whether the findings leave too little to tell the colour of sound surface from."""
        return bool(np.count_nonzero(self.unexplained) <= _LEAST_SOUND_SHARE * np.count_nonzero(self.surface))

    @classmethod
    def of(cls, tile: SeenTile, findings: Sequence[Finding]) -> "Cells":
        size_px = cell_size_px(tile.mm_per_px)
        colours = colour_cells(tile.image, size_px)
        surface = _within(_WHOLE_WIDTH if tile.sides is None else tile.sides, *colours.shape[1:])
        boxes = np.array([finding.box_px for finding in findings], float).reshape(-1, 4) / size_px
        return cls(size_px, colours, surface, *_halos(boxes, surface))


def dilated(cells: Mask, count: int) -> Mask:
    return cv2.dilate(cells.view(np.uint8), _SQUARE, iterations=count).view(bool)


def closed(cells: Mask) -> Mask:
    return cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_CLOSE, _SQUARE).view(bool)


@kernel
def _halos(boxes: NDArray[np.float64], surface: Mask) -> tuple[NDArray[np.int64], Mask]:
    halos, outside = np.empty((len(boxes), 4), np.int64), surface.copy()
    for index, (left, top, right, bottom) in enumerate(boxes):
        margin, halo = min(1 + _HALO_SHARE * min(right - left, bottom - top), _MOST_HALO_CELLS), halos[index]
        halo[0], halo[1] = max(int(left - margin), 0), max(int(top - margin), 0)
        halo[2], halo[3] = math.ceil(right + margin), math.ceil(bottom + margin)
        outside[halo[1] : halo[3], halo[0] : halo[2]] = False
    return halos, outside


@kernel
def _within(sides: Floats, rows: int, columns: int) -> Mask:
    surface = np.zeros((rows, columns), np.bool_)
    for y in range(RIM_CELLS, rows - RIM_CELLS):
        left, right = 0.0, 1.0
        for near in range(y - RIM_CELLS, y + RIM_CELLS + 1):
            row = (2 * near + 1) * len(sides) // (2 * rows)
            left, right = max(left, sides[row, 0]), min(right, sides[row, 1])
        for x in range(round(left * columns) + RIM_CELLS, round(right * columns) - RIM_CELLS):
            surface[y, x] = True
    return surface
