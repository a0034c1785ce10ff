"""COCO labels: one JSON file for many pictures."""

import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from flawline.errors import InputError
from flawline_tools.datasets.label_files import MAX_COLLECTION_MB, parse_json, read_bytes, read_text, validated
from flawline_tools.datasets.neighbours import PictureFinder
from flawline_tools.datasets.samples import Label, check_labelled_size, checked_label
from flawline_tools.datasets.shapes import box_points


class _Picture(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(BaseModel):
    id: int | str
    name: str


class _Attributes(BaseModel):
    rotation: FiniteFloat = 0  # CVAT's, in degrees; `bbox` is the box before it is turned


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: list[float] = Field([], max_length=4)
    segmentation: list[list[float]] | list[float] | dict | None = None  # a run-length code leaves the box
    attributes: _Attributes | list | None = None


class _Collection(BaseModel):
    images: list[_Picture]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def is_coco(path: Path) -> bool:
    content = read_bytes(path, MAX_COLLECTION_MB)
    is_named_so = re.search(r"coco(?![a-z])|^instances", path.name.casefold())  # it may be empty or cut short
    return b'"file_name"' in content or b'"category_id"' in content or bool(is_named_so)


def read_coco(path: Path, finder: PictureFinder) -> tuple[list[str], dict[Path, list[Label]], int]:
    """The classes in use, each picture's labels, and how many of the file's pictures were not found."""
    collection = validated(_Collection, parse_json(read_text(path, MAX_COLLECTION_MB), path), str(path))
    names = {str(category.id): category.name.strip() for category in collection.categories}
    pictures = {str(entry.id): finder.find(entry.file_name, str(path)) for entry in collection.images}
    if len(pictures) < len(collection.images):
        raise InputError(f"{path}: two pictures have the same id. Export the labels again.")
    sizes: dict[Path, tuple[int, int]] = {}
    written: dict[Path, str] = {}
    for entry in collection.images:
        if found := pictures[str(entry.id)]:
            if written.setdefault(found, entry.file_name) != entry.file_name:
                raise InputError(
                    f"{path}: {found} may be {written[found]} or {entry.file_name}. Name the folder that holds both."
                )
            sizes[found] = finder.size(found)
            check_labelled_size((entry.width, entry.height), sizes[found], f"{path}, {entry.file_name}")
    labels: dict[Path, list[Label]] = {picture: [] for picture in sizes}
    for index, annotation in enumerate(collection.annotations):
        place = f"{path}, annotations[{index}]"
        if str(annotation.image_id) not in pictures or str(annotation.category_id) not in names:
            raise InputError(f"{place}: its image_id or category_id is not in the file. Export the labels again.")
        if picture := pictures[str(annotation.image_id)]:
            name = names[str(annotation.category_id)]
            labels[picture].append(checked_label(name, _points(annotation, place), sizes[picture], place))
    used = {label.name for found in labels.values() for label in found}
    return [name for name in names.values() if name in used], labels, list(pictures.values()).count(None)


def _points(annotation: _Annotation, place: str) -> np.ndarray:
    shapes = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    rings = [np.array(shape, float) for shape in (shapes if shapes and isinstance(shapes[0], list) else [shapes])]
    rings = [ring.reshape(-1, 2) for ring in rings if len(ring) >= 6 and len(ring) % 2 == 0]
    if len(rings) == 1:
        return rings[0]
    if rings:  # the parts of one defect, joined there and back by lines of no width
        return np.concatenate([part for ring in rings for part in (ring, ring[:1], rings[0][:1])])
    if len(annotation.bbox) < 4:
        raise InputError(f"{place}: it has neither a bbox of four numbers nor a polygon. Mend or remove it.")
    left, top, width, height = annotation.bbox
    degrees = annotation.attributes.rotation if isinstance(annotation.attributes, _Attributes) else 0
    return box_points(np.array([[left, top], [left + max(width, 0), top + max(height, 0)]]), degrees)
