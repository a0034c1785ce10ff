"""Finds the files that belong to a picture."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from flawline.errors import InputError
from flawline.files.images import read_header
from flawline_tools.datasets.names import (
    PICTURE_FOLDERS,
    is_plainly_named,
    names_clear_surface,
    part_of_folder,
    parts_named_in,
)

_LEVELS_UP = 3


class Neighbours:
    """Looks files up whatever their letter case, listing each folder and opening each picture once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.turned: list[Path] = []  # pictures with an EXIF turn, of those whose size was asked for
        self._listings: dict[Path, dict[str, Path]] = {}
        self._mirrors: dict[tuple[Path, Callable[[str], bool]], list[Path]] = {}
        self._named: dict[tuple[Path, Callable[[str], bool]], list[Path]] = {}
        self._sizes: dict[Path, tuple[int, int]] = {}

    def listing(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            try:
                entries = sorted(folder.iterdir(), key=lambda path: path.name)
            except OSError:
                entries = []
            self._listings[folder] = {path.name.casefold(): path for path in entries if path.name[0] != "."}
        return self._listings[folder]

    def size(self, picture: Path) -> tuple[int, int]:
        if picture not in self._sizes:
            self._sizes[picture], is_turned = read_header(picture)
            self.turned += [picture] if is_turned else []
        return self._sizes[picture]

    def mirrors(self, folder: Path, is_named: Callable[[str], bool]) -> list[Path]:
        """For `a/images/train` and the name `labels`: `a/images/train/labels`, `a/images/labels`, `a/labels/train`."""
        if (folder, is_named) not in self._mirrors:
            found = [
                place
                for above in [folder, *folder.parents][: _LEVELS_UP + 1]
                for mirror in self._named_in(above, is_named)
                if not folder.is_relative_to(mirror)
                for place in self._places(mirror, folder.relative_to(above).parts)
            ]
            self._mirrors[folder, is_named] = [path for path in dict.fromkeys(found) if path.is_dir()]
        return self._mirrors[folder, is_named]

    def find(self, folders: Collection[Path], names: Collection[str]) -> Path | None:
        found = (self.listing(folder).get(name.casefold()) for folder in folders for name in names)
        return next(filter(None, found), None)

    def has_picture_folder(self, folder: Path) -> bool:
        return any(name in self.listing(folder) for name in PICTURE_FOLDERS)

    def _named_in(self, folder: Path, is_named: Callable[[str], bool]) -> list[Path]:
        if (folder, is_named) not in self._named:
            inside = folder.is_relative_to(self.root)
            entries = self.listing(folder).items()
            found = [path for name, path in entries if is_named(name) and (inside or is_plainly_named(name))]
            self._named[folder, is_named] = list(filter(Path.is_dir, found))
        return self._named[folder, is_named]

    def _places(self, mirror: Path, below: Sequence[str]) -> Iterator[Path]:
        """A mirror repeats the way down to the pictures, stands in for its first step, or holds all its files flat."""
        if of_part := parts_named_in(mirror.name):
            if any(of_part & parts_named_in(name) for name in below):
                yield from (mirror.joinpath(*below[start:]) for start in range(1, len(below) + 1))
            return
        yield mirror.joinpath(*below)
        in_picture_folder = not below or below[0].casefold() in PICTURE_FOLDERS
        if in_picture_folder or len(below) > 1:
            yield mirror.joinpath(*below[1:])
        # Parts and classes may number their pictures alike, so flat files speak for neither a part nor good pieces.
        if (
            mirror.is_relative_to(self.root)
            and (in_picture_folder or not self.has_picture_folder(mirror.parent))
            and not any(map(names_clear_surface, below))
            and not (below and part_of_folder(below[-1]))
        ):
            yield mirror


def refuse_shared(files: Mapping[Path, Path]) -> None:
    """`files` gives each picture's label file or mask."""
    owners: dict[Path, Path] = {}
    for picture, file in files.items():
        if owners.setdefault(file, picture).parent != picture.parent:
            raise InputError(f"{file}: it may belong to {owners[file]} or to {picture}. Rename one of them.")


class PictureFinder:
    """Finds the picture that a label file names, though it was labelled in another folder or on Windows."""

    def __init__(self, pictures: Sequence[Path], neighbours: Neighbours) -> None:
        self.size = neighbours.size
        self._by_name = defaultdict(list)
        for picture in pictures:
            self._by_name[picture.name.casefold()].append(picture)
            self._by_name[picture.stem.casefold()].append(picture)  # CVAT names a video's frames so

    def find(self, written: str, place: str) -> Path | None:
        parts = PureWindowsPath(written.casefold()).parts or ("",)
        named = {part for name in parts[-3:-1] if part_of_folder(name) for part in parts_named_in(name)}
        candidates = [each for each in self._by_name.get(parts[-1], []) if not in_other_part(named, each)]
        for depth in range(2, len(parts) + 1):
            if len(candidates) > 1:
                alike = [p for p in candidates if Path(str(p).casefold()).parts[-depth:] == parts[-depth:]]
                candidates = alike or candidates
        if len(candidates) > 1:  # the others are previews
            candidates = [p for p in candidates if p.parent.name.casefold() in PICTURE_FOLDERS] or candidates
        if len(candidates) > 1:
            raise InputError(f"{place}: {written} may be {candidates[0]} or {candidates[1]}. Rename one of them.")
        return candidates[0] if candidates else None


def in_other_part(parts: Collection[str], picture: Path) -> bool:
    if not parts:
        return False
    own = {part for name in picture.parts[-3:-1] if part_of_folder(name) for part in parts_named_in(name)}
    return bool(own) and own.isdisjoint(parts)
