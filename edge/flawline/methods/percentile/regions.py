"""Merges suspect blocks into regions: the dark shapes that run through them, each at several depths of shade."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.wood_shade import CELL_PX, signed
from flawline.types import Image, Mask

Regions = NDArray[np.int32]
"""One row for each region, with these columns. The box is in cells; START and END are places in Members."""
LEFT, TOP, RIGHT, BOTTOM, MAP, LEVEL, START, END = range(8)

MOST_MARGIN_PX = 16

Members = NDArray[np.int16]
"""The cells of all regions, each as row and column."""


@kernel
def dark_blocks(shades: Image, levels: NDArray[np.int64], block_px: int) -> NDArray[np.int64]:
    """Row and column of each block with a cell below its map's level. The rest are too even to hold a defect."""
    size, (maps, height, width) = block_px // CELL_PX, shades.shape
    blocks = np.empty((-(-height // size) * -(-width // size), 2), np.int64)
    dark = np.empty(width, np.uint8)
    count = 0
    for top in range(0, height, size):
        dark[:] = 0
        for index in range(maps):
            level = np.uint8(levels[index])
            for y in range(top, min(top + size, height)):
                row = shades[index, y]
                for x in range(width):
                    dark[x] |= row[x] < level
        for left in range(0, width, size):
            if dark[left : left + size].any():
                blocks[count, 0], blocks[count, 1] = top // size, left // size
                count += 1
    return blocks[:count]


@kernel
def grow_regions(
    shades: Image, surface: Mask, levels: NDArray[np.int64], seeds: NDArray[np.int64], block_px: int, fewest_cells: int
) -> tuple[Regions, Members]:
    """The connected shapes darker than each level that reach into a seed block.

    `levels` has a falling row for each of the maps in `shades`.
    """
    size, (maps, height, width) = block_px // CELL_PX, shades.shape
    cells = np.empty((levels.size * height * width, 2), np.int16)
    regions = np.empty((len(seeds) * size * size // 4 * levels.size + 1, 8), np.int32)
    count = used = 0
    for index in range(maps):
        shade = shades[index]
        depth_reached = np.zeros((height, width), np.uint8)
        for seed in range(len(seeds)):
            for y in range(seeds[seed, 0] * size, min((seeds[seed, 0] + 1) * size, height)):
                for x in range(seeds[seed, 1] * size, min((seeds[seed, 1] + 1) * size, width)):
                    depth = signed(depth_reached[y, x])
                    while depth < levels.shape[1] and shade[y, x] < levels[index, depth] and surface[y, x]:
                        region = regions[count]
                        region[MAP], region[LEVEL], region[START] = index, levels[index, depth], used
                        depth += 1
                        _flood(shade, surface, depth_reached, depth, y, x, region, cells)
                        if region[END] - used >= fewest_cells:
                            count, used = count + 1, signed(region[END])
    return regions[:count], cells[:used]


@kernel
def _flood(
    shade: Image, surface: Mask, reached: Image, depth: int, y: int, x: int, region: Regions, cells: Members
) -> None:
    """The list of cells is the queue too."""
    height, width = shade.shape
    head, level = signed(region[START]), region[LEVEL]
    cells[head, 0], cells[head, 1], reached[y, x] = y, x, depth
    tail, left, top, right, bottom = head + 1, x, y, x, y
    while head < tail:
        y, x = signed(cells[head, 0]), signed(cells[head, 1])
        head += 1
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        for row in range(max(y - 1, 0), min(y + 2, height)):
            for column in range(max(x - 1, 0), min(x + 2, width)):
                if reached[row, column] < depth and shade[row, column] < level and surface[row, column]:
                    cells[tail, 0], cells[tail, 1], reached[row, column] = row, column, depth
                    tail += 1
    region[LEFT], region[TOP], region[RIGHT], region[BOTTOM], region[END] = left, top, right + 1, bottom + 1, tail


@kernel
def boxes_px(regions: Regions, margins_px: NDArray[np.float64], width_px: int, height_px: int) -> NDArray[np.int64]:
    """People draw a box with room to spare; the margins that they leave are learnt, and touch no measured size."""
    boxes = np.empty((len(regions), 4), np.int64)
    for index in range(len(regions)):
        for axis, size_px in ((0, width_px), (1, height_px)):
            margin = min(max(round(margins_px[index, axis]), 0), MOST_MARGIN_PX)
            boxes[index, LEFT + axis] = max(regions[index, LEFT + axis] * CELL_PX - margin, 0)
            boxes[index, RIGHT + axis] = min(regions[index, RIGHT + axis] * CELL_PX + margin, size_px)
    return boxes
