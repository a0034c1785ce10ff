"""A compact convolutional network that finds, outlines and names defects."""

from collections.abc import Mapping

import cv2
import numpy as np
from pydantic import BaseModel, Field

from flawline.imaging.zoom import zoomed
from flawline.methods.detector.cells import CELL_PX, CLASSES, HEAT, Cells, decode
from flawline.models.card import ModelCard
from flawline.models.payloads import open_network
from flawline.models.registry import Inspector
from flawline.types import Image, Inspection

NETWORK_NAME = "network.onnx"
_CONTEXT_PX = 64
_COARSEST_STRIDE_PX = 2 * CELL_PX


class DetectorParameters(BaseModel):
    """What the station needs; the trainer keeps its own notes beside it."""

    zoom: float = Field(1.0, ge=0.02, le=8)  # pictures are enlarged by this before the network sees them


def padded(image: Image) -> Image:
    """Grown at the right and the bottom to a size that the network takes."""
    below, beside = (-length % _COARSEST_STRIDE_PX for length in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else image


class DetectorInspector(Inspector):
    """Runs any network that takes 1 x H x W x 3 bytes and gives the cells of `flawline.methods.detector.cells`."""

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._classes = card.classes
        self._zoom = DetectorParameters.model_validate(card.parameters).zoom
        self._network = open_network(payloads[NETWORK_NAME])
        self._input = self._network.get_inputs()[0].name
        self.context_px: int | None = _CONTEXT_PX
        if self._network.get_outputs()[0].shape[-1] != CLASSES.start + len(card.classes):
            raise ValueError("the network was trained for another number of classes")
        # Compiled now, or the first defect on the belt would wait for it.
        decode(np.ones((2, 2, CLASSES.start + len(card.classes)), np.float32), card.classes, 0, (16, 16))

    def zoom(self, mm_per_px: float | None) -> float:
        return self._zoom

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        findings, score = decode(self._cells(image), self._classes, threshold, (image.shape[1], image.shape[0]))
        return Inspection(tuple(findings), score)

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        return output[..., HEAT].max()

    def raw_output(self, image: Image) -> Cells:
        return self._cells(zoomed(image, self._zoom))

    def _cells(self, image: Image) -> Cells:
        return self._network.run(None, {self._input: padded(image)[None]})[0][0]
