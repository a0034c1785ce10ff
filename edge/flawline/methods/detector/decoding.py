"""Turns the network's cells into findings: compact defects from the boxes that cells propose, the others as areas."""

from collections.abc import Collection, Sequence

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.methods.detector.areas import (
    CLASS,
    SCORE,
    Areas,
    Numbers,
    area_outline,
    find_areas,
    is_mostly_area,
    share_within,
    take_parts,
)
from flawline.methods.detector.box_votes import find_boxes
from flawline.methods.detector.cells import OUTLINE, Cells
from flawline.methods.detector.outlines import disjoint_outlines
from flawline.types import Finding, Floats

_SURE_BOX = 0.75  # a black knot is often called foreign matter in part; a box this sure overrules that
_REPEAT_SHARE = 0.6  # of an area's cells in one box
_REPEAT_SCORE = 0.7  # of the area's, which that box must reach


class Decoder:
    def __init__(
        self,
        classes: Sequence[str],
        areas: Collection[str],
        outlined: Collection[str],
        edge_logit: float = 0.0,
        thin: Collection[str] = (),
    ) -> None:
        """A boxed defect whose class is not `outlined` fills its box."""
        self._classes, self._outlined = classes, [name in outlined for name in classes]
        self._edge_logit = float(edge_logit)
        self._is_area = np.array([name in areas for name in classes])
        self._is_thin = np.array([name in thin for name in classes])

    def __call__(self, cells: Cells, threshold: float, size_px: tuple[int, int]) -> tuple[list[Finding], float]:
        """The findings in a picture of this width and height, and the highest score. `cells` is used up."""
        boxes = find_boxes(cells, self._is_area, *size_px)
        numbers, areas = find_areas(cells, self._is_area, self._is_thin, *size_px)
        highest = _drop_repeats(cells, numbers, areas, boxes)
        findings = []
        for number, area in enumerate(areas, 1):
            if score := float(area[SCORE]):
                parts = take_parts(cells, numbers, number, area)
                if score >= threshold:
                    findings.append(
                        Finding(self._classes[int(area[CLASS])], score, *area_outline(parts, area, size_px))
                    )
        return findings + self._boxed(
            cells, [row for row in boxes.tolist() if row[SCORE] >= threshold], size_px
        ), highest

    def _boxed(self, cells: Cells, rows: list[list[float]], size_px: tuple[int, int]) -> list[Finding]:
        found = [((int(row[0]), int(row[1]), int(row[2]), int(row[3])), row[SCORE], int(row[CLASS])) for row in rows]
        shapes = disjoint_outlines(
            cells[..., OUTLINE], [box for box, _, kind in found if self._outlined[kind]], size_px, self._edge_logit
        )
        findings = []
        for box, score, kind in found:
            shape = next(shapes) if self._outlined[kind] else (box, np.ones((box[3] - box[1], box[2] - box[0]), bool))
            findings.append(Finding(self._classes[kind], score, *shape))
        return findings


@kernel
def _drop_repeats(cells: Cells, numbers: Numbers, areas: Areas, boxes: Floats) -> float:
    """Zeroes the score of each weak box that is mostly area, and of each area that is part of a box, like a knot's rim.

    Gives the highest score.
    """
    highest = 0.0
    for box in boxes:
        if box[SCORE] < _SURE_BOX and is_mostly_area(cells, numbers, areas, box):
            box[SCORE] = 0
        highest = max(highest, box[SCORE])
    for index, area in enumerate(areas):
        for box in boxes:
            if (
                box[SCORE] >= _REPEAT_SCORE * area[SCORE]
                and share_within(numbers, index + 1, area, box) > _REPEAT_SHARE
            ):
                box[SCORE], area[SCORE] = max(box[SCORE], area[SCORE]), 0
                highest = max(highest, box[SCORE])
                break
        highest = max(highest, area[SCORE])
    return highest
