"""Measures a metric on species that gave neither its directions nor its thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flawline.species.metric import WoodMetric
from flawline.types import Floats
from flawline_tools.evaluation.species import LIBRARY_SIZES
from flawline_tools.evaluation.species_queries import SampledLibrary, papers_checked, sampled_libraries
from flawline_tools.wood_metric.fitting import fit_distances, fit_thresholds
from flawline_tools.wood_metric.samples import Sample


@dataclass(frozen=True, eq=False)
class Fold:
    metric: WoodMetric
    end_grain: list[Sample]  # kept apart from the metric
    others: list[Sample]
    mean_thresholds: Floats  # of both halves, for the metric that is shipped


def make_fold(end_grain: Sequence[Sample], others: Sequence[Sample], seed: int) -> Fold:
    """Bars must come from species that their directions never saw, so each half lends its directions to the other."""
    measured, fitted = _split(end_grain, max(LIBRARY_SIZES) + 1, seed)
    others_measured, others_fitted = _split(others, len({each.species for each in others}) // 2, seed)
    whitening = fit_distances(fitted, others_fitted)
    thresholds = fit_thresholds(fit_distances(measured, others_measured), fitted, others_fitted)
    their_thresholds = fit_thresholds(whitening, measured, others_measured)
    return Fold(WoodMetric(whitening, *thresholds), measured, others_measured, (thresholds + their_thresholds) / 2)


def figures(folds: Sequence[Fold]) -> Iterator[tuple[str, dict[str, float]]]:
    for size in LIBRARY_SIZES:
        yield f"end grain, {size} species", papers_checked(_libraries(folds, "end_grain", size))
    for size in LIBRARY_SIZES:
        if shares := papers_checked(_libraries(folds, "others", size)):
            yield f"other collection, {size} species", shares


def _libraries(folds: Sequence[Fold], collection: str, size: int) -> Iterator[SampledLibrary]:
    for fold in folds:
        samples = getattr(fold, collection)
        yield from sampled_libraries(
            [each.reference for each in samples], [each.query for each in samples], size, fold.metric
        )


def _split(samples: Sequence[Sample], count: int, seed: int) -> tuple[list[Sample], list[Sample]]:
    """The photos of `count` species, and the rest. Each odd seed takes mostly the species that the one before left."""
    names = np.random.default_rng(seed // 2).permutation(sorted({each.species for each in samples}))
    chosen = set(names[-count:] if seed % 2 else names[:count])
    rest = [each for each in samples if each.species not in chosen]
    return [each for each in samples if each.species in chosen], rest
