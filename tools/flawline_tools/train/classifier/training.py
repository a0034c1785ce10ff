"""Trains a classifier: a small network from nothing, and a linear probe on the pretrained backbone.

The network learns what is particular to these pictures and the probe brings what few pictures cannot teach.
They err on different pictures, so their mean beats both.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from flawline.cli.progress import progress_bar
from flawline.errors import InputError
from flawline.imaging.zoom import zoomed
from flawline.inspection.stills import inspect_picture
from flawline.methods.classifier.inspector import NETWORK_NAME, PROBE_NAME, ClassifierParameters, squared
from flawline.models.backbone import Backbone
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.model import Model
from flawline.models.payloads import open_network, pack_arrays
from flawline.types import Image
from flawline_tools.datasets import Dataset, Sample, split_by_piece
from flawline_tools.datasets.names import names_clear_surface
from flawline_tools.networks.architecture import ClassifierNetwork
from flawline_tools.networks.export import check_agreement, export_classifier
from flawline_tools.networks.fitting import Schedule, fit
from flawline_tools.networks.lighting import Lighting, augment_light, factor
from flawline_tools.train.saving import save_trained

MAX_PICTURES = 50_000
_HELD_OUT_SHARE = 0.1
_BATCH = 32
_LEARNING_RATE, _WEIGHT_DECAY = 0.004, 0.1
_LIGHTING = Lighting(exposure=1.35, tint=1.12, contrast=1.25, grey_share=0, blur_share=0.1, noise_share=0.15)
_RARE_CLASS_WEIGHT = 0.35  # 0 shows classes as often as they occur, 1 shows all equally often
_PROBE_C = 0.01
_KEPT_PX = 256  # the longest side of a picture in memory
_PROBE_VIEWS = 6000  # small sets are mirrored to make up to this many


def train_classifier(dataset: Dataset, credit: DataCredit, steps: int, seed: int, output: Path) -> Model:
    classes = _classes_of(dataset)
    training, held_out = split_by_piece(dataset.samples, _HELD_OUT_SHARE, seed)
    pictures = [_shrunk(sample.read()) for sample in training]
    output.mkdir(parents=True, exist_ok=True)  # a wrong path should fail now, not after minutes of training
    numbers = np.array([classes.index(str(sample.image_class)) for sample in training])
    small = np.median([max(picture.shape[:2]) for picture in pictures]) <= 96
    parameters = ClassifierParameters(
        side_px=64 if small else 128,
        backbone_side_px=96 if small else 160,
        clear_classes=[name for name in classes if names_clear_surface(name)],
    )
    probe = _fit_probe(pictures, numbers, len(classes), parameters.backbone_side_px)
    network = _fit_network(pictures, numbers, len(classes), parameters.side_px, steps, seed)
    payloads = {NETWORK_NAME: export_classifier(network), PROBE_NAME: pack_arrays(probe)}
    card = ModelCard(
        method="classifier",
        classes=classes,
        threshold=0.5,
        parameters=parameters.model_dump() | {"steps": steps, "seed": seed},
        data=credit,
    )
    scores = _scores(unsaved_model(card, payloads), held_out)
    scores |= _check_export(network, payloads[NETWORK_NAME], held_out, parameters.side_px)
    return save_trained(output, card.model_copy(update={"scores": scores}), payloads, dataset.samples)


def _classes_of(dataset: Dataset) -> list[str]:
    classes = sorted({sample.image_class or "" for sample in dataset.samples})
    if len(classes) < 2 or "" in classes:
        raise InputError(
            f"{dataset.source}: a classifier needs two or more folders of pictures, each named for its class. "
            "For pictures with boxes or masks, use `train detector`."
        )
    if len(dataset.samples) > MAX_PICTURES:
        raise InputError(f"{dataset.source}: over the limit of {MAX_PICTURES} pictures. Use fewer.")
    return classes


def _shrunk(picture: Image) -> Image:
    return zoomed(picture, min(_KEPT_PX / max(picture.shape[:2]), 1))


def _fit_probe(pictures: Sequence[Image], numbers: np.ndarray, class_count: int, side_px: int) -> dict[str, np.ndarray]:
    backbone = Backbone()
    flips = (None, 1, 0, -1)[: max(_PROBE_VIEWS // len(pictures), 1)]
    views = [(picture, flip) for flip in flips for picture in pictures]
    with progress_bar() as progress:
        features = np.array(
            [
                backbone.pooled(squared(picture if flip is None else cv2.flip(picture, flip), side_px))
                for picture, flip in progress.track(views, description="Describing")
            ]
        )
    mean, spread = features.mean(axis=0), features.std(axis=0)
    spread += 0.1 * spread.mean() + 1e-9
    weights = np.bincount(numbers)[numbers] ** -_RARE_CLASS_WEIGHT
    regression = LogisticRegression(C=_PROBE_C / len(flips), max_iter=300, tol=1e-3)
    regression.fit(
        (features - mean) / spread, np.tile(numbers, len(flips)), np.tile(weights / weights.mean(), len(flips))
    )
    slopes, bias = np.zeros((class_count, len(mean)), np.float32), np.full(class_count, -20, np.float32)
    bias[regression.classes_] = 0
    rows = regression.classes_[-len(regression.coef_) :]  # two classes share one row
    slopes[rows] = regression.coef_ / spread
    bias[rows] = regression.intercept_ - slopes[rows] @ mean
    return {"weights": slopes, "bias": bias}


def _fit_network(
    pictures: Sequence[Image], numbers: np.ndarray, class_count: int, side_px: int, steps: int, seed: int
) -> ClassifierNetwork:
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), ClassifierNetwork(side_px, class_count)
    odds = np.bincount(numbers)[numbers] ** -_RARE_CLASS_WEIGHT

    def next_batch() -> tuple[Tensor, Tensor]:
        chosen = random.choice(len(pictures), _BATCH, p=odds / odds.sum())
        views = np.stack([_augmented(pictures[index], side_px, random) for index in chosen])
        return torch.from_numpy(views), torch.from_numpy(numbers[chosen])

    def loss_of(batch: tuple[Tensor, Tensor]) -> Tensor:
        return functional.cross_entropy(network(batch[0]), batch[1], label_smoothing=0.05)

    fit(network, next_batch, loss_of, Schedule(steps, _LEARNING_RATE, _WEIGHT_DECAY))
    return network


def _augmented(picture: Image, side_px: int, random: np.random.Generator) -> Image:
    """Mirrored, shifted and scaled, but never turned: a defect's direction often tells its class."""
    height, width = picture.shape[:2]
    scale = factor(random, 1.2)
    scales = scale * np.array([factor(random, 1.1), factor(random, 1.1)]) * random.choice((-1, 1), 2)
    middle = np.array([width - 1, height - 1]) / 2
    warp = np.column_stack([np.diag(scales), middle * (1 + random.uniform(-0.16, 0.16, 2) - scales)])
    moved = cv2.warpAffine(picture, warp, (width, height), borderMode=cv2.BORDER_REFLECT)
    return squared(augment_light(moved, _LIGHTING, random), side_px)


def _scores(model: Model, held_out: Sequence[Sample]) -> dict[str, object]:
    shown = Counter(sample.image_class for sample in held_out)
    right = Counter(s.image_class for s in held_out if inspect_picture(model, s.read()).label == s.image_class)
    recall = {name: round(right[name] / shown[name], 4) for name in model.card.classes if shown[name]}
    return {"accuracy": round(right.total() / len(held_out), 4), "recall": recall, "images": len(held_out)}


@torch.no_grad()
def _check_export(network: ClassifierNetwork, exported: bytes, held_out: Sequence[Sample], side_px: int) -> dict:
    session = open_network(exported)
    views = [squared(sample.read(), side_px)[None] for sample in held_out[:: -(-len(held_out) // 200)]]
    learnt = torch.cat([network(torch.from_numpy(view)) for view in views]).softmax(1).numpy()
    run = (
        torch.from_numpy(np.concatenate([session.run(None, {"pictures": view})[0] for view in views]))
        .softmax(1)
        .numpy()
    )
    return check_agreement(learnt.argmax(1) == run.argmax(1), np.abs(learnt - run).max(1))
