"""Pascal VOC labels: one XML file for each picture."""

from pathlib import Path

import numpy as np

from flawline.errors import InputError
from flawline_tools.datasets.samples import Label, check_labelled_size, checked_label
from flawline_tools.datasets.shapes import box_points
from flawline_tools.datasets.xml_files import Element, parse_xml


def read_voc(path: Path, size_px: tuple[int, int]) -> list[Label]:
    root = parse_xml(path)
    if root.tag != "annotation":
        raise InputError(f"{path}, line {root.line}: <{root.tag}> is not Pascal VOC's <annotation>. Export as VOC.")
    size = root.child("size")
    stated = [_number(size, tag, path) if size.child(tag).text else 0 for tag in ("width", "height")]
    check_labelled_size(stated, size_px, f"{path}, line {size.line}")
    return [_label(element, size_px, path) for element in root.children if element.tag == "object"]


def _label(element: Element, size_px: tuple[int, int], path: Path) -> Label:
    polygon, box = element.child("polygon"), element.child("bndbox")
    if len(polygon.children) >= 6 and polygon.children[0].tag == "x1":  # Roboflow's extension
        values = [_coordinate(child, path) for child in polygon.children[: len(polygon.children) // 2 * 2]]
    else:
        values = [_number(box, tag, path) for tag in ("xmin", "ymin", "xmax", "ymax")]
        values = box_points(np.reshape(values, (2, 2)), _rotation(element, path)).tolist()
    place = f"{path}, line {element.line}"
    return checked_label(element.child("name").text, np.reshape(values, (-1, 2)), size_px, place)


def _rotation(element: Element, path: Path) -> float:
    """CVAT keeps it among an object's attributes."""
    named = (each for each in element.child("attributes").children if each.child("name").text == "rotation")
    return next((_number(attribute, "value", path) for attribute in named), 0)


def _number(parent: Element, tag: str, path: Path) -> float:
    return _coordinate(parent.child(tag), path)


def _coordinate(element: Element, path: Path) -> float:
    try:
        return float(element.text)
    except ValueError as error:
        raise InputError(
            f"{path}, line {element.line}: <{element.tag}> is missing or not a number. Give it in pixels, such as 12.5."
        ) from error
