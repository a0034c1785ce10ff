"""Turns the detector's grid of cells into findings.

A cell stands for 8 x 8 pixels. Its channels say whether it lies in the core of a defect, how far that defect's box
reaches on each side, which of its 2 x 2 pixel parts belong to the defect, and the class. A defect is a connected
run of core cells, so it may be any length, although no cell sees more than about 90 pixels around itself.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Box, Finding, Mask
from flawline.vision.cores import find_cores

CELL_PX = 8
PARTS = 4  # of a cell's outline, in each direction
REACH_PX = 96  # a side further away than this is reported as this far
HEAT = 0  # logit
SIDES = slice(1, 5)  # distances to the left, top, right and bottom, in cells
OUTLINE = slice(5, 5 + PARTS**2)  # logits, row by row
CLASSES = slice(OUTLINE.stop, None)  # logits

Cells = NDArray[np.float32]
"""Rows x columns x channels."""

_SPILL_PX = 6  # how far an outline may run outside the predicted box
_FAINT_OUTLINE_LOGIT = 1.0


def decode(
    cells: Cells, classes: Sequence[str], threshold: float, size_px: tuple[int, int]
) -> tuple[list[Finding], float]:
    """The findings in a picture of this width and height, and the highest score. A higher threshold only drops some."""
    rows, columns = -(-size_px[1] // CELL_PX), -(-size_px[0] // CELL_PX)
    cells = cells[:rows, :columns]
    scores, boxes, votes, highest = find_cores(cells[..., HEAT], cells[..., SIDES], cells[..., CLASSES])
    findings = []
    for index in np.flatnonzero(scores >= threshold):
        box, mask = _outlined(cells, _within(boxes[index] * CELL_PX, 0, size_px), size_px)
        findings.append(Finding(classes[votes[index].argmax()], float(scores[index]), box, mask))
    return findings, highest


def _within(box: Sequence[float], margin_px: int, size_px: tuple[int, int]) -> Box:
    width, height = size_px
    left, top = min(max(round(box[0]) - margin_px, 0), width - 1), min(max(round(box[1]) - margin_px, 0), height - 1)
    right, bottom = min(round(box[2]) + margin_px, width), min(round(box[3]) + margin_px, height)
    return left, top, max(right, left + 1), max(bottom, top + 1)


def _outlined(cells: Cells, box: Box, size_px: tuple[int, int]) -> tuple[Box, Mask]:
    """The shapes that lie mostly in the box, and the box grown to hold them."""
    x, y, *_ = around = _within(box, _SPILL_PX, size_px)
    logits = _outline_logits(cells, around)
    left, top, right, bottom = box[0] - x, box[1] - y, box[2] - x, box[3] - y
    inner = np.s_[top:bottom, left:right]
    # A defect too faint or thin for any pixel to be sure is outlined by its likeliest pixels.
    level = min(float(logits[inner].max()) - _FAINT_OUTLINE_LOGIT, 0.0)
    mask = logits > level
    count, shapes = cv2.connectedComponents(mask.view(np.uint8))
    if count > 2:
        inside = np.bincount(shapes[inner][mask[inner]], minlength=count)
        kept = (2 * inside > np.bincount(shapes[mask], minlength=count)) | (inside == inside.max())
        mask = kept.take(shapes)
    first_x, first_y, width, height = cv2.boundingRect(mask.view(np.uint8))
    left, top = min(left, first_x), min(top, first_y)
    right, bottom = max(right, first_x + width), max(bottom, first_y + height)
    return (x + left, y + top, x + right, y + bottom), mask[top:bottom, left:right]


def _outline_logits(cells: Cells, box: Box) -> NDArray[np.float32]:
    left, top, right, bottom = box
    block = cells[top // CELL_PX : -(-bottom // CELL_PX), left // CELL_PX : -(-right // CELL_PX), OUTLINE]
    rows, columns = block.shape[:2]
    parts = block.reshape(rows, columns, PARTS, PARTS).transpose(0, 2, 1, 3).reshape(rows * PARTS, columns * PARTS)
    pixels = cv2.resize(parts, (columns * CELL_PX, rows * CELL_PX), interpolation=cv2.INTER_LINEAR)
    return pixels[top % CELL_PX :, left % CELL_PX :][: bottom - top, : right - left]
