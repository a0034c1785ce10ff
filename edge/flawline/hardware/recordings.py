"""Cameras that are files: a video, or a folder into which pictures come."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from flawline.errors import DeviceError, InputError
from flawline.files.images import list_images, read_pages
from flawline.files.raw import RawFormat
from flawline.files.video import read_video
from flawline.hardware.devices import CameraControls, EndOfFrames
from flawline.hardware.frames import turned
from flawline.hardware.settings import FolderSettings, VideoSettings
from flawline.types import Frame, Image

_POLL_S = 0.1
_UNSTAMPED_FRAME_S = 1 / 30
_WRITING_S = 0.5  # a file that changed this recently may not be whole yet


class _Recording:
    live = False

    def apply(self, controls: CameraControls) -> CameraControls:
        return CameraControls()

    def close(self) -> None:
        """The place in the recording is kept."""


class VideoFile(_Recording):
    """Plays once: reopening goes on where it stopped, so that no piece is recorded twice."""

    def __init__(self, settings: VideoSettings) -> None:
        self._settings = settings
        self._frames = read_video(settings.path)
        self._start_s = time.monotonic()
        self._time_s = -math.inf
        self._damage: InputError | None = None

    def open(self) -> None:
        if not self._settings.path.is_file():
            raise DeviceError(f"{self._settings.path}: no such video. Check the camera's path.")

    def read(self, timeout_s: float) -> Frame | None:
        try:
            pixels, time_s = next(frame for frame in self._frames if frame[0] is not self._damage)
            if isinstance(pixels, InputError):  # told once for each run of damaged frames
                self._damage = pixels
                raise pixels
            pixels = RawFormat(bayer=self._settings.bayer).develop(pixels, str(self._settings.path))
        except StopIteration:
            raise EndOfFrames from None
        except InputError as error:
            raise DeviceError(str(error)) from error
        self._time_s = time_s if time_s > self._time_s else self._time_s + _UNSTAMPED_FRAME_S
        return Frame(turned(pixels, self._settings.belt_moves), self._start_s + self._time_s)


class _Journal(BaseModel):
    format: Literal[1] = 1
    taken: list[tuple[str, float]]  # quoted, since a file's name need not be text


def read_old_journal(path: Path) -> list[tuple[str, float]]:
    """The pictures that version 0.1.0 had done. The store now keeps that list."""
    try:
        taken = _Journal.model_validate_json(path.read_bytes()).taken
    except (FileNotFoundError, ValidationError):  # without it, pictures count twice but none is lost
        return []
    return [(unquote(name, errors="surrogateescape"), changed_s) for name, changed_s in taken]


class WatchedFolder(_Recording):
    """Gives each picture once, in name order, also across reopening; a file that is written anew counts anew."""

    def __init__(self, settings: FolderSettings) -> None:
        self.last_file: str | None = None  # below the folder: what `read` last gave or refused
        self._settings = settings
        self._taken: set[tuple[Path, float]] = set()
        self._waiting: deque[tuple[Path, float]] = deque()
        self._pages: Iterator[tuple[Image | InputError, str]] = iter(())  # the rest of the file in hand
        self._next_look_s = 0.0
        self._opened: list[tuple[Path, float]] = []
        self._gone: list[tuple[Path, float]] = []
        self._time_s = time.monotonic()

    @property
    def is_watching(self) -> bool:
        return self._settings.watch

    @property
    def last_time_s(self) -> float:
        return self._time_s

    def skip(self, done: Iterable[tuple[str, float]]) -> None:
        """So that a restart does not inspect again what is still in the folder. Names are as in `last_file`."""
        self._taken = {(self._settings.path / name, changed_s) for name, changed_s in done}

    def changes(self) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
        """Since the last call: the files that were given, and those given earlier that have left the folder."""
        opened, gone, self._opened, self._gone = self._opened, self._gone, [], []
        return [(self._name(path), at_s) for path, at_s in opened], [(self._name(path), at_s) for path, at_s in gone]

    def open(self) -> None:
        if not self._settings.path.is_dir():
            raise DeviceError(f"{self._settings.path}: no such folder. Check the camera's path.")

    def read(self, timeout_s: float) -> Frame | None:
        self.last_file = None
        while (page := next(self._pages, None)) is None:
            if not self._wait(timeout_s):
                return None
            self._pages = self._take(self._waiting.popleft())
        pixels, self.last_file = page
        self._time_s += 1 / self._settings.frames_per_s
        if isinstance(pixels, InputError):
            raise DeviceError(str(pixels)) from pixels
        return Frame(turned(pixels, self._settings.belt_moves), self._time_s)

    def _wait(self, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not self._waiting:
            if time.monotonic() >= self._next_look_s or not self._settings.watch:
                self._look()
            if not self._waiting:
                if not self._settings.watch:
                    raise EndOfFrames
                if time.monotonic() >= deadline_s:
                    return False
                time.sleep(min(_POLL_S, timeout_s))
        return True

    def _take(self, entry: tuple[Path, float]) -> Iterator[tuple[Image | InputError, str]]:
        """A file counts as given with its last page, so that a restart loses none."""
        self._taken.add(entry)
        pages = self._named_pages(entry[0])
        page = next(pages)
        for following in pages:
            yield page
            page = following
        self._opened.append(entry)
        yield page

    def _named_pages(self, path: Path) -> Iterator[tuple[Image | InputError, str]]:
        try:
            for pixels, number in read_pages(path, RawFormat(self._settings.bits, self._settings.bayer)):
                yield pixels, self._name(path) + ("" if number is None else f" frame {number}")
        except InputError as error:
            yield error, self._name(path)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._settings.path).as_posix()

    def _look(self) -> None:
        self.open()
        started_s = time.monotonic()
        entries = [(path, changed_s) for path in list_images(self._settings.path) if (changed_s := _changed_s(path))]
        self._gone += self._taken.difference(entries)
        self._taken &= set(entries)
        for entry in entries:
            if entry not in self._taken:
                if self._settings.watch and abs(time.time() - entry[1]) < _WRITING_S:
                    break
                self._waiting.append(entry)
        self._next_look_s = started_s + 10 * (time.monotonic() - started_s)  # a huge folder must not eat the processor


def _changed_s(path: Path) -> float | None:
    try:
        return path.stat().st_mtime or 1.0
    except OSError:  # moved away since it was listed
        return None
