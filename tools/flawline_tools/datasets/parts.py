"""Finds the pictures of a data set, or of its training or validation part."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from flawline.errors import InputError
from flawline.files.images import image_suffixes
from flawline_tools.datasets.coco import is_coco, read_coco
from flawline_tools.datasets.cvat import is_cvat, read_cvat
from flawline_tools.datasets.doubts import counted
from flawline_tools.datasets.label_files import numbered_lines
from flawline_tools.datasets.names import PART_NAMES, PICTURE_FOLDERS, Part, part_of_folder, parts_named_in
from flawline_tools.datasets.neighbours import Neighbours, PictureFinder, in_other_part
from flawline_tools.datasets.pictures import by_folder, pictures_in
from flawline_tools.datasets.yolo import descriptions_in, read_description

Found = tuple[list[Path], str]  # a part's pictures, and its name


def unwrapped(folder: Path, neighbours: Neighbours) -> Path:
    """An unpacked archive often adds a folder round everything."""
    entries = [path for name, path in neighbours.listing(folder).items() if not name.startswith(("__macosx", "readme"))]
    if len(entries) != 1 or entries[0].is_symlink() or part_of_folder(entries[0].name):
        return folder
    holds_folders = any(path.is_dir() for path in neighbours.listing(entries[0]).values())
    return unwrapped(entries[0], neighbours) if holds_folders else folder


def find_pictures(path: Path, part: Part, neighbours: Neighbours) -> tuple[list[Path], str | None]:
    """The pictures, and the name of the part if `path`, a folder or a data.yaml, has parts."""
    if found := _find_part(path, part, neighbours):
        return found
    if other := _find_part(path, "val" if part == "train" else "train", neighbours):
        raise InputError(
            f"{path}: it has a {other[1]} part but no {part} part. To use the {other[1]} part, name its folder, "
            f"such as {other[0][0].parent}."
        )
    return pictures_in(neighbours.root, neighbours), None


def part_doubts(
    path: Path, part: Part, part_name: str | None, pictures: list[Path], neighbours: Neighbours
) -> list[str]:
    if part_name:
        shared = _in_train(path, pictures, neighbours) if part == "val" else ()
        return counted("Also in the train part, which flatters the figures", shared)
    described = _descriptions(path, neighbours)
    has_folders = any(picture.parent != neighbours.root for picture in pictures)
    if described and has_folders and any(map(read_description(described[0]).get, PART_NAMES[part])):
        if part == "val":  # the rest may be what the model was trained on
            raise InputError(
                f"{described[0]}: the val part that it names is not here. Mend the path, or name the folder of "
                f"pictures to use, such as {pictures[0].parent}."
            )
        return [f"The train part that {described[0]} names is not here, so every picture was read."]
    return []


def _descriptions(path: Path, neighbours: Neighbours) -> list[Path]:
    return descriptions_in(path, neighbours) if path.is_dir() else [path]


def _in_train(path: Path, pictures: list[Path], neighbours: Neighbours) -> set[Path]:
    """Which of the val part's pictures a list or data.yaml also gives to the train part."""
    ways = (folder.parts[len(neighbours.root.parts) :] for folder in by_folder(pictures))
    if all(any(part_of_folder(name) in PART_NAMES["val"] for name in way) for way in ways):
        return set()
    train = _find_part(path, "train", neighbours)
    return set(train[0] if train else ()).intersection(pictures)


def _find_part(path: Path, part: Part, neighbours: Neighbours) -> Found | None:
    return next((found for found in _parts(path, part, neighbours) if found[0]), None)


def _parts(path: Path, part: Part, neighbours: Neighbours) -> Iterator[Found]:
    """Every place where the part may be, the most explicit first."""
    described = _descriptions(path, neighbours)
    description = read_description(described[0]) if described else {}
    base = description["path"] if isinstance(description.get("path"), str) else ""
    for name in PART_NAMES[part]:
        entries = description.get(name, [])
        written = [entry for entry in (entries if isinstance(entries, list) else [entries]) if isinstance(entry, str)]
        yield [each for entry in written if entry for each in _described(str(Path(base, entry)), neighbours)], name
        yield from _in_folders(name, neighbours)
        yield from _in_lists(name, neighbours)
    yield from _in_collections(part, neighbours)
    yield from _in_deeper_folders(part, neighbours)


