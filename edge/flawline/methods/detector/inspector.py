"""A compact convolutional network that finds, outlines and names defects."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import BaseModel, Field

from flawline.imaging.zoom import zoomed
from flawline.methods.detector.adapter import ADAPTER_NAME, FEATURES_NAME, Adapter, FeatureNetwork
from flawline.methods.detector.cells import CELL_PX, CLASSES, FIT, PRESENCE, Cells
from flawline.methods.detector.decoding import Decoder
from flawline.methods.detector.format1 import cells as format1
from flawline.models.card import ModelCard
from flawline.models.payloads import open_network
from flawline.models.registry import Inspector
from flawline.models.soundness.record import EVEN_SURFACE
from flawline.types import Finding, Image, Inspection

NETWORK_NAME = "network.onnx"


class DetectorParameters(BaseModel):
    """What the station needs; the trainer keeps its own notes beside it."""

    zoom: float = Field(1.0, ge=0.02, le=8)  # pictures are enlarged by this before the network sees them
    areas: list[str] = []  # the classes that are found as connected cells; the others are found as boxes
    thin: list[str] = []  # the areas whose cells have learnt their extent, by which neighbours are told apart
    edge_logit: float = Field(0.0, ge=-4, le=4)  # where a boxed defect's outline is drawn; more is tighter
    outlined: list[str] | None = None  # the boxed classes that do not fill their boxes; None in a format-1 detector

    def renamed(self, classes: list[str]) -> "DetectorParameters":
        """Follows a user who renamed classes in the card. Where all are outlined, that list has their old names."""
        if self.outlined is None or len(self.outlined) != len(classes):
            return self
        names = {old: new for old, new in zip(self.outlined, classes, strict=True) if old not in classes}
        areas, thin = ([names.get(name, name) for name in old] for old in (self.areas, self.thin))
        return self.model_copy(update={"areas": areas, "thin": thin, "outlined": classes})

    def decoder(self, classes: list[str]) -> Decoder:
        return Decoder(classes, self.areas, self.outlined or (), self.edge_logit, self.thin)


def network_input(image: Image, bands: int, multiple_px: int = CELL_PX, border: int = cv2.BORDER_REFLECT) -> Image:
    """A batch of one, grown at the right and the bottom to whole cells."""
    image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if bands == 1 else image
    below, beside = -image.shape[0] % multiple_px, -image.shape[1] % multiple_px
    image = cv2.copyMakeBorder(image, 0, below, 0, beside, border) if below or beside else image
    return image.reshape(1, *image.shape[:2], bands)


class DetectorInspector(Inspector):
    """Runs any network that takes 1 x H x W x bands bytes and gives the cells of `cells.py`, or of `format1`."""

    context_px: int | None = 96

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        parameters = DetectorParameters.model_validate(card.parameters).renamed(card.classes)
        self._zoom, self._network = parameters.zoom, open_network(payloads[NETWORK_NAME])
        [given] = self._network.get_inputs()
        self._name, self._rank = given.name, len(given.shape)
        self._bands = given.shape[3] if self._rank == 4 else 1
        self._decode: Callable[[Cells, float, tuple[int, int]], tuple[list[Finding], float]]
        if parameters.outlined is None:
            self._decode = lambda cells, threshold, size_px: format1.decode(cells, card.classes, threshold, size_px)
            self._padding, self._peaks, first_class = (16, cv2.BORDER_REPLICATE), [format1.HEAT], format1.CLASSES.start
        else:
            self._decode = parameters.decoder(card.classes)
            self._padding, self._peaks, first_class = (CELL_PX, cv2.BORDER_REFLECT), [FIT, PRESENCE], CLASSES.start
        channels = first_class + len(card.classes)
        self._adapter = Adapter.unpack(payloads[ADAPTER_NAME]) if ADAPTER_NAME in payloads else None
        self._features = FeatureNetwork(payloads[FEATURES_NAME]) if self._adapter else None
        if (len(self._adapter.bias) if self._adapter else self._network.get_outputs()[0].shape[-1]) != channels:
            raise ValueError("the network was trained for another number of classes")
        # Compiled now, or the first defect of each kind on the belt would wait for it.
        for kind in range(len(card.classes)):
            cells = np.ones((2, 2, channels), np.float32)
            cells[..., first_class + kind] = 9
            self._decode(cells, 0, (16, 16))

    def zoom(self, mm_per_px: float | None) -> float:
        return self._zoom

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        findings, score = self._decode(self._cells(image), threshold, (image.shape[1], image.shape[0]))
        return Inspection(tuple(findings), score)

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        return output[..., self._peaks].max(axis=(0, 1))

    def raw_output(self, image: Image) -> Cells:
        return self._cells(zoomed(image, self._zoom))

    def _cells(self, image: Image) -> Cells:
        batch = network_input(image, self._bands, *self._padding)
        if self._adapter and self._features:
            return self._adapter(*self._features(batch))
        return self._network.run(None, {self._name: batch if self._rank == 4 else batch[..., 0]})[0][0]


class StripInspector(DetectorInspector):
    """For cards of format 1 whose method is `strip`. Their networks take 1 x H x W grey bytes."""

    card_defaults: ClassVar[Mapping[str, Any]] = {"fills_picture": True}
    assumed_surface = EVEN_SURFACE
