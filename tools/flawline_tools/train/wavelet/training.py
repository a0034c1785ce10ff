"""From a data set to a saved wavelet model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from rich.progress import Progress

from flawline.imaging.visibility import visibility
from flawline.inspection.stills import inspect_picture
from flawline.methods.wavelet.inspector import TABLES_NAME, Segmenter, WaveletParameters
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import save_model, unsaved_model
from flawline.models.model import Model
from flawline.types import Image
from flawline_tools.datasets import Sample, split_by_piece
from flawline_tools.evaluation.matching import Outcome, choose_threshold, figures
from flawline_tools.train.wavelet.fitting import fit_pairs
from flawline_tools.train.wavelet.pictures import labels_of, read_pictures
from flawline_tools.train.wavelet.priors import fit_priors
from flawline_tools.train.wavelet.quantise import quantise
from flawline_tools.train.wavelet.reference import TREES_NAME, pack_pairs

_HELD_OUT_SHARE = 0.25
_LOWEST_THRESHOLD = 0.02
_FALSE_ALARM_WEIGHT = 0.5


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
    taught, held_out = split_by_piece(samples, _HELD_OUT_SHARE, seed)
    task = progress.add_task("Fitting trees", total=1)
    pictures = read_pictures(taught, random)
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
    model = unsaved_model(card, payloads)
    outcomes = [_outcome(model, sample) for sample in progress.track(held_out, description="Choosing the threshold")]
    threshold = choose_threshold(outcomes, _FALSE_ALARM_WEIGHT, _LOWEST_THRESHOLD)
    scores = figures(outcomes, threshold).summary()
    del scores["type_accuracy"]  # the trees name nothing
    return save_model(folder, card.model_copy(update={"threshold": threshold, "scores": scores}), payloads)


def clipped_limit(taught_greys: Iterable[Image]) -> float:
    """Dark defects still show on a saturated strip, so a model bears as much glare as it was taught with."""
    most = max(visibility(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)).clipped_share for grey in taught_greys)
    return round(float(np.clip(most + 0.05, ModelCard.model_fields["clipped_limit"].default, 0.8)), 2)


def _outcome(model: Model, sample: Sample) -> Outcome:
    image = sample.read()
    result = inspect_picture(model, image)
    return Outcome.of(labels_of(sample, image.shape), result)
