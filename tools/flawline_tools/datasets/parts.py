"""Finds the pictures of a data set, or of its training or validation part."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from flawline.errors import InputError
from flawline.files.images import list_images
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


def pictures_in(folder: Path) -> list[Path]:
    """Without the masks that lie among them."""
    pictures = [
        path
        for path in list_images(folder)
        if not any(
            name.casefold() in MASK_FOLDERS
            or name.casefold() in LABEL_FOLDERS
            or name.casefold() == "segmentationobject"
            for name in path.relative_to(folder).parts[:-1]
        )
    ]
    masks = {(path.parent, path.stem.casefold() + ending) for path in pictures for ending in MASK_ENDINGS}
    return [path for path in pictures if (path.parent, path.stem.casefold()) not in masks]


def _parts(root: Path, described: list[Path], part: Part, neighbours: Neighbours) -> Iterator[tuple[list[Path], str]]:
    """Every place where the part may be, the most explicit first."""
    listing = neighbours.listing(root)
    for name in PART_NAMES[part]:
        for description in described[:1]:
            entries = read_description(description).get(name, [])
            entries = entries if isinstance(entries, list) else [entries]
            yield [p for entry in entries if isinstance(entry, str) for p in _described(root, entry)], name
        for parent in [root, *(listing[folder] for folder in sorted(PICTURE_FOLDERS & listing.keys()))]:
            for folder_name, folder in neighbours.listing(parent).items():
                if re.fullmatch(rf"{name}([-_ ]?(\d{{4}}|set|data|images))?", folder_name) and folder.is_dir():
                    yield pictures_in(folder), folder.name
        if (voc_list := root / "ImageSets" / "Main" / f"{name}.txt").is_file():
            stems = {line for _, line in numbered_lines(voc_list)}
            yield [picture for picture in pictures_in(root) if picture.stem in stems], name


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
    candidates = [*(root.joinpath(*parts[start:]) for start in range(len(parts))), root / written]
    try:
        return next(
            (path.resolve() if ".." in path.parts else path for path in candidates if written and path.exists()), None
        )
    except OSError:  # a name too long for any file
        return None
