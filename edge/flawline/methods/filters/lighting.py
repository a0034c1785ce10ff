"""Evens out the light: how bright the bare sheet is at each place, on a grid of cells about 0.5 mm wide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image, Mask

_CELL_MM = 0.53
_WIDEST_SPECK_MM = 4.8  # anything wider is a blot if its edge is sharp, and otherwise a shadow
_FAINTEST_BLOT = 0.2
_DEEPEST_SHADOW = 0.55
_SHARP_SHARE = 0.8  # of a step's height, taken within a cell to either side
_SHARP_SHARE_IF_DEEP = 0.5
_STRAIGHT = 0.93  # how well the directions of an edge agree; an arc of 40 degrees comes just under it
_SATURATED_LEVEL = 250
_INK_LEVEL = 64


@dataclass(frozen=True, eq=False)
class Lighting:
    """Each array has one value per cell. A depth is the share of the sheet's light that is missing."""

    cell_px: int  # a power of two
    sheet: Image  # the grey level with no dirt
    darkest: Image
    blot_depth: NDArray[np.float32]  # 0 outside blots


def estimate_lighting(grey: Image, mm_per_px: float) -> Lighting:
    """A closing wipes out specks, fibres and folds but keeps shadows; blots are then painted over from their edges."""
    cell_px = 2 ** max(round(math.log2(_CELL_MM / mm_per_px)), 2)
    means, darkest = _cell_levels(grey, cell_px, int(cell_px > 4))
    reach = max(round(_WIDEST_SPECK_MM / (cell_px * mm_per_px) / 2 - 0.5), 2)
    # The darker side wins, or a shadow's edge would leave a dark sliver in the cells that it cuts.
    sheet = cv2.erode(cv2.morphologyEx(means, cv2.MORPH_CLOSE, _square(reach)), _square(1))
    # A smaller closing leaves a blot's edge sharp even where the first has half filled the blot.
    closed = cv2.morphologyEx(means, cv2.MORPH_CLOSE, _square(reach // 2))
    blot_depth = np.zeros(sheet.shape, np.float32)
    if (over_blots := _sheet_over_blots(closed)) is not None:
        over_blots = cv2.dilate(over_blots, _square(2))
        depth = 1 - cv2.erode(closed, _square(3)) / np.maximum(over_blots, 1).astype(np.float32)
        blot_depth = np.where(over_blots > 0, np.maximum(depth, _FAINTEST_BLOT), blot_depth)
        sheet = np.maximum(sheet, over_blots)
    return Lighting(cell_px, np.maximum(sheet, 1), darkest, blot_depth)


def _sheet_over_blots(closed: Image) -> Image | None:
    """The level of the nearest bare sheet in the cells of blots, and 0 elsewhere; None if there is no sharp step."""
    low, high = cv2.erode(closed, _square(1)), cv2.dilate(closed, _square(1))
    is_step = low < cv2.convertScaleAbs(high, alpha=1 - _FAINTEST_BLOT)
    if not is_step.any():
        return None
    # Pinholes, and the lamp shining past the sheet's edge, are not bare sheet.
    outside = cv2.dilate(cv2.morphologyEx(closed, cv2.MORPH_OPEN, _square(2)), _square(3))
    inside = cv2.erode(closed, _square(3))
    rise = cv2.subtract(outside, inside).astype(np.float32)
    depth = rise / np.maximum(outside, 1)
    is_step &= (depth > _FAINTEST_BLOT) & ((outside < _SATURATED_LEVEL) | (inside < _INK_LEVEL))
    is_sharp = is_step & (high - low >= rise * np.where(depth > _DEEPEST_SHADOW, _SHARP_SHARE_IF_DEEP, _SHARP_SHARE))
    halfway = cv2.addWeighted(outside, 0.5, inside, 0.5, 0)
    filled = _spread_inwards(closed, np.where(is_sharp & (closed < halfway), outside, np.uint8(0)), halfway)
    return _without_shadows(filled, closed, is_sharp, depth) if filled.any() else None


def _without_shadows(filled: Image, closed: Image, is_sharp: Mask, depth: np.ndarray) -> Image:
    """A shadow has a soft edge for the most part, or else is pale and runs straight across the picture."""
    count, labels = cv2.connectedComponents(filled, connectivity=4)
    rim = np.nonzero((filled > 0) & (cv2.erode(filled, _square(1)) == 0))

    def rim_means(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels[rim], values, count) / np.maximum(np.bincount(labels[rim], minlength=count), 1)

    across, down = (cv2.Sobel(closed, cv2.CV_32F, *order, ksize=5)[rim] for order in ((1, 0), (0, 1)))
    doubled = 2 * np.arctan2(down, across)
    is_straight = np.hypot(rim_means(np.cos(doubled)), rim_means(np.sin(doubled))) > _STRAIGHT
    sides = sum(np.bincount(side, minlength=count) > 0 for side in (labels[0], labels[-1], labels.T[0], labels.T[-1]))
    is_hard_shadow = is_straight & (sides >= 2) & (rim_means(depth[rim]) < _DEEPEST_SHADOW)
    return filled * ((rim_means(is_sharp[rim]) >= 0.5) & ~is_hard_shadow)[labels]


def _square(reach: int) -> Image:
    return np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)


@kernel
def _cell_levels(grey: Image, cell_px: int, span: int) -> tuple[Image, Image]:
    """Each cell's mean, and its darkest pixel or, with a `span` of 1, its darkest 2 x 2 pixels."""
    height, width = grey.shape
    rows, columns = -(-height // cell_px), -(-width // cell_px)
    means, darkest = np.empty((rows, columns), np.uint8), np.empty((rows, columns), np.uint8)
    sums, lows, pairs = np.empty(width, np.uint16), np.empty(width, np.uint16), np.empty(width + 1, np.uint16)
    next_pairs = pairs[span:]
    for row in range(rows):
        top, bottom = row * cell_px, min((row + 1) * cell_px, height)
        sums[:] = 0
        lows[:] = 4 * 255
        for y in range(top, bottom):
            line, next_line = grey[y], grey[min(y + span, height - 1)]
            for x in range(width):
                sums[x] += line[x]
                pairs[x] = line[x] + next_line[x]
            pairs[width] = pairs[width - 1]
            for x in range(width):
                lows[x] = min(lows[x], np.uint16(pairs[x] + next_pairs[x]))
        for column in range(columns):
            left, right = column * cell_px, min((column + 1) * cell_px, width)
            total, low = 0, 4 * 255
            for x in range(np.uint32(left), np.uint32(right)):
                total += sums[x]
                low = min(low, lows[x])
            means[row, column] = np.float32(total) / np.float32((bottom - top) * (right - left))
            darkest[row, column] = low >> 2
    return means, darkest


@kernel
def _spread_inwards(closed: Image, filled: Image, limits: Image) -> Image:
    """Carry each filled cell's level, and its limit, on to the neighbours that are darker than that limit."""
    rows, columns = closed.shape
    queue = [(y, x) for y in range(rows) for x in range(columns) if filled[y, x]]
    done = 0
    while done < len(queue):
        y, x = queue[done]
        done += 1
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= v < rows and 0 <= u < columns and not filled[v, u] and closed[v, u] < limits[y, x]:
                filled[v, u], limits[v, u] = filled[y, x], limits[y, x]
                queue.append((v, u))
    return filled
