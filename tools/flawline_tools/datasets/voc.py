"""Pascal VOC labels: one XML file for each picture."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

import numpy as np

from flawline.errors import InputError
from flawline_tools.datasets.label_files import read_bytes
from flawline_tools.datasets.samples import Label, checked_label


@dataclass
class _Element:
    """ElementTree keeps no line numbers, which errors need."""

    tag: str
    line: int
    texts: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    def child(self, tag: str) -> "_Element":
        return next((child for child in self.children if child.tag == tag), _Element(tag, self.line))

    @property
    def text(self) -> str:
        return "".join(self.texts).strip()


def read_voc(path: Path, size_px: tuple[int, int]) -> list[Label]:
    root = _parse(path)
    if root.tag != "annotation":
        raise InputError(f"{path}, line {root.line}: <{root.tag}> is not Pascal VOC's <annotation>. Export as VOC.")
    size = root.child("size")
    stated = [_number(size, tag, path) if size.child(tag).text else 0 for tag in ("width", "height")]
    if all(stated) and tuple(stated) != size_px:
        raise InputError(
            f"{path}, line {size.line}: labelled at {stated[0]:g} x {stated[1]:g} pixels, but the picture has "
            f"{size_px[0]} x {size_px[1]}. Use the picture that was labelled, not a resized or turned one."
        )
    return [_label(element, size_px, path) for element in root.children if element.tag == "object"]


def _label(element: _Element, size_px: tuple[int, int], path: Path) -> Label:
    polygon, box = element.child("polygon"), element.child("bndbox")
    if len(polygon.children) >= 6 and polygon.children[0].tag == "x1":  # Roboflow's extension
        values = [_coordinate(child, path) for child in polygon.children[: len(polygon.children) // 2 * 2]]
    else:
        values = [_number(box, tag, path) for tag in ("xmin", "ymin", "xmax", "ymax")]
    place = f"{path}, line {element.line}"
    return checked_label(element.child("name").text, np.reshape(values, (-1, 2)), size_px, place)


def _number(parent: _Element, tag: str, path: Path) -> float:
    return _coordinate(parent.child(tag), path)


def _coordinate(element: _Element, path: Path) -> float:
    try:
        return float(element.text)
    except ValueError as error:
        raise InputError(
            f"{path}, line {element.line}: <{element.tag}> is missing or not a number. Give it in pixels, such as 12.5."
        ) from error


def _parse(path: Path) -> _Element:
    parser = expat.ParserCreate()
    open_elements = [_Element("", 0)]

    def start(tag: str, _attributes: object) -> None:
        element = _Element(tag.casefold(), parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entities(*_declaration: object) -> None:
        raise ValueError("it declares entities")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].texts.append(text)
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(read_bytes(path), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
        raise InputError(
            f"{path}, line {parser.CurrentLineNumber}: not usable XML ({cause}). Mend it or export it again."
        ) from error
    return open_elements[0].children[0]
