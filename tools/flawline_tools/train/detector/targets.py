"""What the network should answer for a patch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from flawline.imaging.compiled import kernel
from flawline.methods.detector.cells import CELL_PX, PARTS
from flawline.types import Floats, Image, Mask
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


def batch_of(patches: Sequence[Scene], is_area: Mask, bands: int) -> Batch:
    grid = len(patches), *(side // CELL_PX for side in patches[0].labels.shape)
    targets, outlines = np.zeros((*grid, _CHANNELS), np.float32), np.zeros((*grid, PARTS**2), np.float32)
    for patch, target, outline in zip(patches, targets, outlines, strict=True):
        _paint_areas(patch.labels, target, outline)
        of_areas = is_area[patch.boxes[:, 4].astype(int)]
        _paint_extents(patch.boxes[of_areas], target)
        _paint_boxes(patch.boxes[~of_areas], target)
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
def _paint_extents(boxes: Boxes, target: Floats) -> None:
    """Each cell of a labelled area learns that area's box, half a cell larger, by which neighbours are told apart.

    A cell in several boxes belongs to the smallest, and each box weighs as an area of its own.
    """
    rows, columns, _ = target.shape
    owners, sizes = np.full((rows, columns), -1), (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    for index, (left, top, right, bottom, kind) in enumerate(boxes):
        for row in range(int(top // CELL_PX), min(math.ceil(bottom / CELL_PX), rows)):
            for column in range(int(left // CELL_PX), min(math.ceil(right / CELL_PX), columns)):
                cell, owner = target[row, column], owners[row, column]
                if cell[PRESENT] and cell[CLASS] == kind and (owner < 0 or sizes[index] < sizes[owner]):
                    owners[row, column] = index
    counts = np.bincount(owners.ravel() + 1)
    for row in range(rows):
        for column in range(columns):
            if owners[row, column] >= 0:
                cell, box, size = target[row, column], boxes[owners[row, column]], counts[owners[row, column] + 1]
                cell[PRESENT], cell[BOX] = max(size**-0.6, _LEAST_AREA_WEIGHT), 0.35 * size**-0.8
                _paint_sides(box, (column + 0.5) * CELL_PX, (row + 0.5) * CELL_PX, CELL_PX / 2, cell)


@kernel
def _paint_sides(box: Floats, x: float, y: float, margin_px: float, cell: Floats) -> None:
    for side, distance in enumerate((x - box[0], y - box[1], box[2] - x, box[3] - y)):
        cell[SIDES + side] = max(distance + margin_px, 1.0)


@kernel
def _paint_boxes(boxes: Boxes, target: Floats) -> None:
    """A cell answers for the box in which it lies most centrally."""
    target[..., FIT] = 1
    for box in boxes:
        left, top, right, bottom, kind = box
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
                    or (cell[PRESENT] and not cell[CENTRALITY] and centrality < 0.3)
                ):
                    continue
                cell[CENTRALITY], cell[CLASS] = centrality, kind
                cell[BOX] = cell[NAMING] = centrality**2 * cells**-0.85
                cell[FIT], cell[PRESENT] = min((60 / cells) ** 0.6, 2.0), 2 * centrality * cells**-0.65
                _paint_sides(box, x, y, 0.0, cell)


@kernel
def _paint_clear(target: Floats, outline: Floats) -> None:
    rows, columns, _ = target.shape
    for row in range(rows):
        for column in range(columns):
            if target[row, column, PRESENT] == 0 and not outline[row, column].any():
                around = target[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2, PRESENT]
                target[row, column, CLEAR] = _BESIDE_WEIGHT if around.any() else 1
