"""Reads a data set: its part's pictures, their labels, and the pieces that they show."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flawline.errors import InputError
from flawline_tools.datasets.doubts import counted, label_doubts, mask_doubts, refuse_unread_labels, strays
from flawline_tools.datasets.formats import MASKS, Labelling, folders_near, named_by, recognise
from flawline_tools.datasets.mask_pictures import read_mask
from flawline_tools.datasets.masks import find_masks
from flawline_tools.datasets.names import (
    PICTURE_FOLDERS,
    Part,
    is_label_folder,
    names_clear_surface,
    names_defects,
    part_of_folder,
)
from flawline_tools.datasets.neighbours import Neighbours
from flawline_tools.datasets.parts import find_pictures, part_doubts, unwrapped
from flawline_tools.datasets.pictures import by_folder
from flawline_tools.datasets.pieces import own_piece, piece_of
from flawline_tools.datasets.samples import Dataset, Sample

_COLLECTIONS = (".json", ".xml")


def read_dataset(path: Path, part: Part = "train", allow_unlabelled: bool = False) -> Dataset:
    """Read a folder, a data.yaml, or a COCO or CVAT file. Of one with training and validation parts, read `part`."""
    source, neighbours = _source(path)
    is_collection = source.is_file() and source.suffix.lower() in _COLLECTIONS
    labelling = named_by(source, neighbours) if is_collection else None
    pictures, part_name = (sorted(labelling.labels), None) if labelling else find_pictures(source, part, neighbours)
    if not pictures:
        raise InputError(f"{path}: it holds no pictures. Name the folder that holds the pictures, and any labels.")
    masks, folder_classes = find_masks(pictures, neighbours), _folder_classes(neighbours.root, pictures, part_name)
    doubts = mask_doubts(masks, needed=not allow_unlabelled)
    labelling = labelling or recognise(source, pictures, masks, folder_classes, neighbours)
    if labelling and (not labelling.tags or any(labelling.labels.values())):
        samples, notes = _labelled(pictures, labelling, masks, folder_classes, neighbours)
    else:
        if not labelling:
            _check_unlabelled(pictures, set(folder_classes.values()), part_name, neighbours)
        labelling = labelling or Labelling("class folders" if folder_classes else "no labels", {}, tags=folder_classes)
        if not labelling.tags and not allow_unlabelled:
            raise InputError(
                f"{path}: its pictures have no labels. Add YOLO, Pascal VOC, COCO, CVAT or labelme labels or masks "
                "with the pictures' names, or sort the pictures into one folder for each class."
            )
        samples, notes = _classed(pictures, labelling.tags)
    if not is_collection:
        notes += part_doubts(source, part, part_name, pictures, neighbours)
    seen = {label.name for s in samples for label in s.labels} | {s.image_class for s in samples if s.image_class}
    classes = tuple(dict.fromkeys([*labelling.classes, *sorted(seen)]))
    name = labelling.format + (" with masks" if masks and labelling.format != MASKS else "")
    return Dataset(classes, tuple(samples), name, str(path), part_name, (*labelling.notes, *doubts, *notes))


def _source(path: Path) -> tuple[Path, Neighbours]:
    source = Path(path).resolve()
    if source.is_dir():
        source = unwrapped(source, Neighbours(source))
        return source, Neighbours(source)
    if not (source.is_file() and source.suffix.lower() in (".yaml", ".yml", *_COLLECTIONS)):
        raise InputError(f"{path}: not a data set. Name its folder, its data.yaml, or its COCO or CVAT file.")
    in_label_folder = source.suffix.lower() in _COLLECTIONS and is_label_folder(source.parent.name)
    return source, Neighbours(source.parent.parent if in_label_folder else source.parent)


def _check_unlabelled(pictures: list[Path], classes: set[str], part_name: str | None, neighbours: Neighbours) -> None:
    if classes and all(map(names_clear_surface, classes)):
        return
    ways = {
        folder: folder.relative_to(neighbours.root).parts
        for folder in folders_near(pictures, neighbours)
        if folder.is_relative_to(neighbours.root)
    }
    # Labels outside a part may all be the other part's.
    own = [folder for folder, way in ways.items() if not part_name or len(classes) > 1 or any(map(part_of_folder, way))]
    refuse_unread_labels(own, pictures, len(classes) > 1, neighbours)


def _labelled(
    pictures: list[Path],
    labelling: Labelling,
    masks: Mapping[Path, Path],
    folder_classes: Mapping[Path, str],
    neighbours: Neighbours,
) -> tuple[list[Sample], list[str]]:
    """A picture with no label is clear, unless its folder, its tag or its mask says otherwise."""
    labels, stray = labelling.labels, strays(pictures, labelling.labels, neighbours.root)
    if not any(map(names_clear_surface, set(folder_classes.values()))):  # they may be batches, unless they name masks
        by_masks = labelling.format == MASKS
        named = set(filter(names_defects, set(folder_classes.values())))
        folder_classes = {
            each: name for each, name in folder_classes.items() if name in named or (by_masks and each not in labels)
        }
    defective = {
        each for each, name in [*folder_classes.items(), *labelling.tags.items()] if not names_clear_surface(name)
    }
    if labelling.format != MASKS:
        defective |= {each for each, mask in masks.items() if not labels.get(each) and read_mask(mask).any()}
    unmarked = {each for each in defective if not labels.get(each)} - stray
    samples = [
        Sample(each, tuple(dict.fromkeys(labels.get(each, ()))), piece_of(each), None, masks.get(each))
        for each in pictures
        if each not in stray and each not in unmarked
    ]
    if not samples:
        raise InputError(f"{pictures[0]}: no label marks the defect that its folder or tag tells of. Label it.")
    unlisted = [sample.path for sample in samples if labelling.lists_pictures and sample.path not in labels]
    return samples, [
        *counted("Left out, as previews or as no part of the labelled pictures", stray),
        *counted("Left out, since their folder, tag or mask tells of a defect that no label marks", unmarked),
        *counted("Not named in the labels, and counted as clear", unlisted),
        *label_doubts(samples, neighbours),
    ]


def _classed(pictures: list[Path], classes: Mapping[Path, str]) -> tuple[list[Sample], list[str]]:
    if not classes:
        return [Sample(each, (), piece_of(each)) for each in pictures], ["Every picture counts as clear."]
    samples = [Sample(each, (), piece_of(each), classes[each]) for each in pictures if each in classes]
    pieces = defaultdict(set)
    for sample in samples:
        pieces[sample.image_class].add(sample.piece)
    # A prefix that a whole class has to itself, as in type1/type1_07.jpg, names the class and not a piece.
    classes_per_piece = Counter(piece for found in pieces.values() for piece in found)
    samples = [
        replace(s, piece=own_piece(s.path)) if len(pieces[s.image_class]) == 1 == classes_per_piece[s.piece] else s
        for s in samples
    ]
    return samples, counted("Left out, as they have no class", [each for each in pictures if each not in classes])


def _folder_classes(root: Path, pictures: list[Path], part_name: str | None) -> dict[Path, str]:
    """Each picture's first folder below the root that is not part of the layout."""
    folders = {folder: files for folder, files in by_folder(pictures).items() if folder.is_relative_to(root)}
    ways = {folder: list(folder.relative_to(root).parts) for folder in folders}
    # Folders that all pictures share name no class, unless they hold the pictures themselves.
    while all(len(way) > 1 for way in ways.values()) and len({way[0] for way in ways.values()}) == 1:
        part_name = None if part_of_folder(next(iter(ways.values()))[0]) else part_name
        ways = {folder: way[1:] for folder, way in ways.items()}
    classes: dict[Path, str] = {}
    for folder, way in ways.items():
        part = next(filter(part_of_folder, way), None) if part_name else None
        if names := [name for name in way if name != part and name.casefold() not in (*PICTURE_FOLDERS, "default")]:
            classes |= dict.fromkeys(folders[folder], names[0])
    return classes
