"""Dirt on a sheet: candidates, a bank of learned filters, and a small network behind them."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flawline.methods.filters.bank import (
    PATCH_MM_PER_PX,
    FilterBank,
    cut_patches,
    network_inputs,
    network_probabilities,
)
from flawline.methods.filters.speck_measures import Speck
from flawline.methods.filters.specks import Survey, survey_sheet
from flawline.models.card import ModelCard
from flawline.models.payloads import unpack_arrays
from flawline.models.registry import Inspector
from flawline.models.soundness.record import EVEN_SURFACE
from flawline.types import Finding, Floats, Image, Inspection

PAYLOAD_NAME = "filters.npz"
LAYER_NAMES = ("hidden_weights", "hidden_biases", "output_weights", "output_biases")
COARSEST_MM_PER_PX = 0.25  # a speck of the smallest type then covers about one pixel

_FINEST_MM_PER_PX = 0.04
_TIE_LOG_ODDS = 4.0
_PLAIN_DEPTH_PER_MM = 0.65  # at the edge of a large mark; a shadow's is gentler
_PLAIN_DEPTH = 0.2

Typing = Literal["area", "filters"]


class FilterParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    typing: Typing
    least_area_mm2: float = Field(gt=0)
    largest_mm2: float = Field(gt=0)  # of the specks it learned from; larger marks are judged by their edge
    types_from_mm2: dict[str, float]
    subtypes_from_mm2: dict[str, dict[str, float]] = {}  # by type
    assumed_mm_per_px: float | None = Field(None, gt=0)  # trained with no scale, it knows sizes in pixels only


class FilterInspector(Inspector):
    assumed_surface = EVEN_SURFACE
    card_defaults: ClassVar[Mapping[str, Any]] = {"fills_picture": True, "counts_dirt": True}
    context_px: int | None = 64

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._classes = card.classes
        self._parameters = parameters = FilterParameters.model_validate(card.parameters)
        if set(parameters.types_from_mm2) != set(card.classes):
            raise ValueError("types_from_mm2 must name each class")
        self._types = _Sizes(parameters.types_from_mm2)
        self._subtypes = {name: _Sizes(limits) for name, limits in parameters.subtypes_from_mm2.items()}
        arrays = unpack_arrays(payloads[PAYLOAD_NAME])
        self._bank = FilterBank([arrays[f"filter{index}"] for index in range(len(card.classes))], arrays["biases"])
        self._layers = [np.ascontiguousarray(arrays[name]) for name in LAYER_NAMES]

    def zoom(self, mm_per_px: float | None) -> float:
        return working_zoom(self._parameters.assumed_mm_per_px or mm_per_px or 1)

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        if assumed := self._parameters.assumed_mm_per_px:
            mm_per_px = assumed / working_zoom(assumed)
        assert mm_per_px, "the card asks for the scale"
        result = self._inspect_grey(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), threshold, mm_per_px)
        if mm_per_px > COARSEST_MM_PER_PX:
            reason = f"{mm_per_px:g} mm per pixel is too coarse to show small specks; use {COARSEST_MM_PER_PX} or finer"
            return replace(result, unseen=reason)
        return result

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        clean = output[:-1].reshape(-1, 2 * len(self._classes) + 1)[:, -1]
        return -np.log(clean.min() + 0.01)

    def raw_output(self, image: Image) -> np.ndarray:
        """The responses and probabilities at fixed places, whatever the threshold; then the dirt's area."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        height, width = grey.shape
        probe = Speck((0, 0, 1, 1), np.ones((1, 1), bool), 0.0, height * 7 / 16, 60.0, 0.5, 0.7, 7, 1, 2, 0, False)
        specks = [probe._replace(x=width * eighth / 8) for eighth in range(8)]
        responses, probabilities = self._judge(grey, specks, 0.12, PATCH_MM_PER_PX)
        # At this scale the test's spot is a blot, so loading compiles every kernel and no piece waits for one.
        dirt_px = sum(speck.area_px for speck in survey_sheet(grey, 0.2, 0.04).specks)
        return np.append(np.hstack([np.tanh(responses / 8), probabilities]), dirt_px / grey.size)

    def _inspect_grey(self, grey: Image, threshold: float, mm_per_px: float) -> Inspection:
        survey = survey_sheet(grey, mm_per_px, self._parameters.least_area_mm2)
        if not survey.specks:
            return Inspection((), 0.0, unseen=survey.unseen)
        responses, probabilities = self._judge(grey, survey.specks, survey.least_depth, mm_per_px)
        types = settle_types(responses, probabilities).tolist() if self._parameters.typing == "filters" else None
        findings, highest = [], 0.0
        for index, (speck, score) in enumerate(zip(survey.specks, (1 - probabilities[:, -1]).tolist(), strict=True)):
            area_mm2 = speck.area_px * mm_per_px**2
            if area_mm2 > self._parameters.largest_mm2:
                score = _large_mark_score(survey, speck, mm_per_px)
            highest = max(highest, score)
            if score >= threshold:
                is_learned = types and area_mm2 <= self._parameters.largest_mm2
                label = self._classes[types[index]] if types and is_learned else self._types.name(area_mm2)
                subtype = self._subtypes[label].name(area_mm2) if label in self._subtypes else None
                findings.append(Finding(label, score, speck.box_px, speck.mask, speck.area_px, subtype))
        return Inspection(tuple(findings), highest, unseen=survey.unseen)

    def _judge(self, grey: Image, specks: list[Speck], least_depth: float, mm_per_px: float) -> tuple[Floats, Floats]:
        """The filters' responses, and the network's probabilities of each type and, last, of no dirt."""
        responses = self._bank.responses(cut_patches(grey, specks, mm_per_px))
        return responses, network_probabilities(network_inputs(responses, specks, least_depth, mm_per_px), self._layers)


def working_zoom(mm_per_px: float) -> float:
    """A picture that is finer than is of use shrinks by a whole factor."""
    return 1 / math.ceil(_FINEST_MM_PER_PX / mm_per_px)


def settle_types(responses: Floats, probabilities: Floats) -> np.ndarray:
    """The type whose filter responds most; among those that respond nearly alike, the network's choice."""
    is_tied = responses >= responses.max(axis=1, keepdims=True) - _TIE_LOG_ODDS
    return np.where(is_tied, probabilities[:, :-1], -1).argmax(axis=1)


def _large_mark_score(survey: Survey, speck: Speck, mm_per_px: float) -> float:
    """A half where the mark is just dark and sharp enough to be dirt."""
    depth_per_mm = speck.depth / (math.sqrt(2 * math.pi) * max(speck.blur_px, 0.3) * mm_per_px)
    plainness = min(depth_per_mm * max(mm_per_px / 0.1, 1) / _PLAIN_DEPTH_PER_MM, speck.depth / _PLAIN_DEPTH)
    odds = max(plainness, 2.0 if survey.is_blot(speck) else 0.0) ** 6
    return odds / (1 + odds)


class _Sizes:
    def __init__(self, from_mm2: Mapping[str, float]) -> None:
        self._names = sorted(from_mm2, key=from_mm2.__getitem__)
        self._limits_mm2 = sorted(from_mm2.values())[1:]

    def name(self, area_mm2: float) -> str:
        return self._names[bisect.bisect(self._limits_mm2, area_mm2)]
