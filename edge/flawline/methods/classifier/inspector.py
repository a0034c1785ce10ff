"""Gives a whole picture one label, by the joint vote of a small trained network and the pretrained backbone."""

from collections.abc import Mapping
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from flawline.models.backbone import Backbone
from flawline.models.card import ModelCard
from flawline.models.payloads import open_network, unpack_arrays
from flawline.models.registry import Inspector
from flawline.types import Finding, Image, Inspection

NETWORK_NAME, PROBE_NAME = "network.onnx", "probe.npz"
MARGIN_LEVEL = 128


class ClassifierParameters(BaseModel):
    side_px: int = Field(ge=16, le=512)  # of the square that the small network sees
    backbone_side_px: int = Field(ge=32, le=512)
    clear_classes: list[str] = []  # these pass; every other class is a defect


def squared(image: Image, side_px: int) -> Image:
    """Fitted into a square. A long picture is stretched halfway, to keep both its detail and a sign of its shape."""
    longest = max(image.shape[:2])
    height, width = (max(round(side_px * (length / longest) ** 0.5), 1) for length in image.shape[:2])
    smaller = height < image.shape[0] and width < image.shape[1]
    fitted = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if smaller else cv2.INTER_LINEAR)
    top, left = (side_px - height) // 2, (side_px - width) // 2
    margins = top, side_px - height - top, left, side_px - width - left
    return cv2.copyMakeBorder(fitted, *margins, cv2.BORDER_CONSTANT, value=(MARGIN_LEVEL,) * 3)


class ClassifierInspector(Inspector):
    card_defaults: ClassVar[Mapping[str, Any]] = {"fills_picture": True}
    context_px: int | None = None

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._classes = card.classes
        self._parameters = ClassifierParameters.model_validate(card.parameters)
        self._clear = np.array([name in self._parameters.clear_classes for name in card.classes])
        self._network, self._backbone = open_network(payloads[NETWORK_NAME]), Backbone()
        self._probe = unpack_arrays(payloads[PROBE_NAME])
        if len(self._probe["bias"]) != len(card.classes):
            raise ValueError("the network was trained for another number of classes")

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        """The score is the probability of any defect, which is 1 for a model that knows no clear class."""
        logits = self.raw_output(image)
        probabilities = np.exp(logits - logits.max())
        probabilities /= probabilities.sum()
        score = max(1 - float(probabilities[self._clear].sum()), 0.0)
        rejected = score >= threshold
        best = int(np.where(self._clear != rejected, probabilities, -1).argmax())
        if not rejected:
            return Inspection((), score, self._classes[best])
        height, width = image.shape[:2]
        certainty = score if self._clear.any() else float(probabilities[best])
        finding = Finding(self._classes[best], certainty, (0, 0, width, height), np.ones((height, width), bool))
        return Inspection((finding,), score, finding.label)

    def raw_output(self, image: Image) -> NDArray[np.float32]:
        learnt = self._network.run(None, {"pictures": squared(image, self._parameters.side_px)[None]})[0][0]
        features = self._backbone.pooled(squared(image, self._parameters.backbone_side_px))
        return (learnt + self._probe["weights"] @ features + self._probe["bias"]) / 2
