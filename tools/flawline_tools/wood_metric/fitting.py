"""Learns what varies within one wood, and how close another wood can come."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flawline.species.metric import Whitening, WoodMetric, fit_whitening, size_correction
from flawline.types import Floats
from flawline_tools.evaluation.species_queries import sampled_libraries
from flawline_tools.wood_metric.samples import Sample

STRANGERS_REFUSED = (0.93, 0.995)
"""The shares of other woods that are to stay under the threshold for a name, and under the threshold for "agrees"."""

_DIRECTIONS = 256
_FLOOR = 4  # lower, and distances would shrink as the fitted set grows, so thresholds from half of it would be too low
_PHOTOS_WEIGHT = 0.5  # there are few differences between photos of one species, and they are soon learnt by heart
_OTHERS_WEIGHT = 0.7
_SMALL_SIZES = (1, 2, 4)
_NO_THRESHOLDS = np.zeros((2, 2))


def fit_distances(end_grain: Sequence[Sample], others: Sequence[Sample]) -> Whitening:
    """`others` show the quarters of another rig's photos; their species mix too many faces to show more."""
    wholes, within = _wholes(end_grain), _within(end_grain)
    species = np.array([each.species for each in end_grain])
    between_photos = wholes - np.array([wholes[species == name].mean(axis=0) for name in species])
    by_rig = np.concatenate([each.augmented - each.reference.description.whole for each in end_grain])
    variance = wholes.var(axis=0) + within.var(axis=0) + _wholes(others).var(axis=0) / 2
    scale = 1 / np.sqrt(variance + 0.02 * variance.mean())
    kinds = within, by_rig, _PHOTOS_WEIGHT * between_photos, _OTHERS_WEIGHT * _within(others)
    nuisance = np.concatenate([rows / len(rows) ** 0.5 for rows in kinds]) * scale
    whitening = fit_whitening(scale, nuisance, _DIRECTIONS, _FLOOR)
    quarters = np.array([each.reference.description.quarters for each in end_grain])
    usual_spread = float(np.median(WoodMetric(whitening, *_NO_THRESHOLDS).embed(wholes, quarters).spreads))
    return replace(whitening, scale=scale / usual_spread**0.5)


def fit_thresholds(whitening: Whitening, end_grain: Sequence[Sample], others: Sequence[Sample]) -> Floats:
    """A metric's two pairs of thresholds, from what strangers reach in sampled libraries."""
    sizes = (4, 8, len({each.species for each in end_grain}) - 1)
    as_if_alone = [_reached(whitening, end_grain, size) - size_correction(size) for size in sizes]
    by_others = [_reached(whitening, others, size) for size in _SMALL_SIZES]
    return np.array([np.mean(as_if_alone, axis=0), np.mean(by_others, axis=0)])


def _reached(whitening: Whitening, samples: Sequence[Sample], size: int) -> Floats:
    references, queries = [each.reference for each in samples], [each.query for each in samples]
    evidence = [
        library.whole.matcher.compare(stranger.plain[0].description).evidence.max()
        for library in sampled_libraries(references, queries, size, WoodMetric(whitening, *_NO_THRESHOLDS))
        for stranger in library.strangers
    ]
    return np.quantile(evidence, STRANGERS_REFUSED)


def _wholes(samples: Sequence[Sample]) -> Floats:
    return np.array([each.reference.description.whole for each in samples])


def _within(samples: Sequence[Sample]) -> Floats:
    quarters = (each.reference.description.quarters for each in samples)
    return np.concatenate([rows - rows.mean(axis=0) for rows in quarters])
