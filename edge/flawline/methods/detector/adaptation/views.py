"""Labelled pictures as the network sees them, and varied copies, which stand in for the pieces not yet seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.imaging.zoom import zoomed
from flawline.inspection.pipeline import surface_of
from flawline.inspection.stills import find_piece
from flawline.methods.detector.tracing import trace_outline
from flawline.models.model import Model
from flawline.types import Floats, Image, Mask, Scale

LabelledBox = tuple[str, tuple[float, float, float, float]]

_MOST_STRETCH, _MOST_GAIN, _MOST_TINT, _MOST_GAMMA = 0.2, 0.25, 0.05, 0.2  # as logarithms
_TURNED_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Example:
    """Whatever has no box is sound."""

    piece: str  # pictures of one physical piece are held out together
    read: Callable[[], Image]
    boxes: Sequence[LabelledBox]
    scale: Scale | None = None
    outlines: Callable[[], Mask | None] = lambda: None
    is_known: bool = False  # the model has learnt from it before, so it is no fair test


@dataclass(frozen=True, eq=False)
class View:
    pixels: Image
    outlines: Image  # 255 on the defects
    boxes: Floats  # N x 4
    names: Sequence[str]


def view_of(example: Example, model: Model) -> View:
    pixels, known = example.read(), example.outlines()
    outlines = np.zeros(pixels.shape[:2], np.uint8) if known is None else known * np.uint8(255)
    boxes = np.array([box for _, box in example.boxes], np.float32).reshape(-1, 4)
    for left, top, right, bottom in boxes if known is None else ():
        inside = np.s_[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
        outlines[inside] |= trace_outline(pixels[inside])
    top_px, piece = find_piece(pixels, example.scale, model.card)
    left_px, surface = surface_of(piece)
    outlines = outlines[top_px : top_px + len(surface), left_px : left_px + surface.shape[1]]
    boxes = np.clip(boxes - (left_px, top_px) * 2, 0, surface.shape[1::-1] * 2)
    on_piece = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    names = [name for (name, _), is_on in zip(example.boxes, on_piece, strict=True) if is_on]
    return _resized(View(surface, outlines, boxes[on_piece], names), *model.zooms(example.scale))


def varied(view: View, count: int, random: np.random.Generator) -> Iterator[View]:
    """The view itself comes first."""
    yield view
    for _ in range(count - 1):
        stretch = random.uniform(-_MOST_STRETCH, _MOST_STRETCH) + random.uniform(-0.08, 0.08, 2)
        other = _resized(view, *np.exp(stretch))
        pixels, outlines, boxes = other.pixels, other.outlines, other.boxes.copy()
        for axis in np.flatnonzero(random.random(2) < 0.5).tolist():
            pixels, outlines = cv2.flip(pixels, 1 - axis), cv2.flip(outlines, 1 - axis)
            boxes[:, axis::2] = pixels.shape[1 - axis] - boxes[:, axis::2][:, ::-1]
        if random.random() < _TURNED_SHARE:
            pixels, outlines, boxes = cv2.transpose(pixels), cv2.transpose(outlines), boxes[:, [1, 0, 3, 2]]
        yield View(_relit(pixels, random), outlines, boxes, view.names)


def _resized(view: View, across: float, along: float) -> View:
    pixels = zoomed(view.pixels, across, along)
    growth = np.tile(np.divide(pixels.shape[1::-1], view.pixels.shape[1::-1]), 2)
    return View(pixels, zoomed(view.outlines, across, along), (view.boxes * growth).astype(np.float32), view.names)


def _relit(pixels: Image, random: np.random.Generator) -> Image:
    gains = np.exp(random.uniform(-_MOST_GAIN, _MOST_GAIN) + random.uniform(-_MOST_TINT, _MOST_TINT, 3))
    levels = 128 * (np.arange(256) / 128) ** np.exp(random.uniform(-_MOST_GAMMA, _MOST_GAMMA))
    return cv2.LUT(pixels, np.clip(levels[:, None, None] * gains, 0, 255).round().astype(np.uint8))
