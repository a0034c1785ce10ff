"""Mask pictures as labels: whatever is not black is a defect."""

from pathlib import Path

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.files.images import IMAGE_SUFFIXES, image_size
from flawline_tools.datasets.label_files import MASK_FOLDERS, Neighbours
from flawline_tools.datasets.samples import Label, read_mask

MASK_ENDINGS = ("_mask", "-mask", "_gt", "_label")
_SUFFIXES = sorted(IMAGE_SUFFIXES, key=lambda suffix: (suffix != ".png", suffix))


def find_mask(picture: Path, neighbours: Neighbours) -> Path | None:
    mirrors = neighbours.mirrors(picture.parent, MASK_FOLDERS | {"labels", "annotations"})
    marked = [picture.stem + ending + suffix for ending in MASK_ENDINGS for suffix in _SUFFIXES]
    mask = neighbours.find(mirrors, [picture.stem + suffix for suffix in _SUFFIXES])
    mask = mask or neighbours.find([*mirrors, picture.parent], marked)
    if mask and (size := image_size(mask)) != (wanted := image_size(picture)):
        raise InputError(
            f"{mask}: {size[0]} x {size[1]} pixels, but its picture has {wanted[0]} x {wanted[1]}. Save both alike."
        )
    return mask


def labels_of_mask(path: Path, name: str) -> list[Label]:
    """One label for each connected shape."""
    _, _, shapes, _ = cv2.connectedComponentsWithStats(read_mask(path).view(np.uint8), connectivity=8)
    return [Label(name, (x, y, x + width, y + height)) for x, y, width, height, _ in shapes[1:].tolist()]
