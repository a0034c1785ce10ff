"""A state folder notes which library its specimens were last judged by, so that a backup takes that too."""

import os
from contextlib import suppress
from pathlib import Path

from flawline.errors import DeviceError
from flawline.files.durable import write_durably

_NOTE = ".last-library"  # hidden, so that no backup takes a path of this computer to another


def note_library(state: Path, library: Path) -> None:
    if last_library(state) != library.resolve():
        with suppress(DeviceError):  # a rig must start on a full disk, to say that it is full
            write_durably(state / _NOTE, os.fsencode(library.resolve()))


def last_library(state: Path) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode((state / _NOTE).read_bytes()))
    return None
