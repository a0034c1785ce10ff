"""Recognises a data set's format and reads it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from flawline.errors import InputError
from flawline.files.images import image_size
from flawline_tools.datasets import json_lines
from flawline_tools.datasets.coco import PictureFinder, is_coco, read_coco
from flawline_tools.datasets.label_files import LABEL_FOLDERS, PICTURE_FOLDERS, Neighbours
from flawline_tools.datasets.masks import find_mask, labels_of_mask
from flawline_tools.datasets.parts import Part, find_pictures, is_part_folder, parts_named_in, pictures_in
from flawline_tools.datasets.pieces import own_piece, piece_of
from flawline_tools.datasets.samples import Dataset, Label, Sample
from flawline_tools.datasets.voc import read_voc
from flawline_tools.datasets.yolo import NAME_LISTS, class_names_of, find_class_names, read_yolo


@dataclass(frozen=True)
class _Labelling:
    format: str
    labels: Mapping[Path, Sequence[Label]]
    classes: Sequence[str] = ()
    notes: Sequence[str] = ()
    image_classes: Mapping[Path, str] = field(default_factory=dict)


def read_dataset(path: Path, part: Part = "train", allow_unlabelled: bool = False) -> Dataset:
    """Read a folder, a data.yaml or a COCO file. Of one that has training and validation parts, read `part`."""
    source, neighbours = Path(path).resolve(), Neighbours()
    if not source.is_dir() and not (source.is_file() and source.suffix.lower() in (".yaml", ".yml", ".json")):
        raise InputError(f"{path}: not a data set. Name its folder, its data.yaml or its COCO file.")
    if source.is_file() and source.suffix.lower() == ".json":
        pictures, part_name, labelling = _named_by_coco(source)
    else:
        pictures, part_name = find_pictures(source, part, neighbours)
        labelling = None
    if not pictures:
        raise InputError(f"{path}: it holds no pictures. Name the folder that holds the pictures and their labels.")
    masks = {picture: mask for picture in pictures if (mask := find_mask(picture, neighbours))}
    labelling = labelling or _recognise(source, pictures, masks, part_name, neighbours)
    if labelling is None and not allow_unlabelled:
        raise InputError(
            f"{path}: its pictures have no labels. Add YOLO, Pascal VOC or COCO labels or masks with the pictures' "
            "names, or sort the pictures into one folder for each class."
        )
    labelling = labelling or _Labelling("no labels", {}, notes=["Every picture counts as clear."])
    samples = _samples(pictures, labelling, masks)
    seen = {label.name for sample in samples for label in sample.labels} | set(labelling.image_classes.values())
    classes = tuple(dict.fromkeys([*labelling.classes, *sorted(seen)]))
    name = labelling.format + (" with masks" if masks and labelling.format != "masks" else "")
    return Dataset(classes, samples, name, str(path), part_name, tuple(labelling.notes))


def _recognise(
    source: Path, pictures: list[Path], masks: Mapping[Path, Path], part_name: str | None, neighbours: Neighbours
) -> _Labelling | None:
    root = source if source.is_dir() else source.parent
    folder_classes = _folder_classes(root, pictures, part_name)
    return (
        _from_label_files(source, pictures, neighbours)
        or _from_coco(pictures, neighbours)
        or _from_masks(masks, folder_classes)
        or _from_json_lines(pictures, neighbours)
        or _from_class_folders(pictures, folder_classes)
    )


def _samples(pictures: list[Path], labelling: _Labelling, masks: Mapping[Path, Path]) -> tuple[Sample, ...]:
    samples = [
        Sample(
            p,
            tuple(dict.fromkeys(labelling.labels.get(p, ()))),
            piece_of(p),
            labelling.image_classes.get(p),
            masks.get(p),
        )
        for p in pictures
        if not labelling.image_classes or p in labelling.image_classes
    ]
    pieces = defaultdict(set)
    for sample in samples:
        pieces[sample.image_class].add(sample.piece)
    # A prefix that a whole class has to itself, as in type1/type1_07.jpg, names the class and not a piece.
    classes_per_piece = Counter(piece for found in pieces.values() for piece in found)
    return tuple(
        replace(s, piece=own_piece(s.path))
        if s.image_class and len(pieces[s.image_class]) == 1 and classes_per_piece[s.piece] == 1
        else s
        for s in samples
    )


def _from_label_files(source: Path, pictures: list[Path], neighbours: Neighbours) -> _Labelling | None:
    """YOLO and Pascal VOC, which have a file for each picture."""
    files = {}
    for picture in pictures:
        folders = [*neighbours.mirrors(picture.parent, LABEL_FOLDERS), picture.parent]
        if file := neighbours.find(folders, [f"{picture.stem}.txt", f"{picture.stem}.xml"]):
            files[picture] = file
    if not files:
        return None
    yolo = {picture: file for picture, file in files.items() if file.suffix.lower() == ".txt"}
    names = class_names_of(source) if source.is_file() else {}
    if yolo and not names:
        names = find_class_names(next(iter(yolo.values())).parent, neighbours)
    labels = {
        picture: read_yolo(file, image_size(picture), names) if picture in yolo else read_voc(file, image_size(picture))
        for picture, file in files.items()
    }
    notes = _orphan_notes(set(files.values()), neighbours)
    if yolo and not names:
        notes.append("No data.yaml or classes.txt names the classes, so they are called class_0, class_1 and so on.")
    return _Labelling("YOLO" if yolo else "Pascal VOC", labels, list(names.values()), notes)


def _orphan_notes(used: set[Path], neighbours: Neighbours) -> list[str]:
    """A label file that matches no picture may mean a renamed picture, which would then count as clear."""
    suffixes = {file.suffix.lower() for file in used}
    orphans = [
        file
        for folder in sorted({file.parent for file in used})
        for name, file in neighbours.listing(folder).items()
        if file.suffix.lower() in suffixes and file not in used and name not in NAME_LISTS and "readme" not in name
    ]
    return [f"Label files that match none of these pictures: {len(orphans)}, such as {orphans[0]}."] if orphans else []


def _folders_near(pictures: list[Path]) -> list[Path]:
    """The pictures' folders, and those above them as far as their names show that they belong to the data set."""
    folders = dict.fromkeys(picture.parent for picture in pictures)
    for folder in list(folders):
        while folder.name.casefold() in PICTURE_FOLDERS | {"data", "default"} or is_part_folder(folder.name):
            folder = folder.parent
            folders[folder] = None
    return list(folders)


