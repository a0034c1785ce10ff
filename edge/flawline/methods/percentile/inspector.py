"""The lookup-table percentile classifier for lumber (Khoury et al., 2005), with a second look at each region."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flawline.imaging.boxes import non_maximum_suppression
from flawline.methods.percentile.region_outline import outline_region
from flawline.methods.percentile.regions import MAP, boxes_px
from flawline.methods.percentile.stages import (
    CLASSES,
    MARGINS,
    ODDS,
    BlockClassifier,
    Candidates,
    RegionClassifier,
    Wood,
    find_candidates,
)
from flawline.methods.percentile.wood_shade import REACH_PX
from flawline.models.card import ModelCard
from flawline.models.payloads import unpack_arrays
from flawline.models.registry import Inspector
from flawline.models.soundness.record import EVEN_SURFACE
from flawline.types import Finding, Image, Inspection

TABLES_NAME = "tables.npz"
_COVERED_SHARE = 1 / 3


class PercentileParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    block_px: Literal[32, 64]
    suspect_odds: float  # a block with these log-odds of a defect, or more, starts regions
    min_area_px: int = Field(ge=1)
    variant: str = ""  # for people: which discriminant the tables hold


class PercentileInspector(Inspector):
    assumed_surface = EVEN_SURFACE
    context_px: int | None = REACH_PX

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._classes = card.classes
        self._parameters = PercentileParameters.model_validate(card.parameters)
        arrays = unpack_arrays(payloads[TABLES_NAME])
        self._blocks, self._regions = BlockClassifier(arrays), RegionClassifier(arrays)
        if arrays["region_tables"][0, 0, CLASSES].size != len(card.classes):
            raise ValueError("its tables are for another number of classes")

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        wood = Wood.seen_in(image)
        if not wood.surface.any():
            return Inspection((), 0.0, unseen="no wood is in the picture; check the lamp and the camera's aim")
        candidates = self._candidates(wood, self._parameters.suspect_odds)
        outputs = self._regions.outputs(candidates.features)
        margins, odds = outputs[:, MARGINS].copy(), outputs[:, ODDS].copy()  # strided, they would compile twice
        boxes = boxes_px(candidates.regions, margins, image.shape[1], image.shape[0])
        findings: list[Finding] = []
        score = 0.0
        for index in non_maximum_suppression(boxes, odds, _COVERED_SHARE, 1.0, math.inf).tolist():
            score = (1 + math.tanh(odds[index] / 2)) / 2
            if score < threshold:
                break
            region = candidates.regions[index]
            background = wood.background.surround if region[MAP] else wood.background.grain
            mask = outline_region(image, boxes[index], region, candidates.members, wood.surface, background[1])
            if np.count_nonzero(mask) >= self._parameters.min_area_px:
                label = self._classes[outputs[index, CLASSES].argmax()]
                findings.append(Finding(label, score, tuple(boxes[index].tolist()), mask))
            score = 0.0
        return Inspection(tuple(findings), findings[0].score if findings else score)

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        blocks, regions = np.split(output, [-CLASSES.start - len(self._classes)])
        return np.array([blocks.max(), regions[ODDS]])

    def raw_output(self, image: Image) -> np.ndarray:
        """Every block's odds, then the outputs of the region tables at their most suspect."""
        wood, block_px = Wood.seen_in(image), self._parameters.block_px
        blocks = np.argwhere(np.ones([-(-side // block_px) for side in image.shape[:2]], bool)).copy()
        odds = self._blocks.odds(wood.block_codes(blocks, block_px))
        outputs = self._regions.outputs(self._candidates(wood, -np.inf).features)
        self.inspect(image, 0.0, None)  # compiles the last kernels on load, and not when the first defect comes
        return np.concatenate([np.clip(odds, -20, 20), outputs.max(axis=0, initial=-20)])

    def _candidates(self, wood: Wood, suspect_odds: float) -> Candidates:
        return find_candidates(wood, self._blocks, self._parameters.block_px, suspect_odds, self._regions.maps)
