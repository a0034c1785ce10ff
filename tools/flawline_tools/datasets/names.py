"""What the names of a data set's folders and files say."""

import re
from functools import lru_cache
from typing import Literal

Part = Literal["train", "val"]
PART_NAMES = {
    "train": ("train", "training", "teach", "trainval"),
    "val": ("val", "valid", "validation", "test", "testing"),
}
PICTURE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages", "photos", "pictures", "frames"})
MASK_ENDINGS = ("_mask", "-mask", ".mask", "_gt", "-gt", "_label", "-label", "_seg", "_segmentation")
PREVIEW_ENDINGS = ("_viz", "_vis", "_overlay", "_preview", "_annotated")

_PART_FOLDER = re.compile(r"(?:(?:obj|images|img)[-_ ])?([a-z]+?)(?:[-_ ]?(?:\d{4}|set|data|dir|images|imgs))?")
_LABEL_WORDS = frozenset({"labels", "label", "annotations", "annotation", "ann", "xml", "xmls"})
_MASK_FOLDER = re.compile(r"(?<![a-z])(masks?|gt|ground[-_ ]?truths?|segmentations?|segmentationclass(png)?)(?![a-z])")
_PREVIEW_FOLDER = re.compile(r"visuali[sz]ation|segmentationobject|(?<![a-z])viz(?![a-z])")
_FILLERS = PICTURE_FOLDERS | {"dir", "folder", "samples", "parts", "pieces"}
_CLEAR = re.compile("(good|ok|clear|clean|normal|pass|background|non?defect(ive)?|defectfree|free|negative)s?")
_DEFECTIVE = re.compile("bad|ng|n(ot)?ok|defect(s|ive)?|abnormal|anomal(y|ies|ous)|reject(s|ed)?|fail(ed)?|faulty")


def part_of_folder(name: str) -> str | None:
    """`valid` for `valid`, `obj_Valid_data` or `valid2017`."""
    match = _PART_FOLDER.fullmatch(name.casefold())
    return match[1] if match and any(match[1] in names for names in PART_NAMES.values()) else None


@lru_cache(maxsize=1024)
def parts_named_in(name: str) -> frozenset[str]:
    """`instances_val2017` names `val`; `oval` and `valve` name none."""
    found = re.findall(r"(?<![a-z])(train|val|test)(?:id|idation|ing|set)?(?![a-z])", name.casefold())
    return frozenset(found)


def is_label_folder(name: str) -> bool:
    """`labels`, and `train_labels` too."""
    words = [word for word in _words(name) if not parts_named_in(word) and word not in ("dir", "folder")]
    return len(words) == 1 and words[0] in _LABEL_WORDS


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.search(name.casefold())) and not is_preview_folder(name)


def is_plainly_named(name: str) -> bool:
    """`masks` and `val_labels` are; `solder_mask` and `gt_line2` may be the folders of another project."""
    words = [word for word in _words(name) if not parts_named_in(word) and word not in _FILLERS]
    return is_label_folder(name) or bool(_MASK_FOLDER.fullmatch("".join(words)))


def may_hold_masks(name: str) -> bool:
    return is_mask_folder(name) or is_label_folder(name)


def is_preview_folder(name: str) -> bool:
    """Of those that labelme and VOC write: pictures with the labels drawn in, and masks by instance."""
    return bool(_PREVIEW_FOLDER.search(name.casefold()))


@lru_cache(maxsize=1024)
def names_clear_surface(class_name: str) -> bool:
    """Whether a class folder's name says that its pictures show no defect."""
    return bool(_CLEAR.fullmatch(_without_fillers(class_name)))


def names_defects(folder_name: str) -> bool:
    """Whether a folder's name says that its pictures show some defect. Other names may be those of batches."""
    return bool(_DEFECTIVE.fullmatch(_without_fillers(folder_name)))


def _without_fillers(name: str) -> str:
    return "".join(word for word in _words(name) if word not in _FILLERS)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())
