"""The pieces that a network's trainer keeps back, and what it measures on them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from flawline.errors import InputError
from flawline.files.images import image_size
from flawline.inspection.stills import inspect_picture
from flawline.models.card import ModelCard
from flawline.models.model import Model
from flawline.types import Image
from flawline_tools.datasets import Dataset, Sample, split_by_piece
from flawline_tools.evaluation.matching import Outcome, figures
from flawline_tools.networks.export import check_agreement

MAX_TRAINING_MEGAPIXELS = 1500  # at five bytes each
_EXPORT_CHECKS = 60


def split_labelled(dataset: Dataset, held_out_share: float, seed: int) -> tuple[list[Sample], list[Sample]]:
    if not dataset.has_boxes:
        raise InputError(
            f"{dataset.source}: no picture has a box, polygon or mask. Mark the defects, or use `train classifier` "
            "or `train wavelet` for class folders and `train good-only` for good pieces alone."
        )
    parts = split_by_piece(dataset.samples, held_out_share, seed)
    if not all(any(sample.labels for sample in part) for part in parts):
        raise InputError(
            f"{dataset.source}: too few pieces have defects. It takes at least two pieces, one to learn from and one "
            "to choose the threshold on. Add labelled pictures of other pieces."
        )
    return parts


def check_size(dataset: Dataset, zoom: float = 1.0) -> None:
    megapixels = sum(np.prod(image_size(sample.path), dtype=float) for sample in dataset.samples) * zoom**2 / 1e6
    if megapixels > MAX_TRAINING_MEGAPIXELS:
        raise InputError(
            f"{dataset.source}: {megapixels:.0f} megapixels is over the limit of {MAX_TRAINING_MEGAPIXELS} "
            "for training. Use fewer pictures, or smaller ones."
        )


def outcomes_of(model: Model, samples: Sequence[Sample]) -> list[Outcome]:
    return [Outcome.of(sample.labels, inspect_picture(model, sample.read())) for sample in samples]


def scored_card(model: Model, threshold: float, outcomes: Sequence[Outcome], held_out: Sequence[Sample]) -> ModelCard:
    scores = figures(outcomes, threshold).summary() | {"pieces": len({sample.piece for sample in held_out})}
    return model.card.model_copy(update={"threshold": threshold, "scores": scores})


@torch.no_grad()
def check_export(
    learnt_score: Callable[[Image], float], model: Model, held_out: Sequence[Sample], side_px: int
) -> dict[str, float]:
    """Runs torch and the station's inspector on the same pictures."""
    images = (sample.read()[:side_px, :side_px].copy() for sample in held_out[:: -(-len(held_out) // _EXPORT_CHECKS)])
    scores = [(learnt_score(image), model.inspector.inspect(image, model.threshold, None).score) for image in images]
    rejected = np.array(scores) >= model.threshold
    return check_agreement(rejected[:, 0] == rejected[:, 1], np.ptp(scores, axis=1))
