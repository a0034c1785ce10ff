"""Fits the second look: for each feature of a region, curves that add up to its odds, margins and class; then
boosted trees, which learn what features mean together."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from flawline.imaging.matching import box_overlaps, overlaps_in_pairs
from flawline.methods.percentile.regions import MOST_MARGIN_PX, boxes_px
from flawline.methods.percentile.score_tables import quantised
from flawline.methods.percentile.stages import HOPELESS_ODDS, MARGINS, ODDS, Candidates, RegionClassifier
from flawline.methods.percentile.wood_shade import CELL_PX
from flawline_tools.datasets import Label
from flawline_tools.train.boosting import Boosting, fit_boosted
from flawline_tools.train.percentile.discriminants import fixed_point

_PIECES_PER_CURVE = 5
_CODE_COUNT = 64  # small tables stay in the processor's cache
_NEAR_IOU, _WRONG_IOU, _RIGHT_IOU = 0.15, 0.25, 0.4  # between wrong and right, a region teaches nothing
_MARGIN_RIDGE, _LOGISTIC_C = 80, 0.04  # both keep the curves smooth; chosen across boards
_ABSENT_CLASS_ODDS = -1000
_MOST_FOR_CURVES = 60_000
_BOOSTING = Boosting(most_trees=400, rows_per_tree=40, depth=6, rate=0.12, feature_share=0.4)
_GOOD_VIEW_IOU = 0.2, 0.5  # a region counts for more from one to the other, so that the best view of a defect wins


@dataclass(frozen=True, eq=False)
class Examples:
    """One row for each candidate, with the label that it overlaps most."""

    regions: np.ndarray
    features: np.ndarray
    true_boxes: np.ndarray
    classes: np.ndarray
    sizes_px: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(
        cls, found: Candidates, labels: Sequence[Label], classes: Sequence[str], size_px: tuple[int, int], fold: int
    ) -> "Examples":
        boxes = [(0.0, 0.0, 0.0, 0.0), *(label.box_px for label in labels)]
        nearest = box_overlaps(boxes, found.regions[:, :4] * CELL_PX).argmax(axis=0)
        indices = np.array([0, *(classes.index(label.name) for label in labels)])
        sizes, folds = np.tile(size_px, (len(nearest), 1)), np.full(len(nearest), fold)
        return cls(found.regions, found.features, np.array(boxes)[nearest], indices[nearest], sizes, folds)

    def where(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def overlaps(self, margins_px: np.ndarray) -> np.ndarray:
        """Of each region's box, with these margins, and its label."""
        boxes = boxes_px(self.regions, np.ascontiguousarray(margins_px, float), *self.sizes_px.max(axis=0).tolist())
        return overlaps_in_pairs(self.true_boxes, np.minimum(boxes, np.tile(self.sizes_px, 2)))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def fit_region_tables(
    examples: Examples, left_out_fold: int, class_count: int, random: np.random.Generator
) -> dict[str, np.ndarray] | None:
    """What `RegionClassifier` loads; None if no region fits a label."""
    used = examples.where(examples.folds != left_out_fold)
    curves = _fit_curves(used.where(_some_for_curves(used, random)), class_count)
    if curves is None:
        return None
    outputs = RegionClassifier(curves).outputs(used.features)
    targets = np.interp(used.overlaps(outputs[:, MARGINS]), _GOOD_VIEW_IOU, (0, 1))
    hopeful = outputs[:, ODDS] > HOPELESS_ODDS
    values = np.column_stack([used.features, outputs[:, ODDS]])[hopeful]
    trees = fit_boosted(values, targets[hopeful], random, _BOOSTING, values[:, -1])
    return curves | trees.arrays()


def _some_for_curves(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """Where there are too many, regions on a label get half of the places."""
    near = overlaps_in_pairs(examples.true_boxes, examples.regions[:, :4] * CELL_PX) > _NEAR_IOU
    halves = (random.permutation(np.flatnonzero(kind))[: _MOST_FOR_CURVES // 2] for kind in (near, ~near))
    return np.concatenate(list(halves))


def _fit_curves(examples: Examples, class_count: int) -> dict[str, np.ndarray] | None:
    truth, features, tight = examples.true_boxes, examples.features, examples.regions[:, :4] * CELL_PX
    near = overlaps_in_pairs(truth, tight) > _NEAR_IOU
    if not near.any():
        return None
    lows, highs = np.percentile(features, [0.2, 99.8], axis=0)
    ranges = np.array([lows, np.maximum(highs, lows + 1e-6)])
    codes = quantised(features, ranges, _CODE_COUNT)
    bends = np.percentile(codes, np.linspace(0, 100, _PIECES_PER_CURVE + 1), axis=0).T
    ramps = _ramps(codes, bends).reshape(len(codes), -1)

    spare = np.clip((truth[:, 2:] - truth[:, :2] - tight[:, 2:] + tight[:, :2]) / 2, 0, MOST_MARGIN_PX)
    margins = Ridge(_MARGIN_RIDGE).fit(ramps[near], spare[near])
    overlap = examples.overlaps(margins.predict(ramps))
    right, sure = overlap >= _RIGHT_IOU, (overlap >= _RIGHT_IOU) | (overlap < _WRONG_IOU)
    if not right.any():
        return None
    odds = _log_odds(ramps[sure], right[sure].astype(int), 2, None)
    rows = [odds[1:] - odds[:1], np.c_[margins.coef_, margins.intercept_]]
    classes = examples.classes[right]
    rarity = np.bincount(classes)[classes] ** -0.5  # or rare classes would never be named
    weights = np.vstack([*rows, _log_odds(ramps[right], classes, class_count, 2 * rarity / rarity.mean())])

    at_codes = _ramps(np.tile(np.arange(_CODE_COUNT)[:, None], (1, len(bends))), bends)
    tables = np.einsum("kfp,ofp->fko", at_codes, weights[:, :-1].reshape(len(weights), len(bends), -1))
    tables[0] += weights[:, -1]
    return {"region_ranges": ranges, "region_tables": fixed_point(tables)}


def _ramps(codes: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """N x features x pieces, each rising from 0 to 1 between two bends; so a small weight means a smooth curve."""
    return np.clip((codes[:, :, None] - bends[:, :-1]) / np.maximum(np.diff(bends), 1), 0, 1).astype(np.float32)


def _log_odds(ramps: np.ndarray, classes: np.ndarray, class_count: int, importance: np.ndarray | None) -> np.ndarray:
    """A row of weights for each class, the intercept last."""
    present = np.unique(classes)
    weights = np.zeros((class_count, ramps.shape[1] + 1))
    weights[:, -1] = np.where(np.isin(np.arange(class_count), present), 0, _ABSENT_CLASS_ODDS)
    if len(present) > 1:
        centre = ramps.mean(axis=0)  # the solver needs far fewer steps from centred values
        fitted = LogisticRegression(C=_LOGISTIC_C, max_iter=500).fit(ramps - centre, classes, importance)
        weights[present[-len(fitted.coef_) :]] = np.c_[fitted.coef_, fitted.intercept_ - fitted.coef_ @ centre]
    return weights
