"""Finds the files that belong to a picture, and reads them as text."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from flawline.errors import InputError

MAX_LABEL_FILE_MB = 16
MAX_COLLECTION_MB = 512  # one file that labels every picture
PICTURE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages", "photos", "pictures", "frames"})
LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "ann", "xml", "xmls"})
MASK_FOLDERS = frozenset({"masks", "mask", "ground_truth", "groundtruth", "gt", "segmentationclass"})
_LEVELS_UP = 3


class Neighbours:
    """Looks files up whatever their letter case, listing each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, Path]] = {}
        self._mirrors: dict[tuple[Path, frozenset[str]], list[Path]] = {}

    def listing(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            try:
                entries = sorted(folder.iterdir())
            except OSError:
                entries = []
            self._listings[folder] = {path.name.casefold(): path for path in entries if path.name[0] != "."}
        return self._listings[folder]

    def mirrors(self, folder: Path, names: frozenset[str]) -> list[Path]:
        """For `a/images/train` and the name `labels`: `a/images/train/labels`, `a/images/labels`, `a/labels/train`."""
        if (folder, names) not in self._mirrors:
            found = []
            for above in [folder, *folder.parents][: _LEVELS_UP + 1]:
                below = folder.relative_to(above).parts
                # A mirror stands in for the pictures' folder, or stands beside it and repeats its name.
                stands_in = not below or below[0].casefold() in PICTURE_FOLDERS or len(below) > 1
                for name in sorted(names & self.listing(above).keys()):
                    mirror = self.listing(above)[name]
                    found += [mirror.joinpath(*below), *([mirror.joinpath(*below[1:])] if stands_in else [])]
            self._mirrors[folder, names] = [path for path in dict.fromkeys(found) if path.is_dir()]
        return self._mirrors[folder, names]

    def find(self, folders: Collection[Path], names: Collection[str]) -> Path | None:
        found = (self.listing(folder).get(name.casefold()) for folder in folders for name in names)
        return next(filter(None, found), None)


def read_bytes(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> bytes:
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"{path}: over the limit of {limit_mb} MB for such a file. Split the data set.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def read_text(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> str:
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error


def numbered_lines(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments."""
    for number, line in enumerate(read_text(path, limit_mb).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield number, line.strip()


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, cause = first_line - 1 + getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
        raise InputError(f"{path}, line {line}: not valid JSON ({cause}). Export the labels again.") from error
