"""The target and the weight of each cell. Wherever the labels say nothing, the target is the model's present output."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from flawline.methods.detector.adaptation.examples import TrainingImage
from flawline.methods.detector.cells import (
    CELL_PX,
    CLASSES,
    FIT,
    OUTLINE,
    PARTS,
    PRESENCE,
    SIDE_GROWTH,
    SIDE_PX,
    SIDES,
    Cells,
)
from flawline.methods.detector.inspector import DetectorParameters
from flawline.types import Floats, Image, Mask

_NO, _YES = 0.01, 0.97  # smoothed labels
_HARD_NEGATIVE_LOGIT = -3.0
_EASY_NEGATIVE_SHARE = 0.04
_EASY_NEGATIVE_WEIGHT, _HARD_NEGATIVE_WEIGHT, _BESIDE_WEIGHT = 1.0, 2.0, 0.1
_DEFECT_WEIGHT, _LEAST_DEFECT_WEIGHT = 2.0, 0.2  # of a cell; it falls with the root of the defect's size
_LEAST_CENTRALITY, _FILLED_CENTRALITY = 0.3, 0.1
_LEAST_AREA_SHARE = 0.08  # of a cell, for it to belong to an area
_OUTLINE_SPAN, _HULL_SPAN = 0.6, 0.8  # of a box's sides, which a shape must span to stand for the defect
_WIDEST_LINE_CELLS = 3
_LONGEST_EXTENT_PX = 160  # a cell sees no farther


@dataclass(frozen=True, eq=False)
class Samples:
    """One row for each cell."""

    features: Image
    cells: Floats  # the frozen network's
    targets: Floats  # as `activated` gives them
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def activated(cells: Floats) -> Floats:
    """Probabilities in place of the logits; the sides stay as they are."""
    result = 1 / (1 + np.exp(-np.maximum(cells, -30)))
    result[..., SIDES] = cells[..., SIDES]
    odds = np.exp(cells[..., CLASSES] - cells[..., CLASSES].max(axis=-1, keepdims=True))
    result[..., CLASSES] = odds / odds.sum(axis=-1, keepdims=True)
    return result


@dataclass(frozen=True)
class TargetEncoder:
    classes: Sequence[str]
    parameters: DetectorParameters

    def __call__(self, image: TrainingImage, output: Cells, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Targets and weights, from the model's present output for the image. Most easy negatives weigh nothing."""
        targets, weights = activated(output), np.zeros(output.shape[:2], np.float32)
        parts = _in_parts(image.mask, weights.shape)
        # Small defects come last, so that they keep the cells that they share.
        for at in np.argsort(-(image.boxes[:, 2:] - image.boxes[:, :2]).prod(axis=1)):
            box = image.boxes[at]
            first, last = np.maximum(box[:2] // CELL_PX - 1, 0).astype(int), (box[2:] // CELL_PX + 2).astype(int)
            around = np.s_[first[1] : last[1], first[0] : last[0]]
            box = box - np.tile(first, 2) * CELL_PX
            present = self._paint(image.names[at], box, targets[around], parts[around], image.is_traced)
            np.maximum(weights[around], _BESIDE_WEIGHT, out=weights[around])
            weights[around][present] = max(_DEFECT_WEIGHT / max(present.sum(), 1) ** 0.5, _LEAST_DEFECT_WEIGHT)
        is_clear = weights == 0
        for channel in (FIT, PRESENCE):
            targets[is_clear, channel] = np.minimum(targets[is_clear, channel], _NO)
        weights[is_clear & (random.random(weights.shape) < _EASY_NEGATIVE_SHARE)] = _EASY_NEGATIVE_WEIGHT
        weights[is_clear & (output[..., PRESENCE] > _HARD_NEGATIVE_LOGIT)] = _HARD_NEGATIVE_WEIGHT
        return targets, weights

    def _paint(self, name: str, box: Floats, targets: Floats, parts: Floats, is_traced: bool) -> Mask:
        """Sets the targets of the cells in and beside one box, and gives those that the defect is present in."""
        ys, xs = (np.indices(targets.shape[:2]) + 0.5) * CELL_PX
        halves = np.maximum(box[2:] - box[:2], 1.5 * CELL_PX) / 2
        offsets = (xs - box[::2].mean()) / halves[0], (ys - box[1::2].mean()) / halves[1]
        centrality = np.maximum(1 - np.square(offsets), 0).prod(axis=0)
        distances_px = np.stack([xs - box[0], ys - box[1], box[2] - xs, box[3] - ys], axis=-1)
        shape = _paint_outline(targets, parts, centrality > 0)
        if name not in self.parameters.areas:
            present = centrality >= min(_LEAST_CENTRALITY, centrality.max())
            targets[present, SIDES] = _sides(distances_px[present])
            targets[..., FIT] = np.clip(centrality, _NO, _YES)
        else:
            present = shape if shape.any() else centrality > _LEAST_CENTRALITY
            if name in self.parameters.thin:
                targets[present, SIDES] = _sides(np.minimum(distances_px[present] + CELL_PX / 2, _LONGEST_EXTENT_PX))
            elif is_traced and not _is_line(shape, centrality > 0):
                present = _solid(shape, centrality)
                targets[present & ~(shape & _border(present)), OUTLINE] = _YES
            targets[centrality > 0, FIT] = np.minimum(targets[centrality > 0, FIT], _NO)
        targets[present, PRESENCE] = np.maximum(targets[present, PRESENCE], _YES)
        targets[present, CLASSES] = np.arange(len(self.classes)) == self.classes.index(name)
        return present


def _paint_outline(targets: Floats, parts: Floats, inside: Mask) -> Mask:
    """The model keeps its own outline if that spans the box, since it beats a traced one. Gives the outlined cells."""
    own = (targets[..., OUTLINE].max(axis=-1) > 0.5) & (targets[..., PRESENCE] > 0.3) & inside
    if min(_spans(own, inside)) >= _OUTLINE_SPAN:
        return own
    targets[..., OUTLINE] = np.clip(parts, _NO, _YES)
    return (parts.mean(axis=-1) >= _LEAST_AREA_SHARE) & inside


def _solid(shape: Mask, centrality: Floats) -> Mask:
    """Mottled bark is outlined in patches, and would be learnt as many defects: their hull, or else the box."""
    if min(_spans(shape, centrality > 0)) < _HULL_SPAN:
        return centrality > _FILLED_CENTRALITY
    hull = cv2.convexHull(cv2.findNonZero(shape.view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(shape.shape, np.uint8), hull, 1).view(bool)


def _is_line(shape: Mask, inside: Mask) -> bool:
    length = max(shape.any(axis).sum() for axis in range(2))
    return max(_spans(shape, inside)) >= _HULL_SPAN and shape.sum() <= _WIDEST_LINE_CELLS * length


def _border(shape: Mask) -> Mask:
    return shape & ~cv2.erode(shape.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def _spans(shape: Mask, inside: Mask) -> list[float]:
    """The share of a box's columns that a shape reaches, and of its rows."""
    return [int(shape.any(axis).sum()) / max(int(inside.any(axis).sum()), 1) for axis in range(2)]


def _sides(distances_px: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(distances_px, 1) / SIDE_PX) / SIDE_GROWTH


def _in_parts(mask: Image, grid: tuple[int, ...]) -> Floats:
    """The share of each part of each cell that is masked."""
    rows, columns = grid
    below, beside = rows * CELL_PX - len(mask), columns * CELL_PX - mask.shape[1]
    whole = cv2.copyMakeBorder(mask, 0, below, 0, beside, cv2.BORDER_REFLECT)
    parts = cv2.resize(whole, (columns * PARTS, rows * PARTS), interpolation=cv2.INTER_AREA)
    return parts.reshape(rows, PARTS, columns, PARTS).swapaxes(1, 2).reshape(rows, columns, -1) / np.float32(255)
