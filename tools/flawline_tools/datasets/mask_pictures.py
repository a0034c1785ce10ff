"""The values of a mask picture: which pixels are defects, and of which class."""

import re
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from flawline.errors import InputError
from flawline.files.images import open_picture
from flawline.types import Mask
from flawline_tools.datasets.label_files import numbered_lines

_VOC_VOID = (224, 224, 192)  # the border that VOC and labelme draw round shapes, or their value 255
_MOST_CLASS_LEVELS = 12  # a mask with more was smoothed or once a JPEG, and has faint specks
_HIGHEST_INDEX = 64  # values that stay below this count classes or instances, and are no brightness
_NEARLY_BLACK = 2  # what JPEG makes of an empty mask
_HALO_PX, _HALO_SHARE = 9, 0.2
_PLAIN_SHARE, _PLAIN_LEVELS = 0.75, 8


def read_mask(path: Path) -> Mask:
    return np.logical_or.reduce(list(read_layers(path).values()))


def read_layers(path: Path) -> dict[str | None, Mask]:
    """Each class's pixels, where a legend names them. The key None holds defects with no name, and is always there."""
    with open_picture(path) as picture:
        if legend := _legend_near(path):
            return _by_legend(picture, legend, path)
        return {None: _shapes(_strength(picture), lossy=path.suffix.lower() in (".jpg", ".jpeg"))}


def looks_like_a_photo(path: Path) -> bool:
    """Most of a mask has one of a few values, also after JPEG. Grain and noise spread a photo over many."""
    with open_picture(path) as picture:
        if picture.mode in ("1", "P"):
            return False
        values = _strength(picture)[::3, ::3]
    counts = np.sort(np.unique(values[values > 0.03 * values.max()], return_counts=True)[1])
    return bool(counts[:-_PLAIN_LEVELS].sum() > (1 - _PLAIN_SHARE) * values.size)


def _strength(picture: PIL.Image.Image) -> np.ndarray:
    if picture.mode in ("1", "L") and not picture.has_transparency_data:
        return np.asarray(picture.convert("L"))
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture, np.float32)
    red, green, blue, alpha = cv2.split(np.asarray(picture.convert("RGBA")))
    if not alpha.all():  # shapes painted on a clear layer, in any colour
        return alpha
    strength = np.maximum(np.maximum(red, green), blue)
    strength[(red == _VOC_VOID[0]) & (green == _VOC_VOID[1]) & (blue == _VOC_VOID[2])] = 0
    return strength


def _shapes(strength: np.ndarray, lossy: bool) -> Mask:
    """A soft edge is cut at half its shape's height, so that neither a halo counts nor a darker class is lost."""
    painted, highest = strength > 0, strength.max()
    if highest <= _NEARLY_BLACK and painted.mean() > _PLAIN_SHARE:
        return np.zeros_like(painted)
    if 1 < highest <= _HIGHEST_INDEX or (highest <= 1 and strength.dtype == np.uint8):
        return painted & (not lossy)
    values = strength[painted]
    if (values == highest).all():
        return painted
    above_half = strength > cv2.dilate(strength, np.ones((_HALO_PX, _HALO_PX), np.uint8)) / 2
    if lossy or len(np.unique(values)) > _MOST_CLASS_LEVELS:
        return above_half & (strength > _HALO_SHARE * highest)
    # A darker class that touches a brighter one is level, where a soft edge slopes.
    level = painted & (cv2.dilate(strength, None) == cv2.erode(strength, None))
    return above_half | cv2.dilate(level.view(np.uint8), None).view(bool)


def _legend_near(mask: Path) -> Path | None:
    """CVAT's labelmap.txt or labelme's class_names.txt, which lie beside the folder SegmentationClass."""
    folder = next((above for above in mask.parents if above.name.casefold().startswith("segmentationclass")), None)
    names = ("labelmap.txt", "class_names.txt") if folder else ("labelmap.txt",)
    return next(filter(Path.is_file, ((folder or mask.parent).parent / name for name in names)), None)


def _by_legend(picture: PIL.Image.Image, legend: Path, path: Path) -> dict[str | None, Mask]:
    entries = [_entry(line, f"{legend}, line {number}") for number, line in numbered_lines(legend)]
    entries = [entry for entry in entries if entry[0] != "__ignore__"]
    by_number = picture.mode in ("L", "I", "I;16") or (picture.mode == "P" and legend.name != "labelmap.txt")
    if by_number:
        values, names = np.asarray(picture), {255: "background"} | dict(enumerate(name for name, _ in entries))
    else:
        values = np.asarray(picture.convert("RGB")).astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
        names = {0: "background", _packed(*_VOC_VOID): "background"}
        names |= {
            _voc_colour(index) if colour is None else colour: name for index, (name, colour) in enumerate(entries)
        }
    layers: dict[str | None, Mask] = {None: np.zeros(values.shape, bool)}
    for value in np.unique(values).tolist():
        if value not in names:
            shown = value if by_number else ",".join(map(str, value.to_bytes(3, "big")))
            raise InputError(f"{path}: {legend} names no class for its value {shown}. Export the masks again.")
        if names[value].strip("_").casefold() != "background":
            layers[names[value]] = layers.get(names[value], False) | (values == value)
    return layers


def _entry(line: str, place: str) -> tuple[str, int | None]:
    name, colour = [*line.split(":"), ""][:2]
    if not colour.strip():
        return name.strip(), None
    if not (levels := re.fullmatch(r"(\d{1,3}),(\d{1,3}),(\d{1,3})", colour.replace(" ", ""))):
        raise InputError(f"{place}: {colour[:40]!r} is no colour. Write the line as `knot:250,50,80::`.")
    return name.strip(), _packed(*map(int, levels.groups()))


def _packed(red: int, green: int, blue: int) -> int:
    return red << 16 | green << 8 | blue


def _voc_colour(index: int) -> int:
    """VOC's palette deals the bits of a class's number to red, green and blue in turn, from the highest bit down."""
    return _packed(*(sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(8)) for channel in range(3)))
