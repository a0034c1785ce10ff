"""Fits `BoostedTables` by Newton steps on the logistic loss, with splits chosen from histograms."""

from typing import NamedTuple

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.models.boosted_tables import UNITS, BoostedTables

_BINS = 32
_RIDGE = 5.0  # on a leaf's value, in units of the loss's curvature
_ROW_SHARE, _SURE_GRADIENT = 0.6, 0.1


class Boosting(NamedTuple):
    most_trees: int
    rows_per_tree: int  # so that few examples give few trees
    depth: int
    rate: float
    feature_share: float  # tried for each tree


def fit_boosted(
    values: np.ndarray,
    targets: np.ndarray,
    random: np.random.Generator,
    recipe: Boosting,
    start: np.ndarray,
    weights: np.ndarray | None = None,
) -> BoostedTables:
    """`targets` lie from 0 to 1. The tables' log-odds are to be added to `start`."""
    values = values.astype(np.float32)
    edges = np.percentile(values, np.linspace(0, 100, _BINS + 1)[1:-1], axis=0, method="lower").T
    codes = np.array([np.searchsorted(own, column) for own, column in zip(edges, values.T, strict=True)], np.uint8)
    odds = start.astype(np.float64)
    trees, depth = min(len(values) // recipe.rows_per_tree + 1, recipe.most_trees), recipe.depth
    weights = np.ones(len(values)) if weights is None else weights
    tables = BoostedTables(
        np.empty((trees, depth), np.int32), np.empty((trees, depth), np.float32), np.empty((trees, 2**depth), np.int32)
    )
    for tree in range(trees):
        probabilities = (1 + np.tanh(odds / 2)) / 2
        gradients, curvatures = weights * (targets - probabilities), weights * probabilities * (1 - probabilities)
        # Rows that are already right are seldom drawn, and count for more when they are.
        shares = _ROW_SHARE * np.clip(np.abs(gradients) / _SURE_GRADIENT, 0.05, 1)
        rows = np.flatnonzero(random.random(len(odds)) < shares)
        tried = random.permutation(len(codes))[: max(round(recipe.feature_share * len(codes)), 1)]
        drawn = gradients[rows] / shares[rows], curvatures[rows] / shares[rows]
        chosen, bins = _splits(codes[np.ix_(tried, rows)], *drawn, depth)
        places = np.zeros(len(odds), np.uint8)
        for feature, code in zip(tried[chosen], bins.astype(np.uint8), strict=True):
            places = 2 * places + (codes[feature] > code)
        steps = np.bincount(places, gradients, 2**depth) / (np.bincount(places, curvatures, 2**depth) + _RIDGE)
        tables.features[tree], tables.limits[tree] = tried[chosen], edges[tried[chosen], bins]
        tables.leaves[tree] = np.rint(recipe.rate * UNITS * steps)
        odds += (tables.leaves[tree] / UNITS)[places]
    return tables


@kernel
def _splits(codes: np.ndarray, gradients: np.ndarray, curvatures: np.ndarray, depth: int) -> tuple[np.ndarray, ...]:
    """For each level, the feature and the bin whose split gains most over all of that level's nodes."""
    features, bins, nodes = np.zeros(depth, np.int64), np.zeros(depth, np.int64), np.zeros(len(gradients), np.int64)
    for level in range(depth):
        best = -1.0
        for feature in range(len(codes)):
            sums, gains = np.zeros((2**level, _BINS, 2)), np.zeros(_BINS - 1)
            for row in range(len(nodes)):
                sums[nodes[row], codes[feature, row], 0] += gradients[row]
                sums[nodes[row], codes[feature, row], 1] += curvatures[row]
            for node in sums:
                all_g, all_c, low_g, low_c = node[:, 0].sum(), node[:, 1].sum(), 0.0, 0.0
                for code in range(_BINS - 1):
                    low_g, low_c = low_g + node[code, 0], low_c + node[code, 1]
                    gains[code] += low_g**2 / (low_c + _RIDGE) + (all_g - low_g) ** 2 / (all_c - low_c + _RIDGE)
            if gains.max() > best:
                best, features[level], bins[level] = gains.max(), feature, gains.argmax()
        for row in range(len(nodes)):
            nodes[row] = 2 * nodes[row] + (codes[features[level], row] > bins[level])
    return features, bins
