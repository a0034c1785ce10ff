"""Labelled pictures, held in memory in the form that patches are cut from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.masks import paint_mask
from flawline.imaging.zoom import zoomed
from flawline.sim.materials.drawing import Drawing
from flawline.types import Image, Mask
from flawline_tools.datasets import Label, Sample
from flawline_tools.train.detector.tracing import trace_outline

Defects = NDArray[np.float32]
"""One row each: the centre (x, y), a half axis (x, y), the other half axis (x, y), and the class's number."""

_BELT_LEVEL = 45
_MARK_SPACING_PX, _PIXELS_PER_MARK = 33, 200_000


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: Image  # B, G, R and a fourth channel that is 255 on defects
    defects: Defects
    belt: Image | None = None  # 255 where a dark belt shows beside the piece

    @cached_property
    def marks(self) -> NDArray[np.float32]:
        """The darkest small spots that nobody labelled, as x, y: the likeliest false alarms."""
        grey = cv2.extractChannel(self.pixels, 1).astype(np.float32)
        spot, ground = cv2.blur(grey, (5, 5)), cv2.blur(grey, (21, 21))
        darkness = (ground - spot) / (ground + 20)
        taken = np.zeros(grey.shape, np.uint8) if self.belt is None else self.belt.copy()
        for defect in self.defects:
            middle, half = defect[:2], np.abs(defect[2:4]) + np.abs(defect[4:6])
            cv2.rectangle(taken, *np.array([middle - half, middle + half], int).tolist(), 255, cv2.FILLED)
        around = np.ones((_MARK_SPACING_PX,) * 2, np.uint8)
        ys, xs = np.nonzero((darkness == cv2.dilate(darkness, around)) & (cv2.dilate(taken, around) == 0))
        darkest = np.argsort(-darkness[ys, xs], kind="stable")[: 1 + grey.size // _PIXELS_PER_MARK]
        return np.column_stack([xs, ys])[darkest].astype(np.float32)


def scene_of_sample(sample: Sample, classes: Sequence[str], zoom: float, trace_boxes: bool) -> Scene:
    return _scene(sample.read(), sample.labels, sample.true_mask(), classes, zoom, trace_boxes)


def scene_of_drawing(drawing: Drawing, classes: Sequence[str], zoom: float, mm_per_px: float | None) -> Scene:
    zoom *= drawing.mm_per_px / (mm_per_px or drawing.mm_per_px)
    labels = [Label(defect.label, defect.box_px) for defect in drawing.defects]
    return _scene(drawing.pixels, labels, paint_mask(drawing.defects, *drawing.pixels.shape[:2]), classes, zoom, False)


def scene_of_crop(sample: Sample, classes: Sequence[str], zoom: float, trace_boxes: bool) -> Scene:
    """From a class folder's picture, which is one defect's box."""
    image = sample.read()
    label = Label(str(sample.image_class), (0, 0, image.shape[1], image.shape[0]))
    return _scene(image, [label], None, classes, zoom, trace_boxes)


def _scene(
    image: Image, labels: Sequence[Label], mask: Mask | None, classes: Sequence[str], zoom: float, trace_boxes: bool
) -> Scene:
    image = zoomed(image, zoom)
    outlines = np.zeros(image.shape[:2], np.uint8) if mask is None else zoomed(mask * np.uint8(255), zoom)
    defects = np.zeros((len(labels), 7), np.float32)
    for defect, label in zip(defects, labels, strict=True):
        left, top, right, bottom = np.array(label.box_px) * zoom
        inside = np.s_[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
        defect[:6] = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, 0, 0, (bottom - top) / 2
        defect[6] = classes.index(label.name)
        if mask is not None:
            _fit_slant(defect, outlines[inside], (int(left), int(top)))
        elif image[inside].size:
            outlines[inside] |= trace_outline(image[inside]) if trace_boxes else 255
    return Scene(np.dstack([image, outlines]), defects, _dark_belt(image))


def _fit_slant(defect: np.ndarray, outline: Image, corner: tuple[int, int]) -> None:
    """A slanting scratch fills little of its upright box, so its axes are turned to lie along it."""
    points = cv2.findNonZero(outline) if outline.size else None
    if points is None:
        return
    (x, y), (width, height), degrees = cv2.minAreaRect(points)
    if (width + 1) * (height + 1) < 0.5 * outline.size and max(width, height) > 0.8 * max(outline.shape):
        cos, sin = np.cos(np.radians(degrees)) / 2, np.sin(np.radians(degrees)) / 2
        defect[:2] = corner[0] + x + 0.5, corner[1] + y + 0.5
        defect[2:6] = (width + 1) * cos, (width + 1) * sin, -(height + 1) * sin, (height + 1) * cos


def _dark_belt(image: Image) -> Image | None:
    """Dark pixels in and beside the outermost columns that are dark from end to end."""
    dark = cv2.inRange(image, (0, 0, 0), (_BELT_LEVEL,) * 3)
    columns = dark.mean(axis=0) > 0.8 * 255
    outer = np.logical_and.accumulate(columns) | np.logical_and.accumulate(columns[::-1])[::-1]
    if not outer.any() or outer.all():
        return None
    near = cv2.dilate(outer[None] * np.uint8(255), np.ones((1, 21), np.uint8))
    return (dark & near) | (outer * np.uint8(255))
