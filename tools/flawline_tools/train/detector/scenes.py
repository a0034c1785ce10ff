"""Labelled pictures, held in memory at the network's scale, in the form that patches are cut from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.masks import paint_mask
from flawline.imaging.zoom import zoomed
from flawline.methods.detector.tracing import trace_outline
from flawline.sim.materials.drawing import Drawing
from flawline.types import Box, Image, Mask
from flawline_tools.datasets import Label, Sample

Boxes = NDArray[np.float32]
"""N x 5: left, top, right, bottom and the class's number."""

Zoom = tuple[float, float]
"""Across and along."""

# The values of a label map. Those between SOUND and BELT are an area class's number plus one.
SOUND, BELT, BOXED, UNLABELLED = 0, 253, 254, 255
MOST_CLASSES = BELT - 1

_BELT_LEVEL = 45
_RIM_PX = 2
_MARK_SPACING_PX, _PIXELS_PER_MARK = 17, 50_000


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    areas: frozenset[str] = frozenset()  # found by their outlines, at any size; the others by their boxes
    thin: frozenset[str] = frozenset()  # the areas that are told from their neighbours by their extents

    def code(self, name: str) -> int:
        """What marks the class's pixels in a label map."""
        return self.names.index(name) + 1 if name in self.areas else BOXED


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: Image
    labels: Image  # the label map
    boxes: Boxes
    piece: Box  # a rectangle with no belt in it

    @property
    def size_px(self) -> tuple[int, int]:
        return self.labels.shape[1], len(self.labels)

    @property
    def is_outlined(self) -> bool:
        return bool(self.labels[0, 0] != UNLABELLED)

    def part(self, box: Box) -> "Scene":
        """A view, which shares the pixels."""
        left, top, right, bottom = box
        corner, size = np.array((left, top, left, top)), (right - left, bottom - top) * 2
        boxes = self.boxes.copy()
        boxes[:, :4] = np.clip(boxes[:, :4] - corner, 0, size)
        inside = np.s_[top:bottom, left:right]
        piece = tuple(np.clip(self.piece - corner, 0, size).tolist())
        return Scene(self.pixels[inside], self.labels[inside], boxes[worth_showing(boxes, self.boxes)], piece)

    def copy(self) -> "Scene":
        return Scene(self.pixels.copy(), self.labels.copy(), self.boxes, self.piece)

    @cached_property
    def marks(self) -> NDArray[np.float32]:
        """The darkest small spots that nobody labelled, as x, y: the likeliest false alarms."""
        grey = cv2.extractChannel(self.pixels, 1).astype(np.float32)
        spot, ground = cv2.blur(grey, (3, 3)), cv2.blur(grey, (11, 11))
        darkness = (ground - spot) / (ground + 20)
        around = np.ones((_MARK_SPACING_PX,) * 2, np.uint8)
        ys, xs = np.nonzero((darkness == cv2.dilate(darkness, around)) & (cv2.dilate(self.labels, around) == SOUND))
        darkest = np.argsort(-darkness[ys, xs], kind="stable")[: 1 + grey.size // _PIXELS_PER_MARK]
        return np.column_stack([xs, ys])[darkest].astype(np.float32)


def worth_showing(clipped: Boxes, whole: Boxes) -> Mask:
    """Which boxes are more than a sliver after clipping."""
    sizes, whole_sizes = clipped[:, 2:4] - clipped[:, :2], whole[:, 2:4] - whole[:, :2]
    return (sizes >= np.maximum(0.15 * whole_sizes, np.minimum(0.5 * whole_sizes, 6))).min(axis=1)


def scene_of_sample(
    sample: Sample, classes: Classes, zoom: Zoom, trace_boxes: bool, fills_picture: bool = False
) -> Scene:
    return _scene(sample.read(), sample.labels, sample.true_mask(), classes, zoom, trace_boxes, fills_picture)


def scene_of_crop(sample: Sample, classes: Classes, zoom: Zoom) -> Scene:
    """From a class folder's picture, which is one defect's box."""
    image = sample.read()
    return _scene(
        image, [Label(str(sample.image_class), (0, 0, image.shape[1], len(image)))], None, classes, zoom, True
    )


def scene_of_drawing(drawing: Drawing, classes: Classes, zoom: Zoom, outlined: Sequence[str]) -> Scene:
    labels = [Label(defect.label, defect.box_px) for defect in drawing.defects]
    wanted = all(label.name in outlined for label in labels)
    mask = paint_mask(drawing.defects, *drawing.pixels.shape[:2]) if wanted else None
    return _scene(drawing.pixels, labels, mask, classes, zoom, trace_boxes=False, fills_picture=True)


def _scene(
    image: Image,
    labels: Sequence[Label],
    mask: Mask | None,
    classes: Classes,
    zoom: Zoom,
    trace_boxes: bool,
    fills_picture: bool = False,
) -> Scene:
    pixels = zoomed(image, *zoom)
    boxes = np.array([(*label.box_px, classes.names.index(label.name)) for label in labels], np.float32).reshape(-1, 5)
    boxes[:, :4] *= np.tile(np.divide(pixels.shape[1::-1], image.shape[1::-1]), 2)
    whole = 0, 0, pixels.shape[1], len(pixels)
    if mask is None and not trace_boxes:
        return Scene(pixels, np.full(pixels.shape[:2], UNLABELLED, np.uint8), boxes, whole)
    label_map, piece = (np.full(pixels.shape[:2], SOUND, np.uint8), whole) if fills_picture else _belt_and_piece(pixels)
    # Small defects come last, so that they keep the pixels that they share.
    for label in sorted(labels, key=lambda label: -np.subtract(label.box_px[2:], label.box_px[:2]).prod()):
        shape = zoomed(_outline(image, label, mask), *zoom)
        label_map[shape > min(110, shape.max() // 2)] = classes.code(label.name)
    return Scene(pixels, label_map, boxes, piece)


def _outline(image: Image, label: Label, mask: Mask | None) -> Image:
    """255 on one defect, in a map of the whole picture."""
    outline = np.zeros(image.shape[:2], np.uint8)
    left, top, right, bottom = label.box_px
    inside = np.s_[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
    if label.polygon_px:
        cv2.fillPoly(outline, [np.round((np.array(label.polygon_px) - 0.5) * 16).astype(np.int32)], 255, shift=4)
    else:
        outline[inside] = trace_outline(image[inside]) if mask is None else mask[inside] * np.uint8(255)
    return outline


def _belt_and_piece(pixels: Image) -> tuple[Image, Box]:
    """A label map with BELT where a dark belt shows beside the piece or beyond its ends, and the piece's rectangle."""
    dark = cv2.inRange(pixels, (0, 0, 0), (_BELT_LEVEL,) * 3) > 0
    lit_rows = dark.mean(axis=1) < 0.5
    left, right = _lit_span(dark[lit_rows].mean(axis=0) < 0.2) if lit_rows.any() else (0, dark.shape[1])
    top, bottom = _lit_span(dark[:, left:right].mean(axis=1) < 0.2)
    dark[top:bottom, left:right] = False
    return dark * np.uint8(BELT), (left, top, right, bottom)


def _lit_span(lit: Mask) -> tuple[int, int]:
    """From the first lit place to the last, less the blurred rim; everything, if that leaves little."""
    places = np.flatnonzero(lit)
    if len(places) < max(len(lit) / 8, 8 * _RIM_PX):
        return 0, len(lit)
    return int(places[0]) + _RIM_PX * (not lit[0]), int(places[-1]) + 1 - _RIM_PX * (not lit[-1])