def _from_coco(pictures: list[Path], neighbours: Neighbours) -> _Labelling | None:
    near = _folders_near(pictures)
    near += [inner for folder in near if (inner := neighbours.find([folder], ["annotations"]))]
    files = [file for folder in near for name, file in neighbours.listing(folder).items() if name.endswith(".json")]
    files = [file for file in files if not file.name.startswith(("captions", "person_keypoints")) and is_coco(file)]
    labels: dict[Path, list[Label]] = {}
    classes, notes = [], []
    for file in files:
        # Parts may number their pictures alike, so a file speaks only for pictures of the part that it names.
        own = [picture for picture in pictures if not _other_part(file, picture)]
        beside = [picture for picture in own if picture.is_relative_to(file.parent)]
        names, found, missing = read_coco(file, PictureFinder(beside or own))
        labels = found | labels
        classes += names
        if found and missing:
            notes.append(f"{file} names {missing} pictures that are not here.")
    return _Labelling("COCO", labels, classes, notes) if labels else None


def _other_part(file: Path, picture: Path) -> bool:
    of_file = parts_named_in(file.stem)
    of_picture = {part for name in picture.parts[-3:-1] if is_part_folder(name) for part in parts_named_in(name)}
    return bool(of_file and of_picture and not of_file & of_picture)


def _named_by_coco(file: Path) -> tuple[list[Path], None, _Labelling | None]:
    root = file.parent.parent if file.parent.name.casefold() in LABEL_FOLDERS else file.parent
    nearby = [picture for picture in pictures_in(root) if not _other_part(file, picture)]
    classes, labels, missing = read_coco(file, PictureFinder(nearby))
    notes = [f"{file} names {missing} pictures that are not here."] if missing else []
    return sorted(labels), None, _Labelling("COCO", labels, classes, notes)


def _from_masks(masks: Mapping[Path, Path], folder_classes: Mapping[Path, str]) -> _Labelling | None:
    labels = {picture: labels_of_mask(mask, folder_classes.get(picture, "defect")) for picture, mask in masks.items()}
    return _Labelling("masks", labels) if masks else None


def _from_json_lines(pictures: list[Path], neighbours: Neighbours) -> _Labelling | None:
    file = neighbours.find(_folders_near(pictures), json_lines.FILE_NAMES)
    labels = json_lines.read_json_lines(file, PictureFinder(pictures)) if file else {}
    return _Labelling("JSON lines", labels) if labels else None


def _from_class_folders(pictures: list[Path], folder_classes: Mapping[Path, str]) -> _Labelling | None:
    loose = len(pictures) - len(folder_classes)
    notes = [f"Pictures in no class's folder were left out: {loose}."] if loose else []
    return _Labelling("class folders", {}, notes=notes, image_classes=folder_classes) if folder_classes else None


def _folder_classes(root: Path, pictures: list[Path], part_name: str | None) -> dict[Path, str]:
    """Each picture's first folder below the root that is not part of the layout."""
    layout = PICTURE_FOLDERS | {(part_name or "").casefold()}
    below = {
        picture: [name for name in picture.relative_to(root).parts[:-1] if name.casefold() not in layout]
        for picture in pictures
        if picture.is_relative_to(root)
    }
    # An unpacked archive often adds a folder round everything.
    while all(len(names) > 1 for names in below.values()) and len({names[0] for names in below.values()}) == 1:
        below = {picture: names[1:] for picture, names in below.items()}
    return {picture: names[0] for picture, names in below.items() if names}
