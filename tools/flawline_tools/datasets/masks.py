"""Mask pictures as labels."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.imaging.outlines import cropped
from flawline.types import Mask
from flawline_tools.datasets.mask_pictures import looks_like_a_photo, read_layers
from flawline_tools.datasets.names import MASK_ENDINGS, is_mask_folder, may_hold_masks
from flawline_tools.datasets.neighbours import Neighbours, refuse_shared
from flawline_tools.datasets.samples import Label

_WIDEST_GAP_PX = 8
_SUFFIXES = (".png", ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".ppm", ".tif", ".tiff", ".webp")


def find_masks(pictures: Sequence[Path], neighbours: Neighbours) -> dict[Path, Path]:
    known = set(pictures)
    folders: dict[Path, dict[str, Path]] = {}

    def masks_in(folder: Path) -> dict[str, Path]:
        if folder not in folders:
            files = [file for file in neighbours.listing(folder).values() if file not in known]
            kinds = ([file for file in files if file.suffix.lower() == suffix] for suffix in reversed(_SUFFIXES))
            folders[folder] = {file.stem.casefold(): file for kind in kinds for file in kind}
        return folders[folder]

    masks = {}
    for picture in pictures:
        near = filter(None, map(masks_in, [*neighbours.mirrors(picture.parent, may_hold_masks), picture.parent]))
        stems = (picture.stem.casefold(), picture.name.casefold())
        found = (files.get(stem + ending) for files in near for ending in ("", *MASK_ENDINGS) for stem in stems)
        if mask := next(filter(None, found), None):
            masks[picture] = mask
    previews = {folder for folder, mask in {mask.parent: mask for mask in masks.values()}.items() if _is_preview(mask)}
    masks = {picture: mask for picture, mask in masks.items() if mask.parent not in previews}
    refuse_shared(masks)
    for picture, mask in masks.items():
        if (size := neighbours.size(mask)) != (wanted := neighbours.size(picture)):
            raise InputError(
                f"{mask}: {size[0]} x {size[1]} pixels, but its picture has {wanted[0]} x {wanted[1]}. Save both alike."
            )
    return masks


def labels_of_mask(path: Path, name: str) -> list[Label]:
    """One label for each shape. `name` is for those that no legend names."""
    return [label for named, layer in read_layers(path).items() for label in _labels(layer, named or name)]


def _is_preview(mask: Path) -> bool:
    """A folder called `annotations` may hold photos with the labels drawn in."""
    if not looks_like_a_photo(mask):
        return False
    if any(map(is_mask_folder, mask.parts[-3:])):
        raise InputError(f"{mask}: it lies where a mask would, but is a photo. Paint defects in white on plain black.")
    return True


def _labels(mask: Mask, name: str) -> list[Label]:
    """Specks a few pixels apart are one defect."""
    if not mask.any():
        return []
    joined = cv2.dilate(mask.view(np.uint8), np.ones((_WIDEST_GAP_PX + 1,) * 2, np.uint8))
    _, shapes, extents, _ = cv2.connectedComponentsWithStats(joined, connectivity=8)
    labels = []
    for index, (left, top, width, height, _) in enumerate(extents[1:].tolist(), 1):
        area = np.s_[top : top + height, left : left + width]
        box_px, _ = cropped((shapes[area] == index) & mask[area], left, top)
        labels.append(Label(name, box_px))
    return labels
