"""Runs a model over labelled pictures through the station's own pipeline, and keeps only what scoring needs."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.imaging.masks import paint_mask
from flawline.inspection.stills import inspect_picture
from flawline.models.model import Model
from flawline.types import Inspection, Scale
from flawline_tools.datasets import Dataset, Sample
from flawline_tools.datasets.names import names_clear_surface
from flawline_tools.evaluation.matching import Outcome

CURVE_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_MOST_THREADS = 4  # each holds a decoded picture
_NO_MASK = np.zeros((0, 0), bool)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One picture. Its findings keep their areas but not their masks, so that memory does not grow with pixels."""

    sample: Sample
    outcome: Outcome
    at_thresholds: dict[float, Outcome]
    answer: str | None  # the class given to the picture as a whole
    unseen: str | None
    mask_iou: float | None
    height_px: int
    elapsed_ms: float

    @property
    def flagged(self) -> bool:
        return bool(self.outcome.findings) and not self.unseen


def spelt_as_in(classes: Sequence[str], name: str) -> str:
    """`Dead knot` is `dead_knot`. A name that is none of `classes` stays as it is."""

    def key(spelling: str) -> str:
        return re.sub(r"[\s_-]", "", spelling.casefold())

    return name if name in classes else next((each for each in classes if key(each) == key(name)), name)


def in_models_words(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """Where the labels and the model each know one kind of defect, it is the same."""
    names = {name: spelt_as_in(classes, name) for name in dataset.classes}
    defects = [name for name in dataset.classes if not names_clear_surface(name)]
    if len(defects) == len(classes) == 1:
        names[defects[0]] = classes[0]
    samples = tuple(
        replace(
            sample,
            labels=tuple(replace(label, name=names[label.name]) for label in sample.labels),
            image_class=sample.image_class and names[sample.image_class],
        )
        for sample in dataset.samples
    )
    return replace(dataset, classes=tuple(dict.fromkeys(names.values())), samples=samples)


def predict(
    model: Model, samples: Sequence[Sample], scale: Scale | None, thresholds: Sequence[float]
) -> Iterator[Prediction | InputError]:
    """In the samples' order; a picture that cannot be read gives its error."""

    def attempt(sample: Sample) -> Prediction | InputError:
        try:
            return _prediction(model, sample, scale, thresholds)
        except InputError as error:
            return error

    cv2.setNumThreads(1)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        yield from pool.map(attempt, samples)
    finally:
        pool.shutdown(cancel_futures=True)


def _prediction(model: Model, sample: Sample, scale: Scale | None, thresholds: Sequence[float]) -> Prediction:
    image = sample.read()
    start = time.thread_time()
    result = inspect_picture(model, image, scale)
    elapsed_ms = (time.thread_time() - start) * 1000
    at_thresholds = {model.threshold: _outcome(sample, result)}
    for threshold in thresholds:
        # Some methods' outlines grow and merge as the threshold falls, so dropping low scores would not do.
        if threshold > result.score:
            other = replace(result, findings=())
        elif result.label and result.findings:  # a classifier has one finding at most
            other = result
        else:
            other = inspect_picture(model.with_threshold(threshold), image, scale)
        at_thresholds.setdefault(threshold, _outcome(sample, other))
    best = max(result.findings, key=lambda finding: finding.score, default=None)
    answer = None if result.unseen else result.label or (best.label if best else None)
    mask_iou = None if result.label else _mask_iou(sample, result)
    return Prediction(
        sample, at_thresholds[model.threshold], at_thresholds, answer, result.unseen, mask_iou, len(image), elapsed_ms
    )


def _outcome(sample: Sample, result: Inspection) -> Outcome:
    findings = tuple(replace(finding, mask=_NO_MASK, exact_area_px=finding.area_px) for finding in result.findings)
    return Outcome.of(sample.labels, replace(result, findings=findings))


def _mask_iou(sample: Sample, result: Inspection) -> float | None:
    truth = None if sample.is_clear else sample.true_mask()
    if truth is None or not truth.any():
        return None
    found = paint_mask(() if result.unseen else result.findings, *truth.shape)
    return np.count_nonzero(truth & found) / np.count_nonzero(truth | found)
