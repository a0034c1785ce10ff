"""From a data set to a saved strip model with its own threshold."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from flawline.imaging.masks import paint_mask
from flawline.methods.detector.box_votes import decode
from flawline.methods.detector.inspector import NETWORK_NAME
from flawline.methods.detector.strip import network_input
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import save_model, unsaved_model
from flawline.models.model import Model
from flawline.sim.materials.drawing import Drawing
from flawline.types import Image, Mask
from flawline_tools.datasets import Dataset, Label, Sample
from flawline_tools.evaluation.matching import choose_threshold
from flawline_tools.networks.fitting import Schedule, fit
from flawline_tools.networks.held_out import check_export, check_size, outcomes_of, scored_card, split_labelled
from flawline_tools.train.detector.strip.network import StripNetwork, export_strip
from flawline_tools.train.detector.strip.patches import UNKNOWN, Crop, Views
from flawline_tools.train.detector.strip.targets import Batch, cut_batch, strip_loss
from flawline_tools.train.wavelet.training import clipped_limit

_HELD_OUT_SHARE = 0.16
_LEARNING_RATE, _WEIGHT_DECAY = 0.007, 0.05
_BATCH, _LARGE_BATCH = (16, 200), (4, 400)  # count and side; large ones have cells far from any edge
_LARGE_SHARE = 0.15
_LOWEST_THRESHOLD = 0.2
_FALSE_ALARM_WEIGHT = 1.0
_FINISHING_PART = 5  # a fifth as many steps again
_EXPORT_CHECK_PX = 1024


def train_strip(
    dataset: Dataset,
    drawings: Sequence[Drawing],
    folder: Path,
    credit: DataCredit,
    mm_per_px: float | None,
    steps: int,
    seed: int,
) -> Model:
    """The threshold and the scores come from held-out pieces; the network then learns from those too.

    Strip differs much from coil to coil, so each one seen counts. `drawings` are only learnt from, never measured on.
    """
    check_size(dataset)
    taught, held_out = split_labelled(dataset, _HELD_OUT_SHARE, seed)
    classes = sorted({*dataset.classes, *(defect.label for drawing in drawings for defect in drawing.defects)})
    pictures = [_view(sample.read(), sample.labels, sample.true_mask(), classes) for sample in (*taught, *held_out)]
    outlined = _outlined_classes(pictures, classes)
    drawn = [_drawn_view(drawing, classes, outlined) for drawing in drawings]
    card = ModelCard(
        method="strip",
        classes=classes,
        threshold=_LOWEST_THRESHOLD,
        mm_per_px=mm_per_px,
        clipped_limit=clipped_limit(picture.grey for picture in pictures),
        parameters={"outlined": outlined, "steps": steps, "seed": seed},
        data=credit,
    )
    torch.manual_seed(seed)
    network = StripNetwork(len(classes))
    _teach(network, pictures[: len(taught)], drawn, Schedule(steps, _LEARNING_RATE, _WEIGHT_DECAY), seed)
    card = _measured(unsaved_model(card, {NETWORK_NAME: export_strip(network)}), held_out)
    finishing = Schedule(-(-steps // _FINISHING_PART), _LEARNING_RATE / 2, _WEIGHT_DECAY, "Finishing on all pieces")
    _teach(network, pictures, drawn, finishing, seed + 1)
    payloads = {NETWORK_NAME: export_strip(network)}
    agreement = _check_export(network, unsaved_model(card, payloads), held_out)
    return save_model(folder, card.model_copy(update={"scores": card.scores | agreement}), payloads)


def in_runs(dataset: Dataset, length: int) -> Dataset:
    """Pictures numbered 1 to `length` are one piece, whatever else their names say; and so on."""

    def renamed(sample: Sample) -> Sample:
        numbers = re.findall(r"\d+", sample.path.stem)
        return replace(sample, piece=f"run {(int(numbers[-1]) - 1) // length}") if numbers else sample

    return replace(dataset, samples=tuple(map(renamed, dataset.samples)))


def _view(image: Image, labels: Sequence[Label], mask: Mask | None, classes: list[str]) -> Crop:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    outline = np.full_like(grey, UNKNOWN) if mask is None else mask.astype(np.uint8) * 255
    boxes = np.array([(*label.box_px, classes.index(label.name)) for label in labels], np.float32)
    return Crop(grey, outline, boxes.reshape(-1, 5))


def _drawn_view(drawing: Drawing, classes: list[str], outlined: list[str]) -> Crop:
    labels = [Label(defect.label, defect.box_px) for defect in drawing.defects]
    wanted = all(label.name in outlined for label in labels)
    mask = paint_mask(drawing.defects, *drawing.pixels.shape[:2]) if wanted else None
    return _view(drawing.pixels, labels, mask, classes)


def _outlined_classes(pictures: Sequence[Crop], classes: list[str]) -> list[str]:
    """Those of whose boxes a tenth or more came with a mask."""
    kinds = np.concatenate([picture.boxes[:, 4] for picture in pictures]).astype(int)
    masked = np.concatenate([[picture.has_mask] * len(picture.boxes) for picture in pictures])
    return [name for kind, name in enumerate(classes) if (kinds == kind).any() and masked[kinds == kind].mean() >= 0.1]


def _teach(network: StripNetwork, pictures: list[Crop], drawn: list[Crop], schedule: Schedule, seed: int) -> None:
    random = np.random.default_rng(seed)
    # Outlines are the slowest to learn, so pictures with masks are shown twice as often.
    views = Views(pictures + [picture for picture in pictures if (picture.outline == 255).any()] + drawn, random)

    def next_batch() -> Batch:
        return cut_batch(views, *(_LARGE_BATCH if random.random() < _LARGE_SHARE else _BATCH))

    fit(network, next_batch, lambda batch: strip_loss(network(batch.pictures), batch), schedule)


def _measured(model: Model, held_out: Sequence[Sample]) -> ModelCard:
    threshold = choose_threshold(outcomes_of(model, held_out), _FALSE_ALARM_WEIGHT, _LOWEST_THRESHOLD)
    # Inspected again, since a box takes over the shapes of those that are dropped beside it.
    return scored_card(model, threshold, outcomes_of(model.with_threshold(threshold), held_out), held_out)


def _check_export(network: StripNetwork, model: Model, held_out: Sequence[Sample]) -> dict[str, float]:
    def learnt_score(image: Image) -> float:
        cells = network(torch.from_numpy(network_input(image)))[0].contiguous().numpy()
        return decode(cells, [], [], np.inf, (image.shape[1], image.shape[0]))[1]

    return check_export(learnt_score, model, held_out, _EXPORT_CHECK_PX)
