"""Draws defects' outlines from a network's outline logits: rows x columns of cells x PARTS², row by row.

A part is 2 x 2 pixels. Lengths are in parts unless named px.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.outlines import cropped, enlarged, seeded_shapes
from flawline.methods.detector.cells import PARTS
from flawline.types import Box, Floats, Mask

_EDGE_LOGIT = -0.5  # at 0, soft-edged knots measure nearly a millimetre short, and would get too good a grade
_FAINT_LOGIT = 1.0  # a defect too faint for any pixel to be sure is outlined this far below its peak
_REACHES = (3, 24)  # how far a shape is followed beyond its box; most end within the first, which is quicker

_Owners = NDArray[np.int32]  # of each part: a box's number from 1, or 0


def outline(logits: Floats, box_px: Box, around_px: Box) -> tuple[Box, Mask]:
    """The shapes within `around_px` that lie mostly in `box_px`, and the box grown to hold them."""
    x, y, right, bottom = around_px
    left, top = max((x - 1) // 2, 0), max((y - 1) // 2, 0)
    pixels = enlarged(_parts(logits, left, top, right // 2 + 1, bottom // 2 + 1), 2)
    pixels = pixels[y - 2 * top : bottom - 2 * top, x - 2 * left : right - 2 * left]
    inside, seeds = np.s_[box_px[1] - y : box_px[3] - y, box_px[0] - x : box_px[2] - x], np.zeros(pixels.shape, bool)
    seeds[inside] = True
    likely = pixels > min(float(pixels[inside].max()) - _FAINT_LOGIT, _EDGE_LOGIT)
    mask = seeded_shapes(likely, seeds, 0.5, 4)
    # A neighbour that only pokes into the box is left out, unless there is nothing else.
    return cropped(mask if np.count_nonzero(mask) else seeded_shapes(likely, seeds, 0.0, 4), x, y, box_px)


def disjoint_outlines(
    logits: Floats, boxes_px: Sequence[Box], size_px: tuple[int, int], edge_logit: float
) -> Iterator[tuple[Box, Mask]]:
    """For each box, best first, the shapes that it touches, and the box grown to hold them.

    A part in two boxes goes to the better, so its area counts once.
    """
    if not boxes_px:
        return
    boxes = (np.array(boxes_px) + np.array((0, 0, 1, 1))) // 2
    owners = _painted(boxes, (size_px[1] + 1) // 2, (size_px[0] + 1) // 2)
    for number, box_px in enumerate(boxes_px, 1):
        left, top, parts = _claim(logits, owners, number, boxes[number - 1], edge_logit)
        if (peak := parts.max()) <= 0:
            parts += _FAINT_LOGIT - peak
        x, y = 2 * left, 2 * top
        grown, mask = cropped(enlarged(parts, 2)[: size_px[1] - y, : size_px[0] - x] > 0, x, y, box_px)
        yield grown, mask if np.count_nonzero(mask) else ~mask


@kernel
def _parts(logits: Floats, left: int, top: int, right: int, bottom: int) -> Floats:
    """The logits of a rectangle as one map, as far as the cells go."""
    right, bottom = min(right, logits.shape[1] * PARTS), min(bottom, len(logits) * PARTS)
    parts = np.empty((bottom - top, right - left), np.float32)
    for y in range(top, bottom):
        cells, first, row = logits[y // PARTS], y % PARTS * PARTS, parts[y - top]
        for x in range(left, right):
            row[np.uintp(x - left)] = cells[np.uintp(x // PARTS), np.uintp(first + x % PARTS)]
    return parts


@kernel
def _painted(boxes: NDArray[np.int64], height: int, width: int) -> _Owners:
    owners = np.zeros((height, width), np.int32)
    for number in range(len(boxes), 0, -1):
        box = boxes[number - 1]
        owners[box[1] : box[3], box[0] : box[2]] = number
    return owners


@kernel
def _claim(
    logits: Floats, owners: _Owners, number: int, box: NDArray[np.int64], edge_logit: float
) -> tuple[int, int, Floats]:
    """Take the free parts of the shapes that cross the box's edge.

    Gives the left and top of a rectangle that holds the box's shapes, and its logits, positive on those shapes alone.
    """
    first_x, first_y, last_x, last_y = box[0], box[1], box[2], box[3]
    for reach in _REACHES:
        left, top = max(box[0] - reach, 0), max(box[1] - reach, 0)
        right, bottom = min(box[2] + reach, owners.shape[1]), min(box[3] + reach, len(owners))
        parts = _parts(logits, left, top, right, bottom)
        likely, own = np.empty(parts.shape, np.bool_), np.empty(parts.shape, np.bool_)
        for y in range(len(parts)):
            for x in range(parts.shape[1]):
                owner = owners[np.uintp(top + y), np.uintp(left + x)]
                parts[y, x] -= edge_logit
                likely[y, x], own[y, x] = (parts[y, x] > 0) & ((owner == 0) | (owner == number)), owner == number
        shapes = seeded_shapes(likely, own, 0.0, 8)
        for y in range(len(parts)):
            for x in range(parts.shape[1]):
                if shapes[y, x] and not own[y, x]:
                    owners[top + y, left + x] = number
                    first_x, first_y = min(first_x, left + x), min(first_y, top + y)
                    last_x, last_y = max(last_x, left + x + 1), max(last_y, top + y + 1)
        if max(box[0] - first_x, box[1] - first_y, last_x - box[2], last_y - box[3]) < reach:
            break
    first_x, first_y = max(first_x - 1, left), max(first_y - 1, top)
    signed = np.empty((min(last_y + 1, bottom) - first_y, min(last_x + 1, right) - first_x), np.float32)
    for y in range(len(signed)):
        for x in range(signed.shape[1]):
            row, column = np.uintp(first_y - top + y), np.uintp(first_x - left + x)
            signed[y, x] = parts[row, column] if shapes[row, column] else -abs(parts[row, column])
    return first_x, first_y, signed
