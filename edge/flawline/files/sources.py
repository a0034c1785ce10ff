"""The pictures behind the paths of a command line: files, folders and videos."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from flawline.errors import InputError
from flawline.files.folders import list_files
from flawline.files.images import image_suffixes, is_picture, read_pages
from flawline.files.raw import AS_SAVED, RawFormat
from flawline.files.video import is_video, read_video
from flawline.types import Image

_JPEG_STREAMS = (".mjpeg", ".mjpg")  # Pillow would take the first frame for the whole
# Where no decoder opens such a file, pictures went unseen. The system's own list lacks some, or is absent.
_OTHER_MEDIA = re.compile(r"\.(mkv|m4v|m?2?ts|h26[45]|hevc|wmv|flv|jxl|raw|dng|cr[23]|nef|arw|orf|raf|rw2)")
_MOST_NAMED_OF_A_KIND = 10


@dataclass(frozen=True)
class Source:
    name: str  # the path as given, joined with the file's name for a folder
    stem: Path  # for files made from it: without the suffix, below the folder that was given


@dataclass(frozen=True, eq=False)
class Picture:
    source: Source
    pixels: Image | InputError
    frame: int | None = None


def list_sources(paths: Iterable[str], outputs: Sequence[Path] = ()) -> tuple[list[Source], list[str]]:
    """What is to be read, and the names of the folders' other files. `outputs` below a folder are not searched.

    A folder with no pictures stays in the list, so that reading it says so.
    """
    sources, left_out = [], []
    for path in paths:
        files = list_files(Path(path)) if Path(path).is_dir() else []
        for output in outputs:
            if Path(path).resolve() in output.resolve().parents:
                below = path / output.resolve().relative_to(Path(path).resolve())
                files = [file for file in files if not file.is_relative_to(below)]
        found = []
        for file in files:
            inner = file.relative_to(path)
            name = os.path.join(path, inner)  # noqa: PTH118 (Path tidies "./")
            if _may_hold_pictures(file):
                found.append(Source(name, inner.with_suffix("")))
            else:
                left_out.append(name)
        sources += found or [Source(path, Path(Path(path).stem))]
    return sources, left_out


def left_out_note(names: Sequence[str]) -> str:
    by_suffix = defaultdict(list)
    for name in names:
        by_suffix[Path(name).suffix.lower()].append(name)
    kinds = [
        ", ".join(files) if len(files) <= _MOST_NAMED_OF_A_KIND else f"{files[0]} and {len(files) - 1} more like it"
        for files in by_suffix.values()
    ]
    return f"Left out, as neither pictures nor videos: {', '.join(kinds)}."


def read_pictures(sources: Iterable[Source], raw: RawFormat = AS_SAVED) -> Iterator[Picture]:
    """A source that cannot be read gives its error, and the rest go on."""
    for source in sources:
        try:
            yield from (Picture(source, pixels, number) for pixels, number in _frames(Path(source.name), raw))
        except InputError as error:
            yield Picture(source, error)


def _frames(path: Path, raw: RawFormat) -> Iterator[tuple[Image | InputError, int | None]]:
    if os.path.isdir(path):  # noqa: PTH112 (Path raises where it may not look)
        cause = "holds no pictures or videos" if os.access(path, os.R_OK | os.X_OK) else "may not be read"
        raise InputError(f"{path}: {cause}. Give a readable folder with JPEG or PNG files.")
    suffix = path.suffix.lower()
    if suffix not in _JPEG_STREAMS and (suffix in image_suffixes() or is_picture(path)):
        yield from read_pages(path, raw)
    elif _media_type(path).startswith("video/") or is_video(path):
        for number, (pixels, _) in enumerate(read_video(path)):
            yield pixels if isinstance(pixels, InputError) else raw.develop(pixels, str(path)), number
    else:
        raise InputError(f"{path}: not a picture or a video that can be read. Save it as JPEG, PNG, TIFF or MP4.")


def _may_hold_pictures(file: Path) -> bool:
    """By its name, and failing that by asking the decoders. What cannot be looked into may hold some."""
    suffix, media_type = file.suffix.lower(), _media_type(file)
    if not os.path.isfile(file):  # noqa: PTH113 (Path raises where it may not look)
        return os.path.isdir(file) or not os.path.exists(file)  # noqa: PTH110, PTH112
    if suffix in image_suffixes() or _OTHER_MEDIA.fullmatch(suffix) or media_type.startswith(("image/", "video/")):
        return "svg" not in media_type
    return is_picture(file) or (not media_type.startswith("text/") and is_video(file))


def _media_type(path: Path) -> str:
    return mimetypes.guess_type(f"file{path.suffix}")[0] or ""
