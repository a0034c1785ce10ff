"""Merges suspect blocks into regions: the dark shapes that run through them, each at several depths of shade."""

import numpy as np
from numpy.typing import NDArray

from flawline.types import Image, Mask
from flawline.vision.wood_shade import CELL_PX
from flawline.vision.compiled import kernel

Regions = NDArray[np.int32]
"""One row for each region, with these columns. The box is in cells; START and END are places in Members."""
LEFT, TOP, RIGHT, BOTTOM, MAP, LEVEL, START, END = range(8)

Members = NDArray[np.int16]
"""The cells of all regions, each as row and column."""


@kernel
def dark_blocks(shades: Image, levels: NDArray[np.int64], block_px: int) -> NDArray[np.int64]:
    """Row and column of each block with a cell below its map's first level; no region can pass through another."""
    size, (maps, height, width) = block_px // CELL_PX, shades.shape
    blocks = np.empty((-(-height // size) * -(-width // size), 2), np.int64)
    dark = np.empty(width, np.uint8)
    count = 0
    for top in range(0, height, size):
        dark[:] = 0
        for index in range(maps):
            level = np.uint8(levels[index, 0])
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
                    depth = np.int64(depth_reached[y, x])
                    while depth < levels.shape[1] and shade[y, x] < levels[index, depth] and surface[y, x]:
                        region = regions[count]
                        region[MAP], region[LEVEL], region[START] = index, levels[index, depth], used
                        depth += 1
                        _flood(shade, surface, depth_reached, depth, y, x, region, cells)
                        if region[END] - used >= fewest_cells:
                            count, used = count + 1, np.int64(region[END])
    return regions[:count], cells[:used]


@kernel
def _flood(
    shade: Image, surface: Mask, reached: Image, depth: int, y: int, x: int, region: Regions, cells: Members
) -> None:
    """The list of cells is the queue too."""
    height, width = shade.shape
    head, level = np.int64(region[START]), region[LEVEL]
    cells[head, 0], cells[head, 1], reached[y, x] = y, x, depth
    tail, left, top, right, bottom = head + 1, x, y, x, y
    while head < tail:
        y, x = np.int64(cells[head, 0]), np.int64(cells[head, 1])
        head += 1
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        for row in range(max(y - 1, 0), min(y + 2, height)):
            for column in range(max(x - 1, 0), min(x + 2, width)):
                if reached[row, column] < depth and shade[row, column] < level and surface[row, column]:
                    cells[tail, 0], cells[tail, 1], reached[row, column] = row, column, depth
                    tail += 1
    region[LEFT], region[TOP], region[RIGHT], region[BOTTOM], region[END] = left, top, right + 1, bottom + 1, tail


@kernel
def distinct_boxes(boxes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which of `boxes`, best first, are not another view of a better one's defect."""
    kept = np.ones(len(boxes), np.bool_)
    for index in range(len(boxes)):
        for better in range(index):
            if kept[better] and _same_defect(boxes[index], boxes[better]):
                kept[index] = False
                break
    return kept


@kernel
def _same_defect(a: NDArray[np.int64], b: NDArray[np.int64]) -> bool:
    width, height = min(a[RIGHT], b[RIGHT]) - max(a[LEFT], b[LEFT]), min(a[BOTTOM], b[BOTTOM]) - max(a[TOP], b[TOP])
    smaller = min((a[RIGHT] - a[LEFT]) * (a[BOTTOM] - a[TOP]), (b[RIGHT] - b[LEFT]) * (b[BOTTOM] - b[TOP]))
    return width > 0 and height > 0 and 3 * width * height > smaller
