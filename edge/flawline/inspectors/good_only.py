"""Finds whatever is unlike the good pieces that a model was taught on."""

import math
from collections.abc import Mapping
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flawline.inspectors.card import ModelCard
from flawline.inspectors.good_only_judges import LOOK_LENGTH, VIEWS, Head, strangeness
from flawline.inspectors.payloads import unpack_arrays
from flawline.types import Finding, Floats, Image, Inspection
from flawline.vision.anomaly_outlines import outline_anomalies
from flawline.vision.outlines import rescaled
from flawline.vision.surface_cells import REACH_PX, cell_features, halved

ARRAYS_NAME = "surface.npz"
MOST_HALVINGS = 4
USUAL_SUSPICION = -2.5
_STRANGENESS_GAIN = 8
_LOGITS = 2.0  # the highest sensitivity then brings the limit close to a usual good piece


class GoodOnlyParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    features: Literal[1] = 1  # rises when `cell_features` or the views change their meaning
    halvings: int = Field(ge=0, le=MOST_HALVINGS)  # pictures are halved so often before all else
    grey: bool = False  # taught on grey pictures, so it would take a colour camera's noise for stains
    strangeness_limit: float = Field(gt=0)


class GoodOnlyInspector:
    """Suspicion is 0 at the taught limit, and `USUAL_SUSPICION` at the worst place of a usual good piece."""

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._parameters = GoodOnlyParameters.model_validate(card.parameters)
        self._label = card.classes[0]
        arrays = unpack_arrays(payloads[ARRAYS_NAME])
        self._heads = {name: Head.unpacked(arrays, name) for name in VIEWS}
        self._prototypes = arrays["prototypes"].astype(np.float32).reshape(-1, LOOK_LENGTH)
        self.context_px: int | None = REACH_PX << self._parameters.halvings

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        small = halved(image, self._parameters.halvings)
        fine, coarse = self._suspicions(small)
        limit = _suspicion_at(threshold)
        findings = [
            Finding(self._label, _score(peak), box, mask)
            for peak, box, mask in outline_anomalies(fine, coarse, limit, small)
        ]
        if small is not image:
            across, along = image.shape[1] / small.shape[1], image.shape[0] / small.shape[0]
            findings = [rescaled(finding, across, along) for finding in findings]
        return Inspection(tuple(findings), _score(float(max(fine.max(), coarse.max()))))

    def raw_output(self, image: Image) -> np.ndarray:
        return np.arcsinh(self._suspicions(image))

    def _suspicions(self, small: Image) -> tuple[Floats, Floats]:
        """Of small flaws, and of changed areas."""
        if self._parameters.grey:
            small = cv2.cvtColor(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        features = cell_features(small)
        spots, cracks, areas = (
            view.spread(self._heads[name].judge(view.of(features)), features.shape[1:]) for name, view in VIEWS.items()
        )
        strange = strangeness(features, self._prototypes) / self._parameters.strangeness_limit
        return np.maximum(spots, cracks), np.maximum(areas, _STRANGENESS_GAIN * (strange - 1))


def _score(suspicion: float) -> float:
    """Nears 0 and 1 only slowly, so that plain flaws can still be ranked."""
    return 1 / (1 + math.exp(-_LOGITS * math.asinh(suspicion)))


def _suspicion_at(score: float) -> float:
    return math.sinh(math.log(score / (1 - score)) / _LOGITS)
