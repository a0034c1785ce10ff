"""Zip files that are sent while they are made, and unpacked only where they belong."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from flawline.errors import DeviceError, InputError
from flawline.files.durable import write_durably
from flawline.files.folders import list_files

MAX_FILES = 500_000
_CHUNK_BYTES = 2**20
_SPARE_BYTES = 50 * 2**20
_PACKED_ALREADY = (".pack", ".jpg", ".png", ".npz", ".xlsx", ".bin")

Member = tuple[str, Path | bytes]


class Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self.written += content
        return len(content)

    def drain(self) -> bytes:
        content, self.written = bytes(self.written), bytearray()
        return content


def members_of(path: Path, name: str) -> Iterator[Member]:
    """A file, or all in a folder but what is hidden, such as files that are still being written."""
    if path.is_file():
        yield name, path
    else:
        yield from ((f"{name}/{file.relative_to(path)}", file) for file in list_files(path) if file.is_file())


def zipped(members: Iterable[Member]) -> Iterator[bytes]:
    """A file that is deleted meanwhile is left out."""
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", compresslevel=1) as archive:
        for name, source in members:
            archive.compression = zipfile.ZIP_STORED if name.endswith(_PACKED_ALREADY) else zipfile.ZIP_DEFLATED
            try:
                with (
                    source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file,
                    archive.open(name, "w", force_zip64=True) as member,
                ):
                    while chunk := file.read(_CHUNK_BYTES):
                        member.write(chunk)
                        yield pipe.drain()
            except FileNotFoundError:
                continue
            except OSError as error:  # else the file that is being written would get the blame
                raise DeviceError(f"{source!s}: cannot be read ({error.strerror}). Check its permissions.") from error
    yield pipe.drain()


def unpack(path: Path, folder: Path, mark: str, shown: str, kind: str) -> None:
    """Into a new folder. `mark` is a file that every archive of this `kind` holds, and `shown` this one's name."""
    with _opened(path, shown, kind) as archive:
        files = [info for info in archive.infolist() if not info.is_dir()]
        marks = [PurePosixPath(info.filename) for info in files if PurePosixPath(info.filename).name == mark]
        if not marks:
            raise InputError(f"{shown}: damaged, cut short, or not a flawline {kind}: it holds no {mark}.")
        root = min(marks, key=lambda name: len(name.parts)).parent  # some browsers unpack, and people pack the folder
        names = [PurePosixPath(info.filename) for info in files]
        if len(files) > MAX_FILES or any(name.is_absolute() or ".." in name.parts for name in names):
            raise InputError(f"{shown}: holds paths outside its folder, or over {MAX_FILES} files. It is not used.")
        folder.mkdir(parents=True, mode=0o700)
        needed, free = sum(info.file_size for info in files) + _SPARE_BYTES, shutil.disk_usage(folder).free
        if needed > free:
            raise DeviceError(f"{shown}: needs {needed / 1e6:.0f} MB, and {free / 1e6:.0f} MB are free. Make room.")
        for info, name in zip(files, names, strict=True):
            if name.is_relative_to(root) and not any(part.startswith(".") for part in name.parts):
                with archive.open(info) as member:
                    write_durably(folder / name.relative_to(root), iter(partial(member.read, _CHUNK_BYTES), b""))


@contextmanager
def _opened(path: Path, shown: str, kind: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise InputError(f"{shown}: damaged, cut short, or not a flawline {kind}. Copy the .zip file again.") from None
