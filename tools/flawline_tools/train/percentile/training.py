"""From labelled pictures to a percentile model, every choice made on pieces that the fit has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.progress import Progress

from flawline.errors import InputError
from flawline.inspection.stills import inspect_picture
from flawline.methods.percentile.inspector import TABLES_NAME
from flawline.methods.percentile.stages import BlockClassifier, Wood, find_candidates
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.payloads import pack_arrays
from flawline_tools.datasets import Dataset, Sample, folds_by_piece
from flawline_tools.evaluation.matching import Figures, Outcome, choose_threshold, figures
from flawline_tools.train.percentile.augmenting import augmented
from flawline_tools.train.percentile.blocks import Blocks, cut_blocks
from flawline_tools.train.percentile.region_tables import Examples, fit_region_tables
from flawline_tools.train.percentile.variants import (
    ALL_FOLDS,
    BLOCK_SIZES_PX,
    VARIANT_COUNT,
    Variant,
    best_variant,
    try_variants,
)

_FOLD_COUNT = 5
_MOST_FOR_BLOCKS, _MOST_CLEAR_BLOCKS = 1500, 30_000  # pictures, and blocks of them all; a discriminant needs no more
_MOST_VIEWS, _ENOUGH_VIEWS = 8, 1500  # of each picture, and of all together
_LOWEST_THRESHOLD = 0.05
_FALSE_ALARM_WEIGHT = 0.6  # at the best F1, about one clear picture in seven is flagged


@dataclass(frozen=True, eq=False)
class Trained:
    card: ModelCard
    payloads: dict[str, bytes]
    variants: list[Variant]
    chosen: Variant
    held_out: Figures


def train(
    dataset: Dataset, credit: DataCredit, mm_per_px: float | None, min_area_px: int, seed: int, progress: Progress
) -> Trained:
    samples, random = dataset.samples, np.random.default_rng(seed)
    shown = {label.name for sample in samples for label in sample.labels}
    classes = [name for name in dataset.classes if name in shown]
    folds = folds_by_piece(samples, _FOLD_COUNT, seed)

    step = -(-len(samples) // _MOST_FOR_BLOCKS)
    blocks = _cut_all(samples[::step], folds[::step], classes, random, progress)
    trials = (variant for size, cut in blocks.items() for variant in try_variants(cut, size, classes, random))
    variants = list(progress.track(trials, VARIANT_COUNT, description="Trying discriminants"))
    chosen = best_variant(variants)

    examples = _find_examples(samples, folds, classes, chosen, random, progress)
    payloads = {
        fold: _payloads(chosen.arrays[fold], fit_region_tables(examples, fold, len(classes), random))
        for fold in progress.track(chosen.arrays, description="Fitting region tables")
    }
    parameters = {"block_px": chosen.block_px, "suspect_odds": chosen.suspect_odds, "min_area_px": min_area_px}
    card = ModelCard(
        method="percentile",
        classes=classes,
        threshold=_LOWEST_THRESHOLD,
        mm_per_px=mm_per_px,
        parameters=parameters | {"variant": chosen.name},
        data=credit,
    )
    outcomes = list(_held_out_outcomes(samples, folds, card, payloads, progress))
    held_out = figures(outcomes, choose_threshold(outcomes, _FALSE_ALARM_WEIGHT, _LOWEST_THRESHOLD))
    card = card.model_copy(update={"threshold": held_out.threshold, "scores": _scores(held_out, chosen, variants)})
    return Trained(card, payloads[ALL_FOLDS], variants, chosen, held_out)


def _cut_all(
    samples: Sequence[Sample], folds: list[int], classes: list[str], random: np.random.Generator, progress: Progress
) -> dict[int, Blocks]:
    parts: dict[int, list[Blocks]] = {size: [] for size in BLOCK_SIZES_PX}
    first_defect, most_clear = 0, max(_MOST_CLEAR_BLOCKS // len(samples), 4)
    for sample, fold in zip(progress.track(samples, description="Cutting blocks"), folds, strict=True):
        wood = Wood.seen_in(sample.read())
        for size, cut in parts.items():
            cut.append(cut_blocks(wood, sample.labels, classes, size, fold, first_defect, most_clear, random))
        first_defect += len(sample.labels)
    return {size: Blocks.joined(cut) for size, cut in parts.items()}


def _find_examples(
    samples: Sequence[Sample],
    folds: list[int],
    classes: list[str],
    variant: Variant,
    random: np.random.Generator,
    progress: Progress,
) -> Examples:
    """Each picture's blocks are judged by the discriminant that has not seen it, as a new board's will be."""
    classifiers = {fold: BlockClassifier(variant.arrays[fold]) for fold in set(folds)}
    view_count = min(max(_ENOUGH_VIEWS // len(samples), 1), _MOST_VIEWS)
    parts = []
    for sample, fold in zip(progress.track(samples, description="Finding regions"), folds, strict=True):
        image = sample.read()
        for view_number in range(view_count):
            as_taken = view_number == 0 and (view_count > 1 or random.random() < 0.5)
            view, labels = (image, sample.labels) if as_taken else augmented(image, sample.labels, classes, random)
            found = find_candidates(Wood.seen_in(view), classifiers[fold], variant.block_px, variant.suspect_odds)
            parts.append(Examples.of(found, labels, classes, (view.shape[1], view.shape[0]), fold))
    return Examples.joined(parts)


def _payloads(block_arrays: dict[str, np.ndarray], region_arrays: dict[str, np.ndarray] | None) -> dict[str, bytes]:
    if region_arrays is None:
        raise InputError(
            "Too few labels lie on a shape darker than the wood round it. Check the labels, add pictures of other "
            "pieces, or use `flawline-tools train detector`."
        )
    return {TABLES_NAME: pack_arrays(block_arrays | region_arrays)}


def _held_out_outcomes(
    samples: Sequence[Sample],
    folds: list[int],
    card: ModelCard,
    payloads: dict[int, dict[str, bytes]],
    progress: Progress,
) -> Iterator[Outcome]:
    models = {fold: unsaved_model(card, payloads[fold]) for fold in set(folds)}
    for sample, fold in zip(progress.track(samples, description="Choosing the threshold"), folds, strict=True):
        result = inspect_picture(models[fold], sample.read())
        yield Outcome.of(sample.labels, result)


def _scores(held_out: Figures, chosen: Variant, variants: Sequence[Variant]) -> dict[str, Any]:
    return held_out.summary() | {
        "validation": f"{len(chosen.arrays) - 1} folds, split by piece",
        "leave_one_out_block_error": {variant.name: round(variant.block_error, 3) for variant in variants},
    }
