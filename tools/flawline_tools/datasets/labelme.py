"""labelme's own labels, which AnyLabeling writes too: one JSON file for each picture."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from flawline_tools.datasets.label_files import MAX_COLLECTION_MB, parse_json, read_bytes, read_text, validated
from flawline_tools.datasets.samples import Label, check_labelled_size
from flawline_tools.datasets.shapes import drawn_label, ellipse_points

_KINDS = dict.fromkeys(("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle"), "area")
_KINDS |= dict.fromkeys(("line", "linestrip"), "line")


class _Shape(BaseModel):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=1)
    shape_type: str | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    flags: dict[str, bool] | None = None
    width: float | None = Field(None, alias="imageWidth")
    height: float | None = Field(None, alias="imageHeight")


def is_labelme(path: Path) -> bool:
    """Cameras and photo libraries also keep a JSON file beside each picture. An empty one may have been labels."""
    content = read_bytes(path, MAX_COLLECTION_MB).replace(b"\0", b"")
    return b'"shapes"' in content or b'"imagePath"' in content or not content.strip()


def read_labelme(path: Path, size_px: tuple[int, int]) -> tuple[list[Label], str | None]:
    """The labels, and the flag that is ticked for the whole picture."""
    file = validated(_File, parse_json(read_text(path, MAX_COLLECTION_MB), path), str(path))
    check_labelled_size((file.width, file.height), size_px, str(path))
    labels = [
        _label(shape, size_px, f"{path}, shapes[{index}]")
        for index, shape in enumerate(file.shapes)
        if shape.label not in ("_background_", "__ignore__")
    ]
    return labels, next((name for name, ticked in (file.flags or {}).items() if ticked), None)


def _label(shape: _Shape, size_px: tuple[int, int], place: str) -> Label:
    kind, points = shape.shape_type or "polygon", np.array(shape.points)
    if kind == "circle":
        points = ellipse_points(points[0], np.hypot(*(points[-1] - points[0])))
    elif kind == "rectangle":
        points = np.array([points.min(axis=0), points.max(axis=0)])
    return drawn_label(shape.label, _KINDS.get(kind, kind), points, size_px, place)
