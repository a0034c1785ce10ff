"""Draws a defect's outline, pixel by pixel, from the detector's half-resolution logits."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Box, Mask

_EDGE_LOGIT = -0.5  # at 0, soft-edged knots measure nearly a millimetre short, and would get too good a grade
_FAINT_LOGIT = 1.0


def outline(logits: NDArray[np.float32], parts: int, box: Box, around: Box) -> tuple[Box, Mask]:
    """The shapes within `around` that lie mostly in `box`, and the box grown to hold them.

    `logits` is rows x columns x parts², and a part is two pixels wide.
    """
    x, y = around[0], around[1]
    left, top, right, bottom = box[0] - x, box[1] - y, box[2] - x, box[3] - y
    pixels = _enlarged(logits, parts, around)
    # A defect too faint or thin for any pixel to be sure is outlined by its likeliest pixels.
    level = min(float(pixels[top:bottom, left:right].max()) - _FAINT_LOGIT, _EDGE_LOGIT)
    mask = _shapes_of_box(pixels > level, (left, top, right, bottom))
    first_x, first_y, width, height = cv2.boundingRect(mask.view(np.uint8))
    left, top = min(left, first_x), min(top, first_y)
    right, bottom = max(right, first_x + width), max(bottom, first_y + height)
    return (x + left, y + top, x + right, y + bottom), mask[top:bottom, left:right]


@kernel
def _enlarged(logits: NDArray[np.float32], parts: int, box: Box) -> NDArray[np.float32]:
    """Bilinear: each pixel is three quarters its own part and one quarter the nearer neighbour, in each direction."""
    left, top, right, bottom = box
    first_x, first_y = (left - 1) // 2, (top - 1) // 2
    half = np.empty((bottom // 2 + 1 - first_y, right // 2 + 1 - first_x), np.float32)
    for column in range(half.shape[1]):
        cell_x, part_x = divmod(min(max(column + first_x, 0), logits.shape[1] * parts - 1), parts)
        for row in range(len(half)):
            y = min(max(row + first_y, 0), len(logits) * parts - 1)
            half[row, column] = logits[y // parts, cell_x, y % parts * parts + part_x]
    pixels, line = np.empty((bottom - top, right - left), np.float32), np.empty(half.shape[1], np.float32)
    for y in range(top, bottom):
        own = (y >> 1) - first_y
        for column in range(len(line)):
            line[column] = 0.75 * half[own, column] + 0.25 * half[own + 2 * (y & 1) - 1, column]
        for x in range(left, right):
            own = (x >> 1) - first_x
            pixels[y - top, x - left] = 0.75 * line[own] + 0.25 * line[own + 2 * (x & 1) - 1]
    return pixels


@kernel
def _shapes_of_box(unvisited: Mask, box: Box) -> Mask:
    """Leaves out a neighbour that only pokes into the box, unless there is nothing else."""
    left, top, right, bottom = box
    height, width = unvisited.shape
    kept, poking = np.zeros_like(unvisited), np.zeros_like(unvisited)
    ys, xs = np.empty(unvisited.size, np.int64), np.empty(unvisited.size, np.int64)
    for seed_y in range(top, bottom):
        for seed_x in range(left, right):
            if not unvisited[seed_y, seed_x]:
                continue
            ys[0], xs[0], unvisited[seed_y, seed_x] = seed_y, seed_x, False
            count, done, inside = 1, 0, 0
            while done < count:
                y, x = ys[done], xs[done]
                inside += top <= y < bottom and left <= x < right
                done += 1
                for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    if 0 <= v < height and 0 <= u < width and unvisited[v, u]:
                        ys[count], xs[count], unvisited[v, u] = v, u, False
                        count += 1
            shapes = kept if 2 * inside > count else poking
            for index in range(count):
                shapes[ys[index], xs[index]] = True
    return kept if kept.any() else poking
