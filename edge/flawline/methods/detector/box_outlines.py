"""Shares the strip network's outline out among its boxes. Lengths are in parts, of 2 x 2 pixels, unless named px."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.detector.cells import PARTS, Cells
from flawline.types import Box, Mask

_REACH = 24  # how far a shape is followed beyond its box
_FAINT_LOGIT = 1.0

_Owners = NDArray[np.int32]  # of each part: a box's number from 1, or 0


def outlines(logits: Cells, boxes_px: Sequence[Box], size_px: tuple[int, int]) -> Iterator[tuple[Box, Mask]]:
    """For each box, best first, the shapes that it touches, and the box grown to hold them.

    `logits` holds each cell's parts, row by row. A part in two boxes goes to the better, so its area counts once.
    """
    if not boxes_px:
        return
    boxes = (np.array(boxes_px) + np.array((0, 0, 1, 1))) // 2
    owners = _painted(boxes, (size_px[1] + 1) // 2, (size_px[0] + 1) // 2)
    for number, box_px in enumerate(boxes_px, 1):
        first_x, first_y, parts = _claim(logits, owners, number, boxes[number - 1])
        x, y = 2 * first_x, 2 * first_y
        pixels = cv2.resize(parts, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
        mask = pixels[: size_px[1] - y, : size_px[0] - x] > 0
        first_x, first_y, width, height = cv2.boundingRect(mask.view(np.uint8))
        left, top, right, bottom = box_px[0] - x, box_px[1] - y, box_px[2] - x, box_px[3] - y
        if width:
            left, top = min(left, first_x), min(top, first_y)
            right, bottom = max(right, first_x + width), max(bottom, first_y + height)
        else:
            mask[:] = True
        yield (x + left, y + top, x + right, y + bottom), mask[top:bottom, left:right]


@kernel
def _painted(boxes: NDArray[np.int64], height: int, width: int) -> _Owners:
    owners = np.zeros((height, width), np.int32)
    for number in range(len(boxes), 0, -1):
        left, top, right, bottom = boxes[number - 1]
        owners[top:bottom, left:right] = number
    return owners


@kernel
def _claim(logits: Cells, owners: _Owners, number: int, box: NDArray[np.int64]) -> tuple[int, int, NDArray[np.float32]]:
    """The left and top of a rectangle that holds the box's shapes, and its logits, positive on those shapes alone."""
    left, top, right, bottom = _spread(logits, owners, number, box)
    left, top = max(left - 1, 0), max(top - 1, 0)
    parts = np.empty((min(bottom + 1, owners.shape[0]) - top, min(right + 1, owners.shape[1]) - left), np.float32)
    highest = np.float32(-np.inf)
    for y in range(parts.shape[0]):
        for x in range(parts.shape[1]):
            logit = _logit(logits, top + y, left + x)
            parts[y, x] = logit if owners[top + y, left + x] == number else -abs(logit)
            highest = max(highest, parts[y, x])
    if highest <= 0:  # too faint or thin for any part to be sure: the likeliest stand for it
        parts += _FAINT_LOGIT - highest
    return left, top, parts


@kernel
def _spread(logits: Cells, owners: _Owners, number: int, box: NDArray[np.int64]) -> tuple[int, int, int, int]:
    """Take the free parts of the shapes that cross the box's edge, and return the box around all."""
    left, top, right, bottom = box[0], box[1], box[2], box[3]
    waiting = [(y, x) for y in (top, bottom - 1) for x in range(left, right)]
    waiting.extend([(y, x) for x in (left, right - 1) for y in range(top, bottom)])
    while waiting:
        y, x = waiting.pop()
        if owners[y, x] != number or _logit(logits, y, x) <= 0:
            continue
        left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), max(bottom, y + 1)
        for row in range(max(y - 1, box[1] - _REACH, 0), min(y + 2, box[3] + _REACH, owners.shape[0])):
            for column in range(max(x - 1, box[0] - _REACH, 0), min(x + 2, box[2] + _REACH, owners.shape[1])):
                if owners[row, column] == 0 and _logit(logits, row, column) > 0:
                    owners[row, column] = number
                    waiting.append((row, column))
    return left, top, right, bottom


@kernel
def _logit(logits: Cells, y: int, x: int) -> float:
    return logits[np.uintp(y // PARTS), np.uintp(x // PARTS), np.uintp(y % PARTS * PARTS + x % PARTS)]
