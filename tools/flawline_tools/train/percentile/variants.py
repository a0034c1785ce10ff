"""Tries each of the paper's discriminants: by its own leave-one-out error, and by validation across boards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from flawline.errors import InputError
from flawline.methods.percentile.percentiles import FEATURE_NAMES, PAPER_FEATURE_COUNT
from flawline.methods.percentile.stages import BlockClassifier
from flawline_tools.train.percentile.blocks import Blocks
from flawline_tools.train.percentile.discriminants import VARIABLES, fit_discriminant, leave_one_out
from flawline_tools.train.percentile.selection import merge_alike, stepwise

BLOCK_SIZES_PX = (32, 64)
FEATURE_SETS = {"paper": PAPER_FEATURE_COUNT, "relative": len(FEATURE_NAMES)}
VARIANT_COUNT = len(BLOCK_SIZES_PX) * len(FEATURE_SETS) * len(VARIABLES) * 2
ALL_FOLDS = -1
_SUSPECT_PER_DEFECT = 12  # clear blocks of 32 px let through; each costs time, and fewer would lose faint cracks
_MERIT_PER_DEFECT = (0.5, 1, 2, 4, 8)


@dataclass(frozen=True, eq=False)
class Variant:
    block_px: int
    feature_set: str
    variables: str
    quadratic: bool
    group_names: list[str]
    confusion: np.ndarray  # leave-one-out; a row for each true group
    defects_found: float  # on boards left out, averaged over several amounts of clear wood flagged
    suspect_odds: float
    arrays: dict[int, dict[str, np.ndarray]]  # by the fold left out, and for ALL_FOLDS

    @property
    def name(self) -> str:
        form = "quadratic" if self.quadratic else "linear"
        return f"{self.block_px} px, {self.feature_set} features, {self.variables} variables, {form}"

    @property
    def block_error(self) -> float:
        return float(1 - np.trace(self.confusion) / self.confusion.sum())

    @property
    def clear_error(self) -> float:
        return float(1 - self.confusion[0, 0] / self.confusion[0].sum())


def try_variants(
    blocks: Blocks, block_px: int, classes: Sequence[str], random: np.random.Generator
) -> Iterator[Variant]:
    study, dark = blocks.study_sample(random), blocks.where(blocks.dark)
    folds = [*np.unique(blocks.folds).tolist(), ALL_FOLDS]
    if any(len(set(part.classes[part.folds != fold] > 0)) < 2 for part in (study, dark) for fold in folds):
        return
    for feature_set, count in FEATURE_SETS.items():
        values = study.codes[:, :count].astype(np.float64)
        merged = merge_alike(values, study.classes, len(classes) + 1)
        groups = merged[study.classes]
        selected = {fold: stepwise(values[study.folds != fold], groups[study.folds != fold]) for fold in folds}
        if not all(selected.values()):
            continue
        names = ["/".join(np.array(["clear", *classes])[merged == group]) for group in np.unique(groups)]
        for kind in product(VARIABLES, (False, True)):
            arrays = {}
            for fold, features in selected.items():
                others = dark.where(dark.folds != fold)
                arrays[fold] = fit_discriminant(others.codes, merged[others.classes], features, *kind).integer_arrays()
            confusion = _confusion(study.codes, groups, selected[ALL_FOLDS], *kind)
            found, suspect_odds = _across_boards(dark, arrays, block_px, int((study.classes > 0).sum()))
            yield Variant(block_px, feature_set, *kind, names, confusion, found, suspect_odds, arrays)


def best_variant(variants: Sequence[Variant]) -> Variant:
    if not variants:
        raise InputError(
            "The labels give too little to learn from. This method needs wood with defects darker than the wood round "
            "them, on two pieces or more. Add pictures, or use `flawline-tools train detector`."
        )
    return max(variants, key=lambda variant: variant.defects_found)


def _confusion(
    codes: np.ndarray, groups: np.ndarray, features: list[int], variables: str, quadratic: bool
) -> np.ndarray:
    predicted = leave_one_out(fit_discriminant(codes, groups, features, variables, quadratic), codes, groups)
    names = np.unique(groups)
    return (groups[:, None] == names).T.astype(int) @ (predicted[:, None] == names)


def _across_boards(
    dark: Blocks, arrays: dict[int, dict[str, np.ndarray]], block_px: int, defect_count: int
) -> tuple[float, float]:
    """Clear wood is counted by area, so that blocks of both sizes compare."""
    odds = np.empty(len(dark.codes))
    for fold in np.unique(dark.folds):
        odds[dark.folds == fold] = BlockClassifier(arrays[fold]).odds(dark.codes[dark.folds == fold])
    clear = np.flatnonzero(dark.classes == 0)
    clear = clear[np.argsort(-odds[clear])]
    flagged = np.cumsum(dark.weights[clear]) * (block_px / 32) ** 2 / defect_count
    *limits, suspect = np.interp([*_MERIT_PER_DEFECT, _SUSPECT_PER_DEFECT], flagged, odds[clear])
    found = [len(np.unique(dark.defects[(dark.classes > 0) & (odds > limit)])) for limit in limits]
    return float(np.mean(found) / defect_count), float(min(suspect, 0))
