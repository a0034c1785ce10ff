"""Recognises the format of a data set's labels, and reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flawline_tools.datasets import json_lines
from flawline_tools.datasets.coco import is_coco, read_coco
from flawline_tools.datasets.cvat import is_cvat, read_cvat
from flawline_tools.datasets.doubts import counted, orphans
from flawline_tools.datasets.labelme import is_labelme, read_labelme
from flawline_tools.datasets.masks import labels_of_mask
from flawline_tools.datasets.names import PICTURE_FOLDERS, is_label_folder, part_of_folder, parts_named_in
from flawline_tools.datasets.neighbours import Neighbours, PictureFinder, in_other_part, refuse_shared
from flawline_tools.datasets.pictures import by_folder, pictures_in
from flawline_tools.datasets.samples import Label
from flawline_tools.datasets.voc import read_voc
from flawline_tools.datasets.yolo import Names, find_class_names, names_in, read_yolo

MASKS = "masks"
_ORPHANS = "Label files that match none of these pictures"


@dataclass(frozen=True)
class Labelling:
    format: str
    labels: Mapping[Path, Sequence[Label]]  # of each picture that the labels speak of, be it clear
    classes: Sequence[str] = ()
    notes: Sequence[str] = ()
    tags: Mapping[Path, str] = field(default_factory=dict)  # a class for the whole picture
    lists_pictures: bool = False  # whether the format names clear pictures too


def recognise(
    source: Path,
    pictures: list[Path],
    masks: Mapping[Path, Path],
    folder_classes: Mapping[Path, str],
    neighbours: Neighbours,
) -> Labelling | None:
    return (
        _from_yolo_or_voc(source, pictures, neighbours)
        or _from_coco(pictures, neighbours)
        or _from_cvat(pictures, neighbours)
        or _from_labelme(pictures, neighbours)
        or _from_masks(masks, folder_classes, neighbours)
        or _from_json_lines(pictures, neighbours)
    )


def named_by(file: Path, neighbours: Neighbours) -> Labelling:
    """From a COCO or CVAT file, which chooses its own pictures."""
    nearby = [
        each for each in pictures_in(neighbours.root, neighbours) if not in_other_part(parts_named_in(file.stem), each)
    ]
    finder = PictureFinder(nearby, neighbours)
    if file.suffix.lower() == ".xml":
        return _cvat_labelling(file, finder)
    classes, labels, missing = read_coco(file, finder)
    return Labelling("COCO", labels, classes, _missing_notes(file, missing))


def folders_near(pictures: list[Path], neighbours: Neighbours) -> list[Path]:
    """The pictures' folders, and those above them as far as they belong to the data set."""
    folders = dict.fromkeys(picture.parent for picture in pictures)
    for folder in list(folders):
        while (
            neighbours.root in folder.parents
            or folder.name.casefold() in PICTURE_FOLDERS | {"data", "default"}
            or part_of_folder(folder.name)
        ):
            folder = folder.parent
            folders[folder] = None
    return list(folders)


def _own_files(pictures: list[Path], suffixes: Sequence[str], neighbours: Neighbours) -> dict[Path, Path]:
    """Each picture's label file, where it has one."""
    files = {}
    for picture in pictures:
        folder, stem = picture.parent, picture.stem
        folders = [*neighbours.mirrors(folder, is_label_folder), folder]
        if file := neighbours.find(folders, [name + suffix for name in (stem, picture.name) for suffix in suffixes]):
            files[picture] = file
    refuse_shared(files)
    return files


def _collections(pictures: list[Path], suffix: str, neighbours: Neighbours) -> list[Path]:
    """Files near the pictures that may label many of them."""
    near = folders_near(pictures, neighbours)
    near += [inner for folder in near if (inner := neighbours.find([folder], ["annotations"]))]
    return [file for folder in near for name, file in neighbours.listing(folder).items() if name.endswith(suffix)]


def _finder_for(file: Path, pictures: list[Path], neighbours: Neighbours) -> PictureFinder:
    """Parts may number their pictures alike, so a file speaks only for pictures of the part that it names."""
    own = [picture for picture in pictures if not in_other_part(parts_named_in(file.stem), picture)]
    return PictureFinder([picture for picture in own if picture.is_relative_to(file.parent)] or own, neighbours)


