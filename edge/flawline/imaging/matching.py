"""Pairs labelled boxes with found ones, by their overlap."""

import numpy as np
from numpy.typing import ArrayLike

MATCH_IOU = 0.3


def box_overlaps(truth: ArrayLike, found: ArrayLike) -> np.ndarray:
    """Intersection over union, len(truth) x len(found)."""
    return overlaps_in_pairs(np.array(truth, float).reshape(-1, 1, 4), np.array(found, float).reshape(1, -1, 4))


def overlaps_in_pairs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of boxes along the last axis."""
    shared = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=-1)
    both = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1)
    return shared / np.maximum(both - shared, 1e-12)


def best_first(overlaps: np.ndarray) -> list[tuple[int, int]]:
    """The rows and columns of `box_overlaps` that could match, best overlap first."""
    pairs = [(i, j) for i, j in np.argwhere(overlaps >= MATCH_IOU).tolist()]
    return sorted(pairs, key=lambda pair: (overlaps[pair], pair), reverse=True)


def one_to_one(candidates: list[tuple[int, int]]) -> list[tuple[int, int]]:
    pairs: dict[int, int] = {}
    taken = set()
    for label, finding in candidates:
        if label not in pairs and finding not in taken:
            pairs[label] = finding
            taken.add(finding)
    return list(pairs.items())
