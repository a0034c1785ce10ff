"""What each cell should answer. Wherever the labels say nothing, that is what the model answers now."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from flawline.methods.detector.adaptation.memory import Memory
from flawline.methods.detector.adaptation.views import View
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
from flawline.types import Floats, Image, Mask

_CLEAR, _SURE = 0.01, 0.97
_SUSPECT_LOGIT = -3.0
_PLAIN_SHARE = 0.04  # of the plainly clear cells are learnt from
_PLAIN_WEIGHT, _SUSPECT_WEIGHT, _BESIDE_WEIGHT = 1.0, 2.0, 0.1
_DEFECT_WEIGHT, _SIZE_POWER = 2.0, -0.5  # a large defect counts for more than a small one, but not by its size
_LEAST_CENTRALITY = 0.3
_LEAST_AREA_SHARE = 0.08  # of a cell, for it to belong to an area
_OUTLINED_SPAN = 0.6  # of a box's sides; the model's own outline is better than a traced one, if it spans that


@dataclass(frozen=True, eq=False)
class Lesson:
    """One row for each cell."""

    features: Image
    cells: Floats  # the network's
    wanted: Floats  # as `answers` gives them
    weights: Floats

    def __getitem__(self, rows: np.ndarray) -> "Lesson":
        return Lesson(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Lesson"]) -> "Lesson":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def of_memory(cls, memory: Memory, now: Floats) -> "Lesson":
        return cls(memory.features, memory.cells, answers(now), np.ones(len(now), np.float32))


def answers(cells: Floats) -> Floats:
    """Probabilities in place of the logits; the sides stay as they are."""
    result = 1 / (1 + np.exp(-np.maximum(cells, -30)))
    result[..., SIDES] = cells[..., SIDES]
    odds = np.exp(cells[..., CLASSES] - cells[..., CLASSES].max(axis=-1, keepdims=True))
    result[..., CLASSES] = odds / odds.sum(axis=-1, keepdims=True)
    return result


class Teacher:
    def __init__(self, classes: Sequence[str], areas: Collection[str], random: np.random.Generator) -> None:
        self._classes, self._areas, self._random = classes, areas, random

    def lesson(self, view: View, features: Image, cells: Cells, now: Cells) -> Lesson:
        """`cells` are the network's for the view, and `now` the model's."""
        wanted, weights = answers(now), np.zeros(now.shape[:2], np.float32)
        traced = _in_parts(view.outlines, now.shape[:2])
        # Small defects come last, so that they keep the cells that they share.
        for at in np.argsort(-(view.boxes[:, 2:] - view.boxes[:, :2]).prod(axis=1)):
            box, name = view.boxes[at], view.names[at]
            first, last = np.maximum(box[:2] // CELL_PX - 1, 0).astype(int), (box[2:] // CELL_PX + 2).astype(int)
            around = np.s_[first[1] : last[1], first[0] : last[0]]
            own = box - np.tile(first, 2) * CELL_PX
            self._teach_defect(name, own, wanted[around], weights[around], traced[around])
        is_clear = weights == 0
        wanted[is_clear, FIT] = np.minimum(wanted[is_clear, FIT], _CLEAR)
        wanted[is_clear, PRESENCE] = np.minimum(wanted[is_clear, PRESENCE], _CLEAR)
        weights[is_clear & (self._random.random(weights.shape) < _PLAIN_SHARE)] = _PLAIN_WEIGHT
        weights[is_clear & (now[..., PRESENCE] > _SUSPECT_LOGIT)] = _SUSPECT_WEIGHT
        return Lesson(features, cells, wanted, weights)[weights > 0]

    def _teach_defect(self, name: str, box: Floats, wanted: Floats, weights: Floats, traced: Floats) -> None:
        """Paints the cells in and beside a box."""
        ys, xs = (np.indices(weights.shape) + 0.5) * CELL_PX
        halves = np.maximum(box[2:] - box[:2], 1.5 * CELL_PX) / 2
        offsets = (xs - box[::2].mean()) / halves[0], (ys - box[1::2].mean()) / halves[1]
        centrality = np.maximum(1 - np.square(offsets), 0).prod(axis=0)
        outlined = (wanted[..., OUTLINE].max(axis=-1) > 0.5) & (wanted[..., PRESENCE] > 0.3) & (centrality > 0)
        if not _spans(outlined, centrality > 0):
            wanted[..., OUTLINE] = np.clip(traced, _CLEAR, _SURE)
            outlined = (traced.mean(axis=-1) >= _LEAST_AREA_SHARE) & (centrality > 0)
        if name in self._areas:
            present = outlined if outlined.any() else centrality > _LEAST_CENTRALITY
        else:
            present = centrality >= min(_LEAST_CENTRALITY, centrality.max())
            distances = np.stack([xs - box[0], ys - box[1], box[2] - xs, box[3] - ys], axis=-1)[present]
            wanted[present, SIDES] = np.log(np.maximum(distances, 1) / SIDE_PX) / SIDE_GROWTH
            wanted[..., FIT] = np.clip(centrality, _CLEAR, _SURE)
        wanted[present, PRESENCE] = np.maximum(wanted[present, PRESENCE], _SURE)
        wanted[present, CLASSES] = np.arange(len(self._classes)) == self._classes.index(name)
        weights[weights == 0] = _BESIDE_WEIGHT
        weights[present] = _DEFECT_WEIGHT * max(int(present.sum()), 1) ** _SIZE_POWER


def _spans(outlined: Mask, inside: Mask) -> bool:
    return all(outlined.any(axis).sum() >= _OUTLINED_SPAN * max(inside.any(axis).sum(), 1) for axis in range(2))


def _in_parts(outlines: Image, grid: tuple[int, ...]) -> Floats:
    """The share of each part of each cell that is outlined."""
    rows, columns = grid
    below, beside = rows * CELL_PX - len(outlines), columns * CELL_PX - outlines.shape[1]
    whole = cv2.copyMakeBorder(outlines, 0, below, 0, beside, cv2.BORDER_REFLECT)
    parts = cv2.resize(whole, (columns * PARTS, rows * PARTS), interpolation=cv2.INTER_AREA)
    return parts.reshape(rows, PARTS, columns, PARTS).swapaxes(1, 2).reshape(rows, columns, -1) / np.float32(255)