def _missing_notes(file: Path, missing: int) -> list[str]:
    return [f"{file} names {missing} pictures that are not here."] if missing else []


def _from_yolo_or_voc(source: Path, pictures: list[Path], neighbours: Neighbours) -> Labelling | None:
    if not (files := _own_files(pictures, (".txt", ".xml"), neighbours)):
        return None
    yolo = {picture: file for picture, file in files.items() if file.suffix.lower() == ".txt"}
    given = names_in(source) if source.is_file() else Names()
    # labelImg writes a classes.txt into each folder, numbered in the order in which they were first used there.
    names = {
        folder: given if given.classes else find_class_names(folder, neighbours) for folder in by_folder(yolo.values())
    }
    classes = [name for each in names.values() or [given] for name in each.classes.values()]
    first = next((each for each in names.values() if each.classes), given)
    names = {folder: each if each.classes else first for folder, each in names.items()}
    labels = {
        picture: read_yolo(file, neighbours.size(picture), names[file.parent])
        if picture in yolo
        else read_voc(file, neighbours.size(picture))
        for picture, file in files.items()
    }
    notes = counted(_ORPHANS, orphans(set(files.values()), pictures, neighbours))
    if yolo and not classes:
        notes.append("No data.yaml or classes.txt names the classes, so they are called class_0, class_1 and so on.")
    return Labelling("YOLO" if yolo else "Pascal VOC", labels, classes, notes)


def _from_coco(pictures: list[Path], neighbours: Neighbours) -> Labelling | None:
    labels: dict[Path, list[Label]] = {}
    classes, notes = [], []
    for file in _collections(pictures, ".json", neighbours):
        if not file.name.startswith(("captions", "person_keypoints")) and is_coco(file):
            names, found, missing = read_coco(file, _finder_for(file, pictures, neighbours))
            labels = found | labels
            classes += names
            notes += _missing_notes(file, missing) if found else []
    return Labelling("COCO", labels, classes, notes, lists_pictures=True) if labels else None


def _from_cvat(pictures: list[Path], neighbours: Neighbours) -> Labelling | None:
    files = filter(is_cvat, _collections(pictures, ".xml", neighbours))
    found = [each for file in files if (each := _cvat_labelling(file, _finder_for(file, pictures, neighbours))).labels]
    labels = {picture: labels for each in reversed(found) for picture, labels in each.labels.items()}
    tags = {picture: tag for each in reversed(found) for picture, tag in each.tags.items()}
    classes = [name for each in found for name in each.classes]
    notes = [note for each in found for note in each.notes]
    return Labelling("CVAT", labels, classes, notes, tags, lists_pictures=True) if found else None


def _cvat_labelling(file: Path, finder: PictureFinder) -> Labelling:
    read = read_cvat(file, finder)
    return Labelling("CVAT", read.labels, read.classes, _missing_notes(file, read.missing), read.tags)


def _from_labelme(pictures: list[Path], neighbours: Neighbours) -> Labelling | None:
    files = {picture: file for picture, file in _own_files(pictures, [".json"], neighbours).items() if is_labelme(file)}
    read = {picture: read_labelme(file, neighbours.size(picture)) for picture, file in files.items()}
    labels = {picture: labels for picture, (labels, _) in read.items()}
    tags = {picture: tag for picture, (_, tag) in read.items() if tag}
    notes = counted(_ORPHANS, orphans(set(files.values()), pictures, neighbours))
    return Labelling("labelme", labels, notes=notes, tags=tags) if files else None


def _from_masks(
    masks: Mapping[Path, Path], folder_classes: Mapping[Path, str], neighbours: Neighbours
) -> Labelling | None:
    labels = {picture: labels_of_mask(mask, folder_classes.get(picture, "defect")) for picture, mask in masks.items()}
    notes = counted("Masks that match none of these pictures", orphans(set(masks.values()), masks, neighbours))
    return Labelling(MASKS, labels, notes=notes) if masks else None


def _from_json_lines(pictures: list[Path], neighbours: Neighbours) -> Labelling | None:
    file = neighbours.find(folders_near(pictures, neighbours), json_lines.FILE_NAMES)
    labels = json_lines.read_json_lines(file, PictureFinder(pictures, neighbours)) if file else {}
    return Labelling("JSON lines", labels, lists_pictures=True) if labels else None
