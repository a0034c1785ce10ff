"""The network's output: a grid of cells, each of which stands for 8 x 8 pixels."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel

CELL_PX = 8
PARTS = 4  # of a cell's outline, in each direction

FIT = 0  # logit: how well the cell's box fits a defect
PRESENCE = 1  # logit: whether there is a defect here at all, however it should be boxed
SIDES = slice(2, 6)  # to the left, top, right and bottom: SIDE_PX * exp(SIDE_GROWTH * value)
OUTLINE = slice(6, 6 + PARTS**2)  # logits of the cell's 2 x 2 pixel parts, row by row
CLASSES = slice(OUTLINE.stop, None)  # logits
SIDE_PX, SIDE_GROWTH = 24.0, 0.3

# numba takes no slice's fields.
FIRST_SIDE, FIRST_PART, FIRST_CLASS = SIDES.start, OUTLINE.start, CLASSES.start

Cells = NDArray[np.float32]
"""Rows x columns x channels."""


@kernel
def box_of(cells: Cells, y: int, x: int, width_px: int, height_px: int) -> tuple[float, float, float, float]:
    """The box that a cell proposes, within a picture of this size."""

    def distance(side: int) -> float:
        return SIDE_PX * np.exp(np.float32(SIDE_GROWTH) * cells[y, x, FIRST_SIDE + side])

    across, along = min((x + 0.5) * CELL_PX, width_px), min((y + 0.5) * CELL_PX, height_px)
    return (
        max(across - distance(0), 0),
        max(along - distance(1), 0),
        min(across + distance(2), width_px),
        min(along + distance(3), height_px),
    )
