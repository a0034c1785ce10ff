"""COCO labels: one JSON file for many pictures."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from flawline.errors import InputError
from flawline.files.images import image_size
from flawline_tools.datasets.label_files import MAX_COLLECTION_MB, parse_json, read_bytes, read_text
from flawline_tools.datasets.samples import Label, checked_label

Record = TypeVar("Record", bound=BaseModel)


class _Picture(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(BaseModel):
    id: int | str
    name: str


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: list[float] = Field([], max_length=4)
    segmentation: list[list[float]] | list[float] | dict | None = None  # a run-length code leaves the box


class _Collection(BaseModel):
    images: list[_Picture]
    categories: list[_Category]
    annotations: list[_Annotation] = []


class PictureFinder:
    """Finds the picture that a label file names, though it was labelled in another folder or on Windows."""

    def __init__(self, pictures: Sequence[Path]) -> None:
        self._by_name = defaultdict(list)
        for picture in pictures:
            self._by_name[picture.name.casefold()].append(picture)

    def find(self, written: str, place: str) -> Path | None:
        parts = PureWindowsPath(written.casefold()).parts or ("",)
        candidates = self._by_name.get(parts[-1], [])
        for depth in range(2, len(parts) + 1):
            if len(candidates) > 1:
                candidates = [p for p in candidates if Path(str(p).casefold()).parts[-depth:] == parts[-depth:]]
        if len(candidates) > 1:
            raise InputError(f"{place}: {written} may be {candidates[0]} or {candidates[1]}. Rename one of them.")
        return candidates[0] if candidates else None


def is_coco(path: Path) -> bool:
    content = read_bytes(path, MAX_COLLECTION_MB)
    return b'"file_name"' in content or "coco" in path.name.casefold() or b'"category_id"' in content


def read_coco(path: Path, finder: PictureFinder) -> tuple[list[str], dict[Path, list[Label]], int]:
    """The classes in use, each picture's labels, and how many of the file's pictures were not found."""
    collection = validated(_Collection, parse_json(read_text(path, MAX_COLLECTION_MB), path), str(path))
    names = {str(category.id): category.name.strip() for category in collection.categories}
    pictures = {str(entry.id): finder.find(entry.file_name, str(path)) for entry in collection.images}
    if len(pictures) < len(collection.images):
        raise InputError(f"{path}: two pictures have the same id. Export the labels again.")
    sizes = {
        found: _checked_size(entry, found, path) for entry in collection.images if (found := pictures[str(entry.id)])
    }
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


def validated(model: type[Record], content: object, place: str) -> Record:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"][:3])
        raise InputError(f"{place}, {where[1:] or 'top'}: {problem['msg']}. Mend it or export it again.") from error


def _checked_size(entry: _Picture, picture: Path, path: Path) -> tuple[int, int]:
    size = image_size(picture)
    if entry.width and entry.height and (entry.width, entry.height) != size:
        raise InputError(
            f"{path}: {entry.file_name} was labelled at {entry.width:g} x {entry.height:g} pixels, but has "
            f"{size[0]} x {size[1]}. Use the picture that was labelled, not a resized or turned one."
        )
    return size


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
    return np.array([[left, top], [left + max(width, 0), top + max(height, 0)]])
