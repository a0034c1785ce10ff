"""From a data set to a saved wavelet model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rich.progress import Progress

from flawline.imaging.visibility import visibility
from flawline.inspection.stills import inspect_picture
from flawline.methods.wavelet.inspector import TABLES_NAME, Segmenter, WaveletInspector, WaveletParameters
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.model import Model
from flawline.types import Image
from flawline_tools.datasets import Sample, folds_by_piece
from flawline_tools.evaluation.matching import Outcome, choose_threshold, figures
from flawline_tools.train.saving import save_trained
from flawline_tools.train.wavelet.fitting import fit_pairs
from flawline_tools.train.wavelet.pictures import labels_of, read_pictures
from flawline_tools.train.wavelet.priors import fit_priors
from flawline_tools.train.wavelet.quantise import quantise
from flawline_tools.train.wavelet.reference import TREES_NAME, pack_pairs
from flawline_tools.train.wavelet.second_look import find_examples, fit_second_look

_FOLD_COUNT = 4
_LOWEST_THRESHOLD = 0.02
_FALSE_ALARM_WEIGHT = 0.5
_FALSE_RATE, _CLEAR_PICTURES_FOR_A_RATE = 0.03, 100  # a little under the paper's 3.7%
_THRESHOLD_SPAN = 0.2, 0.99


def train_wavelet(
    samples: Sequence[Sample],
    folder: Path,
    credit: DataCredit,
    parameters: WaveletParameters,
    most_surfaces: int,
    mm_per_px: float | None,
    seed: int,
    progress: Progress,
) -> Model:
    random = np.random.default_rng(seed)
    task = progress.add_task("Fitting trees", total=1)
    pictures = read_pictures(samples, random)
    limits, pairs = fit_pairs(pictures, most_surfaces, random, lambda share: progress.advance(task, share))
    segmenter = Segmenter(limits, quantise(pairs), np.empty(0, np.int32))
    ratios = [segmenter.ratios(picture.grey) for picture in pictures]
    segmenter = replace(segmenter, needed=fit_priors(pictures, ratios, parameters.neighbours, random))
    payloads = {TABLES_NAME: segmenter.pack(), TREES_NAME: pack_pairs(pairs)}
    card = ModelCard(
        method="wavelet",
        classes=["defect"],
        threshold=_LOWEST_THRESHOLD,
        mm_per_px=mm_per_px,
        clipped_limit=clipped_limit(picture.grey for picture in pictures),
        parameters=parameters.model_dump(),
        data=credit,
    )
    trees = WaveletInspector(card, payloads)
    folds = folds_by_piece(samples, _FOLD_COUNT, seed)
    examples = find_examples(trees, progress.track(samples, description="Finding regions"), folds, random)
    outcomes = []
    for fold in progress.track(sorted(set(folds)), description="Choosing the threshold"):
        model = unsaved_model(card, payloads | fit_second_look(examples, fold, random))
        outcomes += [_outcome(model, sample) for sample, own in zip(samples, folds, strict=True) if own == fold]
    payloads |= fit_second_look(examples, None, random)
    threshold = _threshold(outcomes)
    scores: dict[str, Any] = {**figures(outcomes, threshold).summary()}
    scores["validation"] = f"{len(set(folds))} folds for the second look, split by piece; the trees saw every picture"
    del scores["type_accuracy"]  # the trees name nothing
    return save_trained(folder, card.model_copy(update={"threshold": threshold, "scores": scores}), payloads, samples)


def clipped_limit(taught_greys: Iterable[Image]) -> float:
    """Dark defects still show on a saturated strip, so a model bears as much glare as it was taught with."""
    most = max(visibility(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)).clipped_share for grey in taught_greys)
    return round(float(np.clip(most + 0.05, ModelCard.model_fields["clipped_limit"].default, 0.8)), 2)


def _threshold(outcomes: Sequence[Outcome]) -> float:
    """The method is a screen, so it finds all that it can at a set false rate, where there is enough to measure one."""
    clear_scores = [outcome.score for outcome in outcomes if not outcome.labels]
    if len(clear_scores) < _CLEAR_PICTURES_FOR_A_RATE:
        return choose_threshold(outcomes, _FALSE_ALARM_WEIGHT, _LOWEST_THRESHOLD)
    return round(float(np.clip(np.quantile(clear_scores, 1 - _FALSE_RATE), *_THRESHOLD_SPAN)), 2)


def _outcome(model: Model, sample: Sample) -> Outcome:
    image = sample.read()
    result = inspect_picture(model, image)
    return Outcome.of(labels_of(sample, image.shape), result)
