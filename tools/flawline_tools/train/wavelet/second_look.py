"""Fits the boosted trees that tell the suspect regions on defects from those on clear strip."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from flawline.imaging.matching import box_overlaps
from flawline.methods.wavelet.haar import ROOT_PX
from flawline.methods.wavelet.inspector import SECOND_LOOK_NAME, WaveletInspector
from flawline.models.payloads import pack_arrays
from flawline.types import Image
from flawline_tools.datasets import Sample
from flawline_tools.train.boosting import Boosting, fit_boosted
from flawline_tools.train.wavelet.pictures import labels_of

_MOST_VIEWS, _ENOUGH_VIEWS = 8, 8000  # of each picture, and of all together
_ON_DEFECT_IOU = 0.03  # a field of pits is one box and many regions
_BESIDE_DEFECT_WEIGHT = 0.2  # a defective picture often has more defects than labels
_BOOSTING = Boosting(most_trees=600, rows_per_tree=5, depth=5, rate=0.08, feature_share=0.15)


class Examples(NamedTuple):
    """One row for each region."""

    features: np.ndarray
    odds: np.ndarray
    on_defect: np.ndarray
    weights: np.ndarray
    folds: np.ndarray


def find_examples(
    inspector: WaveletInspector, samples: Iterable[Sample], folds: Sequence[int], random: np.random.Generator
) -> Examples:
    parts = []
    for sample, fold in zip(samples, folds, strict=True):
        image = sample.read()
        boxes = np.array([label.box_px for label in labels_of(sample, image.shape)], float).reshape(-1, 4)
        for view_number in range(min(max(_ENOUGH_VIEWS // len(folds), 1), _MOST_VIEWS)):
            view, truth = _augmented(image, boxes, random) if view_number else (image, boxes)
            suspects = inspector.suspects(view)
            odds = suspects.odds()
            overlap = box_overlaps(truth, [suspects.outline(i)[0] for i in range(len(odds))]).max(axis=0, initial=0)
            on_defect = overlap > _ON_DEFECT_IOU
            weights = np.where(on_defect | sample.is_clear, 1, _BESIDE_DEFECT_WEIGHT * (overlap == 0))
            parts.append((suspects.features(), odds, on_defect, weights, np.full(len(odds), fold)))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def fit_second_look(examples: Examples, left_out_fold: int | None, random: np.random.Generator) -> dict[str, bytes]:
    """The payload; none if there is no region to learn from."""
    used = (examples.folds != left_out_fold) & (examples.weights > 0)
    features, odds, on_defect, weights, _ = (column[used] for column in examples)
    if not len(odds):
        return {}
    tables = fit_boosted(features, on_defect, random, _BOOSTING, odds, weights)
    return {SECOND_LOOK_NAME: pack_arrays(tables.arrays())}


def _augmented(image: Image, boxes: np.ndarray, random: np.random.Generator) -> tuple[Image, np.ndarray]:
    """Moved against the grid of blocks, perhaps mirrored, and under another exposure."""
    left, top = random.integers(min(ROOT_PX, min(image.shape[:2]) // 4 + 1), size=2)
    image, boxes = image[top:, left:], boxes - (left, top, left, top)
    for axis in np.flatnonzero(random.random(2) < 0.5).tolist():
        image = np.flip(image, 1 - axis)
        boxes[:, [axis, axis + 2]] = image.shape[1 - axis] - boxes[:, [axis + 2, axis]]
    return cv2.convertScaleAbs(np.ascontiguousarray(image), alpha=np.exp(random.uniform(-0.25, 0.25))), boxes
