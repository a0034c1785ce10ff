"""What the network should answer for a patch."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from flawline.imaging.compiled import kernel
from flawline.methods.detector.cells import CELL_PX, PARTS
from flawline.types import Floats, Image
from flawline_tools.train.detector.scenes import BELT, SOUND, UNLABELLED, Boxes, Scene

# The channels of a cell's target. All but the first, the class and the sides are weights.
CENTRALITY, BOX, FIT, PRESENT, CLEAR, NAMING, CLASS, SIDES = range(8)
_CHANNELS = SIDES + 4
_LEAST_AREA_PX = 5  # of a cell, for it to belong to an area
_LEAST_AREA_WEIGHT = 0.05  # of a cell; with less, the middle of a large area stays unsure
_BESIDE_WEIGHT = 0.3  # of a clear cell that touches a defect, since outlines are loose


class Batch(NamedTuple):
    pictures: Tensor  # N x H x W x bands bytes
    targets: Tensor  # N x rows x columns x channels
    outlines: Tensor  # N x rows x columns x parts: the share that is defect, or -1 where no outline was labelled


def batch_of(patches: Sequence[Scene], bands: int) -> Batch:
    grid = len(patches), *(side // CELL_PX for side in patches[0].labels.shape)
    targets, outlines = np.zeros((*grid, _CHANNELS), np.float32), np.zeros((*grid, PARTS**2), np.float32)
    for patch, target, outline in zip(patches, targets, outlines, strict=True):
        _paint_areas(patch.labels, target, outline)
        _paint_boxes(patch.boxes, target)
        _paint_clear(target, outline)
    pictures = [patch.pixels if bands == 3 else cv2.extractChannel(patch.pixels, 1)[..., None] for patch in patches]
    return Batch(*map(torch.from_numpy, (np.stack(pictures), targets, outlines)))


@kernel
def _paint_areas(labels: Image, target: Floats, outline: Floats) -> None:
    """The outline of every defect, and the cells of areas. Large areas count for more, but not by their size."""
    rows, columns, _ = target.shape
    codes, cells = np.zeros((rows, columns), np.uint8), np.zeros(256)
    for row in range(rows):
        for column in range(columns):
            code, count = np.uint8(SOUND), 0
            for y in range(CELL_PX):
                for x in range(CELL_PX):
                    label = labels[row * CELL_PX + y, column * CELL_PX + x]
                    if label != SOUND:
                        outline[row, column, y // 2 * PARTS + x // 2] += -1 if label == UNLABELLED else 0.25
                        if label < BELT:
                            code, count = label, count + 1
            if count >= _LEAST_AREA_PX:
                codes[row, column] = code
                cells[code] += 1
    for row in range(rows):
        for column in range(columns):
            if codes[row, column] != SOUND:
                cell, size = target[row, column], cells[codes[row, column]]
                cell[PRESENT], cell[NAMING] = max(size**-0.6, _LEAST_AREA_WEIGHT), 0.4 * size**-0.7
                cell[CLASS] = codes[row, column] - 1


@kernel
def _paint_boxes(boxes: Boxes, target: Floats) -> None:
    """A cell answers for the box in which it lies most centrally."""
    target[..., FIT] = 1
    for left, top, right, bottom, kind in boxes:
        across, along = max(right - left, 1.5 * CELL_PX) / 2, max(bottom - top, 1.5 * CELL_PX) / 2
        cells = 4 * across * along / CELL_PX**2
        for row in range(len(target)):
            for column in range(target.shape[1]):
                x, y, cell = (column + 0.5) * CELL_PX, (row + 0.5) * CELL_PX, target[row, column]
                dx, dy = abs(x - (left + right) / 2) / across, abs(y - (top + bottom) / 2) / along
                centrality = (1 - dx**2) * (1 - dy**2)
                if (
                    max(dx, dy) >= 1
                    or centrality <= cell[CENTRALITY]
                    or (cell[PRESENT] and not cell[BOX] and centrality < 0.3)
                ):
                    continue
                cell[CENTRALITY], cell[CLASS] = centrality, kind
                cell[BOX] = cell[NAMING] = centrality**2 * cells**-0.85
                cell[FIT], cell[PRESENT] = min((60 / cells) ** 0.6, 2.0), 2 * centrality * cells**-0.65
                for side, distance in enumerate((x - left, y - top, right - x, bottom - y)):
                    cell[SIDES + side] = max(distance, 1.0)


@kernel
def _paint_clear(target: Floats, outline: Floats) -> None:
    rows, columns, _ = target.shape
    for row in range(rows):
        for column in range(columns):
            if target[row, column, PRESENT] == 0 and not outline[row, column].any():
                around = target[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2, PRESENT]
                target[row, column, CLEAR] = _BESIDE_WEIGHT if around.any() else 1
