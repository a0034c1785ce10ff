"""Finds whatever is unlike the good pieces that a model was taught on."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flawline.inspectors.card import ModelCard
from flawline.inspectors.good_only_judges import VIEWS, Head, strangeness
from flawline.inspectors.payloads import unpack_arrays
from flawline.types import Finding, Image, Inspection
from flawline.vision.anomaly_outlines import outline_anomalies
from flawline.vision.dense import Floats
from flawline.vision.outlines import rescaled
from flawline.vision.surface_cells import REACH_PX, cell_features, halved

ARRAYS_NAME = "surface.npz"
MOST_HALVINGS = 4
_STRANGENESS_GAIN = 8
_EXTENT = 1.0  # an outline takes in what lies this far under the limit, in units of suspicion
_LOGITS = 1.5  # the whole range of sensitivity then moves the limit by about 3.6 either way


class GoodOnlyParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    features: Literal[1] = 1  # rises when `cell_features` or the views change their meaning
    halvings: int = Field(ge=0, le=MOST_HALVINGS)  # pictures are halved so often before all else
    strangeness_limit: float = Field(gt=0)


class GoodOnlyInspector:
    """Suspicion is 0 at the taught limit, and about 1 for each step from a usual good piece to a poor one."""

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._parameters = GoodOnlyParameters.model_validate(card.parameters)
        self._label = card.classes[0]
        arrays = unpack_arrays(payloads[ARRAYS_NAME])
        self._heads = {name: Head.unpacked(arrays, name) for name in VIEWS}
        self._prototypes = arrays["prototypes"].astype(np.float32)
        self.context_px: int | None = REACH_PX << self._parameters.halvings

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        small = halved(image, self._parameters.halvings)
        suspicion, limit = self._suspicion(small), _suspicion_at(threshold)
        findings = [
            Finding(self._label, _score(peak), box, mask)
            for peak, box, mask in outline_anomalies(suspicion, limit, limit - _EXTENT, small)
        ]
        if small is not image:
            across, along = image.shape[1] / small.shape[1], image.shape[0] / small.shape[0]
            findings = [rescaled(finding, across, along) for finding in findings]
        return Inspection(tuple(findings), _score(float(suspicion.max())))

    def raw_output(self, image: Image) -> np.ndarray:
        return self._suspicion(image)

    def _suspicion(self, small: Image) -> Floats:
        features = cell_features(small)
        suspicion = _STRANGENESS_GAIN * (
            strangeness(features, self._prototypes) / self._parameters.strangeness_limit - 1
        )
        for name, view in VIEWS.items():
            np.maximum(
                suspicion, view.spread(self._heads[name].judge(view.of(features)), suspicion.shape), out=suspicion
            )
        return suspicion


def _score(suspicion: float) -> float:
    """Nears 0 and 1 only slowly, so that plain flaws can still be ranked."""
    return 1 / (1 + math.exp(-_LOGITS * math.asinh(suspicion)))


def _suspicion_at(score: float) -> float:
    return math.sinh(math.log(score / (1 - score)) / _LOGITS)
