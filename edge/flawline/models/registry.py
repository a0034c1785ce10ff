"""What every inspector offers, and the table of them."""

import pkgutil
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np

from flawline.models.card import ModelCard
from flawline.models.soundness.record import SoundSurface
from flawline.types import Image, Inspection


class Inspector(Protocol):
    """Works on one thread and keeps nothing between calls, so several threads may share it."""

    context_px: int | None
    """How far around a place it must see to judge it; None if it judges a picture only as a whole."""

    card_defaults: ClassVar[Mapping[str, Any]] = {}
    """What holds for this method's models unless their card says otherwise."""

    assumed_surface: ClassVar[SoundSurface] = SoundSurface()
    """What holds for this method's models that have no record of sound surface."""

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None: ...

    def zoom(self, mm_per_px: float | None) -> float:
        """The factor by which pictures of this scale are enlarged before `inspect` gets them."""
        return 1.0

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        """Report what scores `threshold` or more in a contiguous B, G, R picture of any size."""
        ...

    def raw_output(self, image: Image) -> np.ndarray:
        """The numbers behind the findings, before any threshold; the self-test replays them."""
        ...


# Named, not imported, so that a command pays only for the libraries of the method that it uses.
INSPECTORS = {
    "percentile": "flawline.methods.percentile.inspector:PercentileInspector",
    "detector": "flawline.methods.detector.inspector:DetectorInspector",
    "classifier": "flawline.methods.classifier.inspector:ClassifierInspector",
    "wavelet": "flawline.methods.wavelet.inspector:WaveletInspector",
    "strip": "flawline.methods.detector.inspector:StripInspector",
    "filters": "flawline.methods.filters.inspector:FilterInspector",
    "good-only": "flawline.methods.anomaly.inspector:AnomalyInspector",
    "yolo": "flawline.methods.yolo.inspector:YoloInspector",
}


def build_inspector(card: ModelCard, payloads: Mapping[str, bytes]) -> Inspector:
    return pkgutil.resolve_name(INSPECTORS[card.method])(card, payloads)


def completed(card: ModelCard, inspector: Inspector) -> ModelCard:
    unset = {key: value for key, value in inspector.card_defaults.items() if key not in card.model_fields_set}
    return card.model_copy(update=unset)
