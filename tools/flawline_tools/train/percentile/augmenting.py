"""Other views of a training picture, some with what labelled boards seldom show: a black or gaping split."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from flawline.types import Image
from flawline_tools.datasets import Label

_SPLIT_CLASS = "crack"
_SPLIT_SHARE = 0.15
_SHIFT_BITS = 4


def augmented(
    image: Image, labels: Sequence[Label], classes: Sequence[str], random: np.random.Generator
) -> tuple[Image, tuple[Label, ...]]:
    """The picture from a little nearer or further, which also moves the grid of blocks, and with another contrast."""
    zoom = np.exp(random.uniform(-0.2, 0.25) + random.uniform(-0.08, 0.08, 2))
    size = np.maximum(np.round(image.shape[1::-1] * zoom), 1).astype(int)
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.2, 0.25))
    view = cv2.LUT(cv2.resize(image, size.tolist()), curve.round().astype(np.uint8))
    scale = np.tile(size / image.shape[1::-1], 2)
    moved = tuple(replace(label, box_px=tuple((scale * label.box_px).tolist())) for label in labels)
    column, chance = round(random.uniform(0.25, 0.75) * size[0]), random.random()
    if size.min() < 200 or any(label.box_px[0] - 40 < column < label.box_px[2] + 40 for label in moved):
        return view, moved
    if chance < _SPLIT_SHARE and _SPLIT_CLASS in classes:
        return view, (*moved, _add_split(view, column, random))
    return view, moved


def _add_split(view: Image, column: int, random: np.random.Generator) -> Label:
    length = random.uniform(0.3, 1.5) * len(view)
    along = np.linspace(0, 1, 24)
    rows = random.uniform(0.3, 0.7) * len(view) + (along - 0.5) * length
    middle = column + random.normal(0, random.uniform(0.3, 2), len(along)).cumsum()
    half_width = 0.3 * 80 ** random.random() * np.sin(np.pi * along).clip(0) ** 0.6
    outline = np.concatenate([np.c_[middle - half_width, rows], np.c_[middle + half_width, rows][::-1]])
    colour = view[::8, ::8].mean(axis=(0, 1)) * random.uniform(0.05, 0.3 if half_width.max() > 1.5 else 0.6)
    cv2.fillPoly(view, [np.rint(outline * 2**_SHIFT_BITS).astype(np.int32)], colour.tolist(), cv2.LINE_AA, _SHIFT_BITS)
    corners = np.clip([outline.min(axis=0) - 5, outline.max(axis=0) + 5], 0, view.shape[1::-1])
    return Label(_SPLIT_CLASS, tuple(corners.ravel().tolist()))
