"""The pictures behind the paths of a command line: files, folders and videos."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from flawline.errors import InputError
from flawline.files.images import IMAGE_SUFFIXES, list_images, read_image
from flawline.files.video import VIDEO_SUFFIXES, read_video
from flawline.types import Image


@dataclass(frozen=True)
class Source:
    name: str  # the path as given, joined with the file's name for a folder
    stem: Path  # for files made from it: without the suffix, below the folder that was given


@dataclass(frozen=True, eq=False)
class Picture:
    source: Source
    pixels: Image | InputError
    frame: int | None = None


def list_sources(paths: Iterable[str], outputs: Sequence[Path] = ()) -> list[Source]:
    """A folder with no pictures stays in the list, so that reading it says so. `outputs` below one are left out."""
    sources = []
    for path in paths:
        files = list_images(Path(path), IMAGE_SUFFIXES | VIDEO_SUFFIXES) if Path(path).is_dir() else []
        for output in outputs:
            if Path(path).resolve() in output.resolve().parents:
                below = path / output.resolve().relative_to(Path(path).resolve())
                files = [file for file in files if not file.is_relative_to(below)]
        for inner in (file.relative_to(path) for file in files):
            sources.append(Source(os.path.join(path, inner), inner.with_suffix("")))  # noqa: PTH118 (Path tidies "./")
        if not files:
            sources.append(Source(path, Path(Path(path).stem)))
    return sources


def read_pictures(sources: Iterable[Source]) -> Iterator[Picture]:
    """A source that cannot be read gives its error, and the rest go on."""
    for source in sources:
        path = Path(source.name)
        try:
            if path.is_dir():
                raise InputError(f"{source.name}: holds no pictures or videos. Give a folder with JPEG or PNG files.")
            if path.suffix.lower() in VIDEO_SUFFIXES:
                yield from (Picture(source, pixels, number) for number, (pixels, _) in enumerate(read_video(path)))
            else:
                yield Picture(source, read_image(path))
        except InputError as error:
            yield Picture(source, error)
