"""YOLO labels: one text file for each picture, and class names in a file near by."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, YAMLError

from flawline.errors import InputError
from flawline_tools.datasets.label_files import numbered_lines, read_text
from flawline_tools.datasets.neighbours import Neighbours
from flawline_tools.datasets.samples import Label, checked_label

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_MAX_YAML_MB = 1
_OVERHANG = 0.5  # labelling tools let a shape hang over the edge; pixels in place of fractions go far beyond
_FORM = "Write `class x y width height`, or `class x1 y1 x2 y2 x3 y3 ...`, as fractions of the picture, such as 0.25."


@dataclass(frozen=True)
class Names:
    classes: Mapping[int, str] = field(default_factory=dict)
    has_keypoints: bool = False  # then each row is a box, and more numbers that are no outline


def read_description(path: Path) -> dict[str, Any]:
    """A data.yaml, with every value as text, so that a class called `no` or `01` keeps its name."""
    try:
        content = YAML(typ="base").load(read_text(path, _MAX_YAML_MB))
    except (YAMLError, RecursionError, TypeError, ValueError, AssertionError, OverflowError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise InputError(f"{path}, line {line}: not valid YAML ({cause}). Mend the line.") from error
    return {str(key).casefold(): value for key, value in content.items()} if isinstance(content, dict) else {}


def descriptions_in(folder: Path, neighbours: Neighbours) -> list[Path]:
    """The folder's YAML files that name classes, data.yaml first."""
    files = [path for name, path in neighbours.listing(folder).items() if name.endswith((".yaml", ".yml"))]
    files.sort(key=lambda path: path.stem.casefold() != "data")
    return [
        path
        for path in files
        if path.stem.casefold() in ("data", "dataset") or re.search(r"(?im)^names\s*:", read_text(path))
    ]


def find_class_names(label_folder: Path, neighbours: Neighbours) -> Names:
    """From the nearest data.yaml or list of names in or above the labels' folder; empty if there is none."""
    for folder in [label_folder, *label_folder.parents][:3]:
        for path in descriptions_in(folder, neighbours):
            if (names := names_in(path)).classes:
                return names
        if listed := neighbours.find([folder], NAME_LISTS):
            return Names(dict(enumerate(line for _, line in numbered_lines(listed))))
    return Names()


def names_in(description: Path) -> Names:
    content = read_description(description)
    names = content.get("names", [])
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch(r"\d{1,6}", str(index)) and isinstance(name, str) for index, name in names.items()
    ):
        raise InputError(f"{description}: `names` is not a list of class names. Write it as `names: [knot, crack]`.")
    return Names(dict(sorted((int(index), name.strip()) for index, name in names.items())), "kpt_shape" in content)


def read_yolo(path: Path, size_px: tuple[int, int], names: Names) -> list[Label]:
    return [_label(line, size_px, names, f"{path}, line {number}") for number, line in numbered_lines(path)]


def _label(line: str, size_px: tuple[int, int], described: Names, place: str) -> Label:
    names = described.classes
    try:
        index, *values = _numbers(line)
    except ValueError as error:
        raise InputError(f"{place}: {line[:60]!r} is not a row of numbers. {_FORM}") from error
    if not index.is_integer() or index < 0 or (names and int(index) not in names):
        known = f"numbers from {min(names)} to {max(names)}" if names else "whole numbers from 0"
        raise InputError(f"{place}: there is no class {index:g}; the classes are {known}. Mend it or the class names.")
    is_prediction = len(values) == 5 and 0 <= values[4] <= 1  # which ends in a confidence
    if is_prediction or described.has_keypoints or _has_visibility_flags(values):
        del values[4:]
    if len(values) < 4 or len(values) % 2:
        raise InputError(f"{place}: {len(values)} numbers after the class make neither a box nor a polygon. {_FORM}")
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise InputError(f"{place}: a number lies outside 0 to 1. {_FORM}")
    points = np.reshape(values, (-1, 2))
    if len(points) == 2:
        centre, half = points[0], np.maximum(points[1], 0) / 2
        points = np.array([centre - half, centre + half])
    return checked_label(names.get(int(index), f"class_{index:.0f}"), points * size_px, size_px, place)


def _has_visibility_flags(values: list[float]) -> bool:
    """Keypoints as x, y and 0, 1 or 2, in a row that can be no polygon."""
    flags = set(values[6::3])
    return len(values) % 3 == 1 and len(values) > 4 and flags <= {0, 1, 2} and (2 in flags or len(values) % 2 == 1)


def _numbers(line: str) -> list[float]:
    row = line.partition("#")[0].strip(" \t;,")
    # Where there is no point and something else parts the fields, commas are decimal commas.
    decimal_commas = "." not in row and re.search(r"[^,][\s;]", row)
    return [float(cell) for cell in re.split(r"[\s;,]+", row.replace(",", ".") if decimal_commas else row)]
