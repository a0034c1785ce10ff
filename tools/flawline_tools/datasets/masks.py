"""Mask pictures as labels: whatever is not black is a defect."""

from pathlib import Path

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.files.images import image_size
from flawline.imaging.outlines import cropped
from flawline_tools.datasets.label_files import MASK_FOLDERS, Neighbours
from flawline_tools.datasets.samples import Label, read_mask

MASK_ENDINGS = ("_mask", "-mask", "_gt", "_label")
_WIDEST_GAP_PX = 8
_SUFFIXES = (".png", ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".ppm", ".tif", ".tiff", ".webp")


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
    """One label for each shape; specks a few pixels apart are one defect."""
    mask = read_mask(path)
    joined = cv2.dilate(mask.view(np.uint8), np.ones((_WIDEST_GAP_PX + 1,) * 2, np.uint8))
    _, shapes, extents, _ = cv2.connectedComponentsWithStats(joined, connectivity=8)
    labels = []
    for index, (left, top, width, height, _) in enumerate(extents[1:].tolist(), 1):
        area = np.s_[top : top + height, left : left + width]
        box_px, _ = cropped((shapes[area] == index) & mask[area], left, top)
        labels.append(Label(name, box_px))
    return labels
