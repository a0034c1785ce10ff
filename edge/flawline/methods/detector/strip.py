"""A compact network for metal strip: grey pixels in; boxes that may overlap, outlines and names out."""

from collections.abc import Mapping
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import BaseModel

from flawline.methods.detector.box_votes import CLASSES, FIT, PRESENCE, decode
from flawline.methods.detector.cells import CELL_PX, Cells
from flawline.methods.detector.inspector import NETWORK_NAME
from flawline.models.card import ModelCard
from flawline.models.payloads import open_network
from flawline.models.registry import Inspector
from flawline.models.soundness.record import EVEN_SURFACE
from flawline.types import Image, Inspection


class StripParameters(BaseModel):
    """What the station needs; the trainer keeps its own notes beside it."""

    outlined: list[str]  # the classes that were taught with masks; the others fill their boxes


def network_input(image: Image) -> Image:
    """One grey picture in a batch, mirrored out to whole cells."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    below, beside = (-length % CELL_PX for length in grey.shape)
    return (cv2.copyMakeBorder(grey, 0, below, 0, beside, cv2.BORDER_REFLECT) if below or beside else grey)[None]


class StripInspector(Inspector):
    assumed_surface = EVEN_SURFACE
    card_defaults: ClassVar[Mapping[str, Any]] = {"fills_picture": True}
    context_px: int | None = 96

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        outlined = StripParameters.model_validate(card.parameters).outlined
        self._classes, self._outlined = card.classes, [name in outlined for name in card.classes]
        self._network = open_network(payloads[NETWORK_NAME])
        self._input = self._network.get_inputs()[0].name
        if self._network.get_outputs()[0].shape[-1] != CLASSES.start + len(card.classes):
            raise ValueError("the network was trained for another number of classes")

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        size_px = image.shape[1], image.shape[0]
        findings, score = decode(self.raw_output(image), self._classes, self._outlined, threshold, size_px)
        return Inspection(tuple(findings), score)

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        return output[..., [FIT, PRESENCE]].max(axis=(0, 1))

    def raw_output(self, image: Image) -> Cells:
        return self._network.run(None, {self._input: network_input(image)})[0][0]
