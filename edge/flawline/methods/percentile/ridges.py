"""How dark the darkest hairline in each cell is. A cell's mean hides a crack that is one pixel wide."""

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.wood_shade import CELL_PX, CLEAR_SHADE
from flawline.types import Image, Mask

_REACH_PX = 3  # latewood is wider than this, or dark on one side only


@kernel
def ridge_shade(image: Image, surface: Mask, background: Image) -> Image:
    """Rows x columns of cells: CLEAR_SHADE less the depth of a line along the grain, over the background's green."""
    depths = _depths(image, surface, background)
    height, width = surface.shape
    shade = np.empty((height, width), np.uint8)
    for y in range(height):
        above, here, below, row = depths[max(y - 1, 0)], depths[y], depths[min(y + 1, height - 1)], shade[y]
        for x in range(width):
            # A crack may step into the next column, so each end takes the best of three.
            ends = max(above[x], above[x + 1], above[x + 2]) + max(below[x], below[x + 1], below[x + 2])
            row[x] = CLEAR_SHADE - min(np.uint16(ends + 2 * here[x + 1]) >> 2, np.uint16(2 * here[x + 1]))
    return shade


@kernel
def _depths(image: Image, surface: Mask, background: Image) -> Image:
    """With a column of zeros at each side."""
    lines, last, reach = image.reshape(image.shape[0], -1), image.shape[0] - 1, 3 * _REACH_PX
    depths = np.zeros((surface.shape[0], surface.shape[1] + 2), np.uint8)
    sums = np.zeros(3 * CELL_PX * surface.shape[1] + 2 * reach, np.int16)
    valleys = np.empty(len(sums) - 2 * reach, np.int16)
    deepest = np.empty(len(valleys) - 9, np.int16)
    left, middle, right = sums, sums[reach:], sums[2 * reach :]
    for y in range(len(depths)):
        top = y * CELL_PX
        a, b, c, d = lines[top], lines[min(top + 1, last)], lines[min(top + 2, last)], lines[min(top + 3, last)]
        for i in range(len(a)):
            middle[i] = a[i] + b[i] + c[i] + d[i]
        for i in range(len(valleys)):
            valleys[i] = min(left[i], right[i]) - middle[i]
        for i in range(len(deepest)):
            deepest[i] = max(valleys[i], valleys[i + 3], valleys[i + 6], valleys[i + 9])
        clear = background[y * len(background) // len(depths)]
        for x in range(surface.shape[1]):
            depth = (
                np.float32(deepest[3 * CELL_PX * x + 1]) * np.float32(CLEAR_SHADE / CELL_PX) / np.float32(clear[x] + 1)
            )
            depths[y, x + 1] = np.uint8(min(max(depth, np.float32(0)), np.float32(CLEAR_SHADE))) * surface[y, x]
    return depths
