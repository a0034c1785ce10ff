"""Finds whatever is unlike the good pieces that a model was taught on."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flawline.methods.anomaly.features import CELL_PX, REACH_PX, cell_features
from flawline.methods.anomaly.heads import EMBEDDING_LENGTH, FEATURE_SETS, Head, anomaly_scores, flaw_logits
from flawline.methods.anomaly.layout import Layout, upright
from flawline.methods.anomaly.outlines import outline_anomalies
from flawline.methods.anomaly.second_look import SecondLook
from flawline.models.card import ModelCard
from flawline.models.payloads import unpack_arrays
from flawline.models.registry import Inspector
from flawline.models.soundness.record import ANY_SURFACE
from flawline.types import Finding, Floats, Image, Inspection

ARRAYS_NAME = "surface.npz"
MOST_HALVINGS = 4
USUAL_LOGIT = -2.5
_ANOMALY_GAIN = 8
_LOGITS = 2.0  # the highest sensitivity then brings the limit close to a usual good piece


class AnomalyParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    features: Literal[1] = 1  # rises when `cell_features` or the views change their meaning
    halvings: int = Field(ge=0, le=MOST_HALVINGS)  # pictures are halved so often before all else
    grey: bool = False  # taught on grey pictures, so it would take a colour camera's noise for stains
    strangeness_limit: float = Field(gt=0)
    has_layout: bool = False
    has_second_look: bool = False


class AnomalyInspector(Inspector):
    """The logit is 0 at the taught limit, and `USUAL_LOGIT` at the worst place of a usual good piece."""

    assumed_surface = ANY_SURFACE  # the method itself rejects whatever is unlike its good pictures
    card_defaults: ClassVar[Mapping[str, Any]] = {"outline": "any", "fills_picture": True}  # it learns the shape too

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._parameters = AnomalyParameters.model_validate(card.parameters)
        self._label = card.classes[0]
        arrays = unpack_arrays(payloads[ARRAYS_NAME])
        self._heads = {name: Head.unpacked(arrays, name) for name in FEATURE_SETS}
        self._prototypes = arrays["prototypes"].astype(np.float32).reshape(-1, EMBEDDING_LENGTH)
        self._layout = Layout.unpacked(arrays)
        self._second_look = SecondLook.unpacked(arrays) if self._parameters.has_second_look else None
        # A tile is eight contexts long or more, and must hold the whole of a part with a layout.
        part_px = max(self._layout.mean.shape) / self._layout.zoom if self._layout else 0
        self.context_px: int | None = max(REACH_PX, round(part_px / 4))

    def zoom(self, mm_per_px: float | None) -> float:
        return 0.5**self._parameters.halvings

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        fine, coarse = self._logits(image)
        limit = _logit_at(threshold)
        findings = [
            Finding(self._label, score_of(peak), box, mask)
            for peak, box, mask in outline_anomalies(fine, coarse, limit, image)
        ]
        return Inspection(tuple(findings), score_of(float(max(fine.max(), coarse.max()))))

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        return output.max(axis=(1, 2))

    def raw_output(self, image: Image) -> np.ndarray:
        planes = [*self._logits(image)]
        if self._second_look:  # plain flaws get no second look, and would leave its network untested
            planes.append(np.full_like(planes[0], self._second_look.evidence_at(image, (0, 0))))
        return np.arcsinh(planes)

    def _logits(self, small: Image) -> tuple[Floats, Floats]:
        """Of small flaws, and of changed areas."""
        if (layout := self._layout) is None:
            return self._surface_logits(small)
        thumbnail = layout.thumbnail(small)
        pose = layout.locate(thumbnail)
        picture, turn = upright(small, pose)
        fine, coarse = self._surface_logits(picture)
        if turn is not None:
            fine, coarse = (_in_cells(logits, 1 / CELL_PX, turn, small) for logits in (fine, coarse))
        if pose is None:  # it is not this part at all
            return fine, np.maximum(coarse, _ANOMALY_GAIN)
        shrink = np.divide(thumbnail.shape[::-1], small.shape[1::-1])
        to_layout = cv2.invertAffineTransform(pose.matrix) @ np.c_[np.diag([*shrink, 1])[:, :2], [*(shrink - 1) / 2, 1]]
        reach = np.ones((round(CELL_PX * layout.zoom) | 1,) * 2, np.uint8)  # so that no peak falls between two cells
        deviations = cv2.dilate(layout.deviations(layout.aligned(thumbnail, pose)), reach)
        misplaced = _in_cells(deviations, 1, to_layout, small)
        return fine, np.maximum(coarse, _ANOMALY_GAIN * (misplaced - 1))

    def _surface_logits(self, small: Image) -> tuple[Floats, Floats]:
        if self._parameters.grey:
            small = cv2.cvtColor(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        features = cell_features(small)
        fine, coarse = flaw_logits(self._heads, features)
        if self._second_look:
            fine, coarse = self._second_look.revised(small, fine, coarse)
        anomalous = anomaly_scores(features, self._prototypes) / self._parameters.strangeness_limit
        return fine, np.maximum(coarse, _ANOMALY_GAIN * (anomalous - 1))


def _in_cells(values: Floats, zoom: float, matrix: np.ndarray, picture: Image) -> Floats:
    """A map at the middle of each of the picture's cells. `matrix` leads to a picture that the map is a zoom of."""
    to_pixels = np.array([[CELL_PX, 0, (CELL_PX - 1) / 2], [0, CELL_PX, (CELL_PX - 1) / 2], [0, 0, 1]])
    to_map = zoom * matrix @ to_pixels
    to_map[:, 2] += (zoom - 1) / 2
    size = -(-picture.shape[1] // CELL_PX), -(-len(picture) // CELL_PX)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_map, size, flags=flags, borderValue=(float(values.min()),))


def score_of(logit: float) -> float:
    """Nears 0 and 1 only slowly, so that plain flaws can still be ranked."""
    return 1 / (1 + math.exp(-_LOGITS * math.asinh(logit)))


def _logit_at(score: float) -> float:
    return math.sinh(math.log(score / (1 - score)) / _LOGITS)
