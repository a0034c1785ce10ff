"""Scratch folders in a state folder. One may hold a whole backup, so what a power cut leaves must not stay."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".scratch-"


@contextmanager
def scratch_folder(state: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=state) as name, _locked(Path(name)):
        yield Path(name)


def remove_abandoned(state: Path) -> None:
    """Spares those in use, as by a `flawline backup` that runs while the station starts."""
    for folder in state.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
