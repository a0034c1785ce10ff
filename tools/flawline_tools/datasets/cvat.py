"""CVAT's own XML, for images or for video: one file for many pictures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from flawline.errors import InputError
from flawline_tools.datasets.label_files import read_bytes
from flawline_tools.datasets.neighbours import PictureFinder
from flawline_tools.datasets.samples import Label, check_labelled_size
from flawline_tools.datasets.shapes import box_points, drawn_label, ellipse_points
from flawline_tools.datasets.xml_files import Element, parse_xml

MAX_CVAT_MB = 128
_KINDS = {"box": "area", "polygon": "area", "ellipse": "area", "mask": "area", "polyline": "line", "points": "point"}


@dataclass
class CvatFile:
    classes: list[str]
    labels: dict[Path, list[Label]] = field(default_factory=dict)
    tags: dict[Path, str] = field(default_factory=dict)
    subsets: dict[Path, str] = field(default_factory=dict)
    missing: int = 0  # pictures that it names and that were not found


def is_cvat(path: Path) -> bool:
    return b"<annotations" in read_bytes(path, MAX_CVAT_MB)[:1024].replace(b"\0", b"")


def read_cvat(path: Path, finder: PictureFinder) -> CvatFile:
    root = parse_xml(path, MAX_CVAT_MB)
    declared = (label for source in root.child("meta").children for label in source.child("labels").children)
    file = CvatFile([label.child("name").text for label in declared])
    for name, owner, shapes in _pictures(root):
        place, subset = f"{path}, line {owner.line}", owner.attributes.get("subset", "")
        if not (picture := finder.find(f"{subset}/{name}" if subset else name, place)):
            file.missing += 1
            continue
        if owner.tag == "image" and picture in file.labels:
            raise InputError(f"{place}: {picture} is labelled twice. Name the folder that holds all the pictures.")
        size_px = finder.size(picture)
        stated = [_numbers(owner, place, side)[0] if side in owner.attributes else 0 for side in ("width", "height")]
        check_labelled_size(stated, size_px, place)
        file.subsets[picture] = subset
        labels = file.labels.setdefault(picture, [])
        for shape in shapes:
            name, place = (owner.attributes | shape.attributes).get("label", ""), f"{path}, line {shape.line}"
            if shape.tag == "tag":
                file.tags[picture] = name
            else:
                labels.append(
                    drawn_label(name, _KINDS.get(shape.tag, shape.tag), _points(shape, place), size_px, place)
                )
    used = {label.name for labels in file.labels.values() for label in labels}
    file.classes = [name for name in file.classes if name in used]
    return file


def _pictures(root: Element) -> Iterator[tuple[str, Element, list[Element]]]:
    """A picture's name, the element that speaks of it, and its shapes there."""
    for element in root.children:
        if element.tag == "image":
            yield element.attributes.get("name", ""), element, element.children
        elif element.tag == "track":
            for shape in element.children:
                if shape.attributes.get("outside") != "1":
                    yield f"frame_{shape.attributes.get('frame', ''):0>6}", element, [shape]


def _points(shape: Element, place: str) -> np.ndarray:
    degrees = _numbers(shape, place, "rotation")[0] if "rotation" in shape.attributes else 0
    if shape.tag == "box":
        return box_points(_numbers(shape, place, "xtl", "ytl", "xbr", "ybr").reshape(2, 2), degrees)
    if shape.tag == "ellipse":
        return ellipse_points(_numbers(shape, place, "cx", "cy"), _numbers(shape, place, "rx", "ry"), degrees)
    if shape.tag == "mask":
        return _numbers(shape, place, "left", "top", "width", "height").reshape(2, 2).cumsum(axis=0)
    if shape.tag not in _KINDS:
        return np.empty((0, 2))
    try:
        points = [point.split(",") for point in shape.attributes["points"].strip("; ").split(";")]
        return np.array([(float(x), float(y)) for x, y in points])
    except (KeyError, ValueError) as error:
        raise InputError(f"{place}: its points are not x,y;x,y in pixels. Export the labels again.") from error


def _numbers(element: Element, place: str, *names: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite([float(element.attributes[name]) for name in names])
    except (KeyError, ValueError) as error:
        raise InputError(f"{place}: <{element.tag}> needs numbers for {', '.join(names)}. Export it again.") from error
