"""What a data set is made of, whatever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.files.images import image_size, read_image
from flawline.types import Image, Mask
from flawline_tools.datasets.mask_pictures import read_mask
from flawline_tools.datasets.names import names_clear_surface

LabelBox = tuple[float, float, float, float]
Polygon = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Label:
    """A defect. The box is left, top, right, bottom; it lies within the picture and is never empty."""

    name: str
    box_px: LabelBox
    polygon_px: Polygon | None = None
    area_mm2: float | None = None


@dataclass(frozen=True)
class Sample:
    path: Path
    labels: tuple[Label, ...]
    piece: str
    image_class: str | None = None  # from class folders, which give no labels
    mask_path: Path | None = None

    @property
    def is_clear(self) -> bool:
        return not self.labels and (self.image_class is None or names_clear_surface(self.image_class))

    def read(self) -> Image:
        return read_image(self.path)

    def true_mask(self) -> Mask | None:
        """The defects' pixels, from a mask picture or polygons; all False if clear; None if only boxes are known."""
        if self.mask_path:
            return read_mask(self.mask_path)
        if not (self.is_clear or (self.labels and all(label.polygon_px for label in self.labels))):
            return None
        mask = np.zeros(image_size(self.path)[::-1], np.uint8)
        for label in self.labels:
            cv2.fillPoly(mask, [np.round((np.array(label.polygon_px) - 0.5) * 16).astype(np.int32)], 1, shift=4)
        return mask.astype(bool)


@dataclass(frozen=True)
class Dataset:
    """`classes` is in the data's own order where it has one, and may name classes that no picture shows."""

    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    format: str = ""
    source: str = ""  # the folder or file that was named
    part: str | None = None  # which part of it was read, if it has several
    notes: tuple[str, ...] = ()

    @property
    def has_boxes(self) -> bool:
        return any(sample.labels for sample in self.samples)

    def describe(self) -> str:
        """What was read, for every command to print before it starts."""
        where = f"the {self.part} part of {self.source}" if self.part else self.source
        pieces, clear = len({sample.piece for sample in self.samples}), sum(s.is_clear for s in self.samples)
        defects = sum(len(sample.labels) for sample in self.samples)
        content = f"{defects} defects" if self.has_boxes else f"{len(self.classes)} classes"
        summary = f"{len(self.samples)} pictures of {pieces} pieces, {content}, {clear} clear pictures"
        return "\n".join([f"Read {where} ({self.format}): {summary}.", *self.notes])


def check_labelled_size(stated_px: Sequence[float | None], size_px: tuple[int, int], place: str) -> None:
    if all(stated_px) and tuple(stated_px) != size_px:
        raise InputError(
            f"{place}: labelled at {stated_px[0]:g} x {stated_px[1]:g} pixels, but the picture has "
            f"{size_px[0]} x {size_px[1]}. Use the picture that was labelled, not a resized or turned one."
        )


def checked_label(name: str, points: np.ndarray, size_px: tuple[int, int], place: str) -> Label:
    """From a box's two corners or a polygon's points, N x 2 in pixels. `place` is the file and line."""
    if not name:
        raise InputError(f"{place}: the label has no class name. Give it one.")
    if not np.isfinite(points).all():
        raise InputError(f"{place}: a coordinate is not a finite number. Mend or remove the label.")
    inside = np.clip(points, 0, size_px)
    (left, top), (right, bottom) = inside.min(axis=0).tolist(), inside.max(axis=0).tolist()
    if right <= left or bottom <= top:
        raise InputError(
            f"{place}: the label is empty or lies outside its picture of {size_px[0]} x {size_px[1]} pixels. "
            "Mend or remove it."
        )
    return Label(name, (left, top, right, bottom), tuple(map(tuple, inside.tolist())) if len(points) > 2 else None)
