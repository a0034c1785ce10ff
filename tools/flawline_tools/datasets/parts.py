"""Finds the pictures of a data set, or of its training or validation part."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from flawline.errors import InputError
from flawline.files.images import list_images
from flawline_tools.datasets.coco import PictureFinder, is_coco, read_coco
from flawline_tools.datasets.label_files import (
    LABEL_FOLDERS,
    MASK_FOLDERS,
    PICTURE_FOLDERS,
    Neighbours,
    numbered_lines,
)
from flawline_tools.datasets.masks import MASK_ENDINGS
from flawline_tools.datasets.yolo import descriptions_in, read_description

Part = Literal["train", "val"]
PART_NAMES = {"train": ("train", "training", "teach"), "val": ("val", "valid", "validation", "test", "testing")}
_PART_ENDING = r"([-_ ]?(\d{4}|set|data|images))?"
_NOT_PICTURE_FOLDERS = MASK_FOLDERS | LABEL_FOLDERS | {"segmentationobject"}


def find_pictures(path: Path, part: Part, neighbours: Neighbours) -> tuple[list[Path], str | None]:
    """The pictures, and the name of the part if `path`, a folder or a data.yaml, has parts."""
    root = path if path.is_dir() else path.parent
    described = descriptions_in(root, neighbours) if path.is_dir() else [path]

    def first(wanted: Part) -> tuple[list[Path], str] | None:
        return next((found for found in _parts(root, described, wanted, neighbours) if found[0]), None)

    if found := first(part):
        return found
    if other := first("val" if part == "train" else "train"):
        raise InputError(
            f"{path}: it has a {other[1]} part but no {part} part. To use the {other[1]} part, name its folder."
        )
    return pictures_in(root), None


def is_part_folder(name: str) -> bool:
    return any(re.fullmatch(part + _PART_ENDING, name.casefold()) for names in PART_NAMES.values() for part in names)


def parts_named_in(name: str) -> set[str]:
    """`instances_val2017` names `val`; `oval` names none."""
    return set(re.findall(r"(?<![a-z])(train|val|test)", name.casefold()))


def pictures_in(folder: Path) -> list[Path]:
    """Without the masks that lie among them."""
    linked = [child for child in folder.iterdir() if child.is_symlink() and child.is_dir() and child.name[0] != "."]
    pictures = [
        path
        for path in sorted({path for each in (folder, *linked) for path in list_images(each)})
        if _NOT_PICTURE_FOLDERS.isdisjoint(name.casefold() for name in path.relative_to(folder).parts[:-1])
    ]
    masks = {(path.parent, path.stem.casefold() + ending) for path in pictures for ending in MASK_ENDINGS}
    return [path for path in pictures if (path.parent, path.stem.casefold()) not in masks]


def _parts(root: Path, described: list[Path], part: Part, neighbours: Neighbours) -> Iterator[tuple[list[Path], str]]:
    """Every place where the part may be, the most explicit first."""
    listing = neighbours.listing(root)
    description = read_description(described[0]) if described else {}
    base = description["path"] if isinstance(description.get("path"), str) else ""
    for name in PART_NAMES[part]:
        entries = description.get(name, [])
        written = [entry for entry in (entries if isinstance(entries, list) else [entries]) if isinstance(entry, str)]
        yield [picture for entry in written if entry for picture in _described(root, str(Path(base, entry)))], name
        for parent in [root, *(listing[folder] for folder in sorted(PICTURE_FOLDERS & listing.keys()))]:
            for folder_name, folder in neighbours.listing(parent).items():
                is_part = re.fullmatch(name + _PART_ENDING, folder_name)
                if is_part and folder.is_dir() and f"in{name}" not in listing:  # valid and invalid are classes
                    yield pictures_in(folder), folder.name
        if (voc_list := root / "ImageSets" / "Main" / f"{name}.txt").is_file():
            stems = {line for _, line in numbered_lines(voc_list)}
            yield [picture for picture in pictures_in(root) if picture.stem in stems], name
    coco = {each: _coco_file_of(root, each, neighbours) for each in PART_NAMES}
    if all(coco.values()) and (file := coco[part]):
        yield sorted(read_coco(file, PictureFinder(pictures_in(root)))[1]), part


def _coco_file_of(root: Path, part: str, neighbours: Neighbours) -> Path | None:
    files = (item for folder in (root, root / "annotations") for item in neighbours.listing(folder).items())
    named = (file for name, file in files if part in parts_named_in(name) and name.endswith(".json"))
    return next(filter(is_coco, named), None)


def _described(root: Path, entry: str) -> list[Path]:
    """The pictures of a data.yaml's entry: a folder, or a text file that lists them."""
    found = _located(root, entry)
    if found is None or found.is_dir():
        return pictures_in(found) if found else []
    pictures = []
    for number, line in numbered_lines(found):
        if not (picture := _located(found.parent, line)):
            raise InputError(f"{found}, line {number}: there is no picture {line[:200]}. Mend or remove the line.")
        pictures.append(picture)
    return list(dict.fromkeys(pictures))


def _located(root: Path, written: str) -> Path | None:
    """Roboflow writes `../train`, and others the path on another machine: the longest ending found here counts."""
    parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    endings = [parts[start:] for start in range(len(parts))]
    if len(parts) > 1 and parts[-1].casefold() in PICTURE_FOLDERS:  # `images` alone may hold every part
        endings.pop()
    for path in [*(root.joinpath(*ending) for ending in endings), root / written]:
        if os.path.exists(path):  # noqa: PTH110  (Path.exists raises for a name that is too long)
            return path.resolve() if ".." in path.parts else path
    return None
