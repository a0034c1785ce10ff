"""Tells a data set's photos from the masks and previews that lie among them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from flawline.files.images import list_images
from flawline_tools.datasets.mask_pictures import looks_like_a_photo
from flawline_tools.datasets.names import (
    MASK_ENDINGS,
    PICTURE_FOLDERS,
    PREVIEW_ENDINGS,
    is_preview_folder,
    may_hold_masks,
)
from flawline_tools.datasets.neighbours import Neighbours


def pictures_in(root: Path, neighbours: Neighbours) -> list[Path]:
    pictures = [
        picture
        for folder, files in by_folder(list_images(root)).items()
        if not _is_set_aside(folder, root, files[0], neighbours)
        for picture in _without_companions(files)
    ]
    return sorted(pictures, key=lambda path: path.parts)


def by_folder(files: Iterable[Path]) -> dict[Path, list[Path]]:
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    return folders


def _is_set_aside(folder: Path, root: Path, example: Path, neighbours: Neighbours) -> bool:
    """A name alone does not decide: `label` and `solder_mask` may be classes, and `annotations` may hold everything."""
    names = folder.relative_to(root).parts
    for depth, name in enumerate(names):
        if is_preview_folder(name):
            return True
        if may_hold_masks(name):
            if neighbours.has_picture_folder(root.joinpath(*names[:depth])):
                return True
            if PICTURE_FOLDERS.isdisjoint(below.casefold() for below in names[depth:]):
                return not looks_like_a_photo(example)
    return False


def _without_companions(files: list[Path]) -> list[Path]:
    """Leaves out `a_mask.png` and `a_viz.jpg` beside `a.jpg`, and `a.png` if that is its mask."""
    by_stem = defaultdict(list)
    for file in files:
        by_stem[file.stem.casefold()].append(file)
    endings, kept = MASK_ENDINGS + PREVIEW_ENDINGS, []
    for stem, twins in by_stem.items():
        if not (stem.endswith(endings) and any(stem[: -len(end)] in by_stem for end in endings if stem.endswith(end))):
            kept += twins if len(twins) == 1 else [twin for twin in twins if looks_like_a_photo(twin)] or twins
    return kept
