"""Questions what was read: pictures that only seem clear, and labels that cannot be right."""

import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from flawline.errors import InputError
from flawline_tools.datasets.mask_pictures import read_mask
from flawline_tools.datasets.names import (
    MASK_ENDINGS,
    PICTURE_FOLDERS,
    may_hold_masks,
    names_clear_surface,
    part_of_folder,
)
from flawline_tools.datasets.neighbours import Neighbours
from flawline_tools.datasets.pictures import by_folder
from flawline_tools.datasets.samples import Sample
from flawline_tools.datasets.yolo import NAME_LISTS

_LARGE_SHARE, _WHOLE_SHARE = 0.5, 0.9
_LABEL_COLLECTION = re.compile(r".*(annotat|label|_classes|via_|coco|project-).*\.(csv|json|jsonl|ndjson|xml)")


def counted(what: str, files: Collection[Path]) -> list[str]:
    """A note, if there are any."""
    return [f"{what}: {len(files)}, such as {min(files)}."] if files else []


def strays(pictures: Sequence[Path], labelled: Collection[Path], root: Path) -> set[Path]:
    """The pictures of folders with no label at all that repeat the labelled ones' names, or lie outside `images`."""

    def way(folder: Path) -> set[str]:
        return {name.casefold() for name in folder.parts[len(root.parts) :]}

    stems, used = {picture.stem.casefold() for picture in labelled}, by_folder(labelled)
    kept_together = all(way(folder) & PICTURE_FOLDERS for folder in used)
    found: set[Path] = set()
    for folder, files in by_folder(pictures).items():
        if folder not in used and not any(map(names_clear_surface, way(folder))):
            repeats = sum(file.stem.casefold() in stems for file in files) > len(files) / 2
            if repeats or (kept_together and not way(folder) & PICTURE_FOLDERS):
                found.update(files)
    return found


def orphans(used: Collection[Path], pictures: Iterable[Path], neighbours: Neighbours) -> list[Path]:
    """A label file or mask that matches no picture may mean a renamed picture, which would then count as clear."""
    suffixes, folders = {file.suffix.lower() for file in used}, by_folder(used)
    beside = (file for folder in by_folder(pictures) for file in neighbours.listing(folder).values())
    others = [file for folder in folders for file in neighbours.listing(folder).values() if file not in used]
    others = [
        file
        for file in others
        if file.suffix.lower() in suffixes
        and file.name.casefold() not in NAME_LISTS
        and not ("readme" in file.name.casefold() or part_of_folder(file.stem))
    ]
    if not others:
        return []
    # Those of another part's pictures are not lost.
    stems = {file.stem.casefold() for file in beside if file.suffix.lower() not in (".txt", ".xml", ".json")}
    return [
        file
        for file in others
        if not any(file.stem.casefold().removesuffix(end) in stems for end in ("", *MASK_ENDINGS))
    ]


def refuse_unread_labels(
    folders: Iterable[Path], pictures: Iterable[Path], has_classes: bool, neighbours: Neighbours
) -> None:
    """For pictures in which no labels were found, before they are taken for clear or classed by their folders."""
    own = by_folder(pictures)
    for path in (path for folder in folders for path in neighbours.listing(folder).values()):
        if may_hold_masks(path.name) and neighbours.listing(path):
            is_unread = not any(folder.is_relative_to(path) for folder in own)
        else:
            is_unread = not has_classes and bool(_LABEL_COLLECTION.fullmatch(path.name.casefold()))
        if is_unread:
            raise InputError(
                f"{path}: it seems to hold labels, but none fits a picture. Give labels their pictures' names, and "
                "export them as YOLO, Pascal VOC, COCO, CVAT or labelme; or move it away."
            )


def mask_doubts(masks: Mapping[Path, Path], needed: bool) -> list[str]:
    """Masks that are all empty or all whole were saved or understood wrongly. The first usual one ends the search."""
    large = {}
    for mask in masks.values():
        if (share := read_mask(mask).mean()) > _LARGE_SHARE:
            large[mask] = share
        elif share:
            return []
    if large and statistics.median(large.values()) > _WHOLE_SHARE:
        raise InputError(
            f"{max(large, key=large.__getitem__)}: this and the other masks mark nearly all of their pictures. Paint "
            "defects on black, or name the background's colour in a labelmap.txt. Or use class folders."
        )
    if masks and not large and needed:
        raise InputError(
            f"{min(masks.values())}: this and every other mask is empty. Export them again, as PNG. If all the "
            "pictures are clear, put them in a folder called good, with no masks."
        )
    return counted("Every mask marks most of its picture, and may be inverted", large)


def label_doubts(samples: Sequence[Sample], neighbours: Neighbours) -> Iterator[str]:
    labelled = {sample.path for sample in samples if sample.labels}
    if not labelled:
        yield "The labels mark no defect in any picture. If there are some, export the labels again."
    elif all(_fills_its_picture(sample, neighbours) for sample in samples if sample.labels):
        yield "Every defect fills its whole picture. If they are smaller, the labels are wrong."
    if turned := labelled.intersection(neighbours.turned):
        yield (
            f"Pictures with an EXIF turn: {len(turned)}, such as {min(turned)}. Their labels are taken to be for the "
            "upright picture, but may be for the unturned pixels. If they miss their defects, remove the EXIF turn."
        )


def _fills_its_picture(sample: Sample, neighbours: Neighbours) -> bool:
    width, height = neighbours.size(sample.path)
    boxes = (label.box_px for label in sample.labels)
    return all((right - left) * (bottom - top) > _WHOLE_SHARE * width * height for left, top, right, bottom in boxes)
