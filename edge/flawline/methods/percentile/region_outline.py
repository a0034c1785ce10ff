"""Refines a region of cells to the pixel."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.percentiles import PERCENTS, read_percentiles
from flawline.methods.percentile.regions import END, LEVEL, START, Members, Regions
from flawline.methods.percentile.wood_shade import CELL_PX, CLEAR_SHADE, STRIP_PX, signed
from flawline.types import Image, Mask

_DEPTH_PERCENTILE = PERCENTS.index(20)  # low enough to lie within a crack that fills little of its cells
_OUTSIDE = 255


@kernel
def outline_region(
    image: Image, box_px: NDArray[np.int64], region: Regions, members: Members, surface: Mask, background: Image
) -> Mask:
    """The defect's pixels within `box_px`: those at least half as dark as its body, and whatever they enclose.

    `background` is the green of clear wood by strip and column of cells.
    """
    own = members[region[START] : region[END]]
    shade = _pixel_shade(image, box_px, own, surface, background)
    counts, percentiles = np.zeros(256, np.uint32), np.empty(len(PERCENTS), np.uint8)
    total = 0
    for index in range(len(own)):
        top, left = own[index, 0] * CELL_PX - box_px[1], own[index, 1] * CELL_PX - box_px[0]
        for y in range(top, min(top + CELL_PX, shade.shape[0])):
            for x in range(left, min(left + CELL_PX, shade.shape[1])):
                counts[shade[y, x]] += 1
                total += 1
    read_percentiles(counts, total, percentiles)
    half_depth = (CLEAR_SHADE + signed(percentiles[_DEPTH_PERCENTILE])) // 2
    return _enclosed(shade, min(half_depth, region[LEVEL]))


@kernel
def _pixel_shade(image: Image, box_px: NDArray[np.int64], own: Members, surface: Mask, background: Image) -> Image:
    """Smoothed along the grain alone, which keeps a crack; _OUTSIDE further than a cell from the region."""
    left, top, right, bottom = box_px[0], box_px[1], box_px[2], box_px[3]
    shade = np.full((bottom - top, right - left), _OUTSIDE, np.uint8)
    first_row, first_column = top // CELL_PX - 1, left // CELL_PX - 1
    near = np.zeros((shade.shape[0] // CELL_PX + 4, shade.shape[1] // CELL_PX + 4), np.bool_)
    for index in range(len(own)):
        row, column = own[index, 0] - first_row, own[index, 1] - first_column
        near[row - 1, column] = near[row + 1, column] = near[row, column - 1] = near[row, column + 1] = True
        near[row, column] = True
    for y in range(top, bottom):
        above, here, below = image[max(y - 1, 0)], image[y], image[min(y + 1, len(image) - 1)]
        for column in range(left // CELL_PX, -(-right // CELL_PX)):
            if near[y // CELL_PX - first_row, column - first_column] and surface[y // CELL_PX, column]:
                gain = CLEAR_SHADE / 3 / max(background[y // STRIP_PX, column], 1)
                for x in range(max(column * CELL_PX, left), min((column + 1) * CELL_PX, right)):
                    shade[y - top, x - left] = min((above[x, 1] + here[x, 1] + below[x, 1]) * gain, _OUTSIDE)
    return shade


@kernel
def _enclosed(shade: Image, level: int) -> Mask:
    """The pixels that have one below `level` on all four sides: a live knot is often pale within its ring."""
    height, width = shade.shape
    first_x, last_x = np.full(height, width), np.full(height, -1)
    first_y, last_y = np.full(width, height), np.full(width, -1)
    for y in range(height):
        for x in range(width):
            if shade[y, x] < level:
                first_x[y], last_x[y], first_y[x], last_y[x] = min(first_x[y], x), x, min(first_y[x], y), y
    mask = np.zeros(shade.shape, np.bool_)
    for y in range(height):
        for x in range(first_x[y], last_x[y] + 1):
            mask[y, x] = first_y[x] <= y <= last_y[x]
    return mask
