"""Suspect regions from wavelet hidden Markov trees (Xu et al. 2013), in integers from pixels to labels.

Boosted trees then take a second look at each region, in the place of the paper's later classifier.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from flawline.methods.wavelet import fusion, roughness
from flawline.methods.wavelet.fusion import CONTEXTS, Labels
from flawline.methods.wavelet.haar import BANDS, ROOT_PX, SCALES, padded_to_roots
from flawline.methods.wavelet.markov_tree import (
    LEAF_MAGNITUDES,
    LOG_SUMS,
    MAGNITUDES,
    UNITS_PER_NAT,
    Ratios,
    TreeTables,
    branch_ratios,
    leaf_ratios,
    log_ratios,
)
from flawline.methods.wavelet.region_features import FEATURE_COUNT
from flawline.methods.wavelet.suspects import Suspects
from flawline.models.boosted_tables import BoostedTables
from flawline.models.card import ModelCard
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.models.registry import Inspector
from flawline.models.soundness.record import EVEN_SURFACE
from flawline.types import Box, Finding, Image, Inspection

TABLES_NAME = "tables.npz"
SECOND_LOOK_NAME = "regions.npz"


class WaveletParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    neighbours: Literal[4, 8]


@dataclass(frozen=True, eq=False)
class Segmenter:
    """The trained tables, from a grey picture to labels at every scale."""

    roughness_limits: NDArray[np.uint16]  # between the kinds of surface, rising
    trees: TreeTables
    needed: Ratios  # scale x context

    @classmethod
    def unpack(cls, payload: bytes) -> "Segmenter":
        arrays = unpack_arrays(payload)
        surfaces = len(arrays["roughness_limits"]) + 1
        # Compiled loops do not check their indices.
        for name, shape in {
            "leaves": (surfaces, BANDS, LEAF_MAGNITUDES, 2),
            "emissions": (SCALES - 1, surfaces, BANDS, MAGNITUDES),
            "links": (SCALES - 1, surfaces, BANDS, 5),
            "log_sum": (LOG_SUMS,),
            "needed": (SCALES, CONTEXTS),
        }.items():
            if arrays[name].shape != shape:
                raise ValueError(f"the table {name} has the shape {arrays[name].shape}, not {shape}")
        return cls(
            arrays["roughness_limits"], TreeTables(*map(arrays.__getitem__, TreeTables._fields)), arrays["needed"]
        )

    def pack(self) -> bytes:
        return pack_arrays({"roughness_limits": self.roughness_limits, "needed": self.needed, **self.trees._asdict()})

    def ratios(self, grey: Image) -> tuple[Ratios, ...]:
        """From fine to coarse, of the picture mirrored out to whole root blocks."""
        padded = padded_to_roots(grey)
        return log_ratios(padded, roughness.surfaces(padded, self.roughness_limits), self.trees)


class WaveletInspector(Inspector):
    assumed_surface = EVEN_SURFACE
    card_defaults: ClassVar[Mapping[str, Any]] = {"fills_picture": True}
    context_px: int | None = roughness.REACH_PX + fusion.REACH_PX

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self.parameters = WaveletParameters.model_validate(card.parameters)
        self.segmenter = Segmenter.unpack(payloads[TABLES_NAME])
        arrays = unpack_arrays(payloads[SECOND_LOOK_NAME]) if SECOND_LOOK_NAME in payloads else {}
        self._second_look = BoostedTables.unpack(arrays, FEATURE_COUNT)
        self._label = card.classes[0]

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        suspects = self.suspects(image)
        odds = suspects.odds()
        if self._second_look and len(odds):
            odds += self._second_look.odds(suspects.features())
        scores = (1 + np.tanh(odds / 2)) / 2
        findings = tuple(
            Finding(self._label, float(scores[index]), *suspects.outline(index))
            for index in np.flatnonzero(scores >= threshold).tolist()
        )
        return Inspection(findings, float(scores.max(initial=0)))

    def suspects(self, image: Image) -> Suspects:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        padded, segmenter, neighbours = padded_to_roots(grey), self.segmenter, self.parameters.neighbours
        surfaces = roughness.surfaces(padded, segmenter.roughness_limits)
        ratios = branch_ratios(padded, surfaces, segmenter.trees)
        fused = fusion.fuse(ratios, segmenter.needed[1:], neighbours)

        def finest(roots: Box) -> Labels:
            def cut(plane: np.ndarray, per_root: int) -> np.ndarray:
                left, top, right, bottom = (per_root * side for side in roots)
                return np.ascontiguousarray(plane[top:bottom, left:right])

            leaves = leaf_ratios(cut(padded, ROOT_PX), cut(surfaces, 1), segmenter.trees.leaves)
            return fusion.decide(leaves, fusion.contexts(leaves, cut(fused[0], 4), neighbours), segmenter.needed[0])

        return Suspects(padded, grey.shape, ratios[1:], fused[1], finest)

    def segment(self, grey: Image) -> tuple[tuple[Ratios, ...], list[Labels]]:
        """The log-likelihood ratios and the fused labels, each from fine to coarse."""
        ratios = self.segmenter.ratios(grey)
        return ratios, fusion.fuse(ratios, self.segmenter.needed, self.parameters.neighbours)

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        """The logarithm of the number of suspect blocks."""
        return np.log1p(output[len(output) // 2 :].sum())

    def raw_output(self, image: Image) -> np.ndarray:
        ratios, fused = self.segment(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        # Bounded, or one strong block would widen the self-test's tolerance for all.
        bounded = (np.tanh(scale / (8 * UNITS_PER_NAT)) for scale in ratios[1:])
        return np.concatenate([scale.ravel() for scale in (*bounded, *fused[1:])])
