"""The last step of every trainer: record what sound surface looks like, and save the model."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from flawline.inspection.recording import with_sound_surface
from flawline.inspection.stills import find_piece
from flawline.models.card import ModelCard
from flawline.models.folder import save_model, unsaved_model
from flawline.models.model import Model
from flawline.types import Scale
from flawline_tools.datasets import Sample


def save_trained(
    folder: Path,
    card: ModelCard,
    payloads: Mapping[str, bytes],
    samples: Sequence[Sample],
    mm_per_px: float | Scale | None = None,
) -> Model:
    """`mm_per_px` is the scale of the samples, where it is not the card's."""
    card = unsaved_model(card, payloads).card
    scale = Scale.of(known) if (known := mm_per_px or card.mm_per_px) else None
    shuffled = random.Random(0).sample(samples, len(samples))
    pieces = (find_piece(sample.read(), scale, card)[1] for sample in shuffled)
    return save_model(folder, card, with_sound_surface(card, payloads, pieces))
