"""Labelled pictures, brought to the network's scale and augmented."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.imaging.zoom import zoomed
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece, surface_of
from flawline.inspection.stills import find_piece, inspect_picture
from flawline.methods.detector.tracing import trace_outline
from flawline.models.card import ModelCard
from flawline.models.model import Model
from flawline.types import Floats, Image, Inspection, LabelledBox, Mask, Scale

_MOST_ZOOM, _MOST_STRETCH, _MOST_GAIN, _MOST_TINT, _MOST_GAMMA = 0.2, 0.08, 0.25, 0.05, 0.2  # as logarithms
_TRANSPOSED_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Example:
    """Whatever has no box is sound."""

    piece: str  # pictures of one physical piece are held out together
    read: Callable[[], Image]
    boxes: Sequence[LabelledBox]
    scale: Scale | None = None
    read_mask: Callable[[], Mask | None] = lambda: None
    is_known: bool = False  # the model has learnt from it before, so it is no fair test
    read_piece_mask: Callable[[], Mask] | None = None  # where a station found the piece

    def piece_image(self, card: ModelCard) -> tuple[int, PieceImage]:
        """The piece's first row in the picture, and its image."""
        if self.read_piece_mask is None:
            return find_piece(self.read(), self.scale, card)
        mask = self.read_piece_mask()
        return 0, PieceImage(self.read(), None if mask.all() else mask, self.scale)

    def inspected(self, model: Model) -> Inspection:
        if self.read_piece_mask is None:
            return inspect_picture(model, self.read(), self.scale)
        return inspect_piece(self.piece_image(model.card)[1], Inspecting(model, "any"))  # a span is no whole piece


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """An example's piece as the network gets it."""

    pixels: Image
    mask: Image  # 255 on the defects
    is_traced: bool  # the mask was guessed from the boxes
    boxes: Floats  # N x 4
    names: Sequence[str]

    @classmethod
    def of(cls, example: Example, model: Model) -> "TrainingImage":
        labelled, (top_px, piece) = example.read_mask(), example.piece_image(model.card)
        boxes = np.array([box for _, box in example.boxes], np.float32).reshape(-1, 4)
        mask = _traced(example.read(), boxes) if labelled is None else labelled * np.uint8(255)
        left_px, surface = surface_of(piece)
        mask = mask[top_px : top_px + len(surface), left_px : left_px + surface.shape[1]]
        boxes = np.clip(boxes - (left_px, top_px) * 2, 0, surface.shape[1::-1] * 2)
        on_piece = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        names = [name for (name, _), is_on in zip(example.boxes, on_piece, strict=True) if is_on]
        return cls(surface, mask, labelled is None, boxes[on_piece], names).resized(*model.zooms(example.scale))

    def resized(self, across: float, along: float) -> "TrainingImage":
        pixels = zoomed(self.pixels, across, along)
        boxes = self.boxes * np.tile(np.divide(pixels.shape[1::-1], self.pixels.shape[1::-1]), 2)
        return replace(self, pixels=pixels, mask=zoomed(self.mask, across, along), boxes=boxes.astype(np.float32))


def augmentations(image: TrainingImage, count: int, random: np.random.Generator) -> Iterator[TrainingImage]:
    """The image itself comes first."""
    yield image
    for _ in range(count - 1):
        zooms = random.uniform(-_MOST_ZOOM, _MOST_ZOOM) + random.uniform(-_MOST_STRETCH, _MOST_STRETCH, 2)
        resized = image.resized(*np.exp(zooms))
        pixels, mask, boxes = resized.pixels, resized.mask, resized.boxes
        for axis in np.flatnonzero(random.random(2) < 0.5).tolist():
            pixels, mask = cv2.flip(pixels, 1 - axis), cv2.flip(mask, 1 - axis)
            boxes[:, axis::2] = pixels.shape[1 - axis] - boxes[:, axis::2][:, ::-1]
        if random.random() < _TRANSPOSED_SHARE:
            pixels, mask, boxes = cv2.transpose(pixels), cv2.transpose(mask), boxes[:, [1, 0, 3, 2]]
        yield replace(image, pixels=_colour_jitter(pixels, random), mask=mask, boxes=boxes)


def _traced(pixels: Image, boxes: Floats) -> Image:
    mask = np.zeros(pixels.shape[:2], np.uint8)
    for left, top, right, bottom in boxes:
        inside = np.s_[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
        mask[inside] |= trace_outline(pixels[inside])
    return mask


def _colour_jitter(pixels: Image, random: np.random.Generator) -> Image:
    gains = np.exp(random.uniform(-_MOST_GAIN, _MOST_GAIN) + random.uniform(-_MOST_TINT, _MOST_TINT, 3))
    levels = 128 * (np.arange(256) / 128) ** np.exp(random.uniform(-_MOST_GAMMA, _MOST_GAMMA))
    return cv2.LUT(pixels, np.clip(levels[:, None, None] * gains, 0, 255).round().astype(np.uint8))
