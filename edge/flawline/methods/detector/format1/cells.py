"""Turns the detector's grid of cells into findings.

A cell stands for 8 x 8 pixels. Its channels say whether it lies in the core of a defect, how far that defect's box
reaches on each side, which of its 2 x 2 pixel parts belong to the defect, and the class. A defect is a connected
run of core cells, so it may be any length, although no cell sees more than about 90 pixels around itself.
"""

from collections.abc import Sequence

from flawline.methods.detector.cells import CELL_PX, PARTS, Cells
from flawline.methods.detector.format1.cores import find_cores
from flawline.methods.detector.outlines import outline
from flawline.types import Box, Finding

HEAT = 0  # logit
SIDES = slice(1, 5)  # distances to the left, top, right and bottom, in cells
OUTLINE = slice(5, 5 + PARTS**2)  # logits, row by row
CLASSES = slice(OUTLINE.stop, None)  # logits

_SPILL_PX = 6  # how far an outline may run outside the predicted box


def decode(
    cells: Cells, classes: Sequence[str], threshold: float, size_px: tuple[int, int]
) -> tuple[list[Finding], float]:
    """The findings in a picture of this width and height, and the highest score. A higher threshold only drops some."""
    rows, columns = -(-size_px[1] // CELL_PX), -(-size_px[0] // CELL_PX)
    heat = cells[:rows, :columns, HEAT]  # without the cells of the picture's padding
    scores, boxes, votes, highest = find_cores(heat, cells[..., SIDES], cells[..., CLASSES])
    findings = []
    for score, corners, best in zip(scores.tolist(), boxes.tolist(), votes.argmax(axis=1).tolist(), strict=True):
        if score >= threshold:
            box = _within([corner * CELL_PX for corner in corners], 0, size_px)
            outlined = outline(cells[..., OUTLINE], box, _within(box, _SPILL_PX, size_px))
            findings.append(Finding(classes[best], score, *outlined))
    return findings, highest


def _within(box: Sequence[float], margin_px: int, size_px: tuple[int, int]) -> Box:
    width, height = size_px
    left, top = min(max(round(box[0]) - margin_px, 0), width - 1), min(max(round(box[1]) - margin_px, 0), height - 1)
    right, bottom = min(round(box[2]) + margin_px, width), min(round(box[3]) + margin_px, height)
    return left, top, max(right, left + 1), max(bottom, top + 1)