def _in_folders(name: str, neighbours: Neighbours) -> Iterator[Found]:
    listing = neighbours.listing(neighbours.root)
    for parent in [neighbours.root, *(listing[folder] for folder in sorted(PICTURE_FOLDERS & listing.keys()))]:
        for folder_name, folder in neighbours.listing(parent).items():
            # Beside `invalid`, `valid` is a class.
            if part_of_folder(folder_name) == name and folder.is_dir() and f"in{name}" not in listing:
                yield pictures_in(folder, neighbours), folder.name


def _in_lists(name: str, neighbours: Neighbours) -> Iterator[Found]:
    """VOC's lists of names, and Darknet's of paths."""
    root = neighbours.root
    sets = neighbours.listing(root).get("imagesets", root)
    folders = [folder for kind in ("main", "segmentation") if (folder := neighbours.listing(sets).get(kind))]
    file = neighbours.find([*folders, sets, root], [f"{name}.txt"])
    if not file or neighbours.find([file.parent], [name + suffix for suffix in image_suffixes()]):
        return
    finder = PictureFinder(pictures_in(root, neighbours), neighbours)
    pictures = []
    for number, line in numbered_lines(file):
        place, without_class = f"{file}, line {number}", re.sub(r"\s+-?\d+$", "", line)
        if not (picture := finder.find(line, place) or finder.find(without_class, place)):
            raise InputError(f"{place}: there is no picture {line[:200]}. Mend or remove the line.")
        pictures.append(picture)
    yield sorted(set(pictures)), file.stem


def _in_collections(part: Part, neighbours: Neighbours) -> Iterator[Found]:
    """One COCO file for each part, or CVAT's one file with a subset for each picture."""
    root = neighbours.root
    folders = (root, neighbours.listing(root).get("annotations", root))
    files = [file for folder in folders for file in neighbours.listing(folder).values()]
    coco = {
        named: file
        for file in reversed(files)
        if file.suffix.lower() == ".json" and parts_named_in(file.stem) and is_coco(file)
        for named in parts_named_in(file.stem)
    }
    if "train" in coco and len(coco) > 1:
        name = next(name for name in PART_NAMES[part] if name in coco)
        own = [picture for picture in pictures_in(root, neighbours) if not in_other_part({name}, picture)]
        yield sorted(read_coco(coco[name], PictureFinder(own, neighbours))[1]), name
    if (file := neighbours.find(folders, ["annotations.xml"])) and is_cvat(file):
        subsets = read_cvat(file, PictureFinder(pictures_in(root, neighbours), neighbours)).subsets
        for name in PART_NAMES[part]:
            yield sorted(picture for picture, subset in subsets.items() if part_of_folder(subset) == name), name


def _in_deeper_folders(part: Part, neighbours: Neighbours) -> Iterator[Found]:
    """As in `crack/train` and `crack/test`. Every picture must lie in some part."""
    folders = by_folder(pictures_in(neighbours.root, neighbours))
    ways = {folder: folder.relative_to(neighbours.root).parts for folder in folders}
    named = {folder: next(filter(None, map(part_of_folder, way)), None) for folder, way in ways.items()}
    if all(named.values()):
        for name in PART_NAMES[part]:
            yield [picture for folder, files in folders.items() if named[folder] == name for picture in files], name


def _described(entry: str, neighbours: Neighbours) -> list[Path]:
    """The pictures of a data.yaml's entry: a folder, or a text file that lists them."""
    found = _located(neighbours.root, entry)
    if found is None or found.is_dir():
        return pictures_in(found, neighbours) if found else []
    pictures = []
    for number, line in numbered_lines(found):
        if not (picture := _located(found.parent, line) or _located(neighbours.root, line)):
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
