"""Writes that leave the old file or the new one after a power cut, never a part of either."""

import os
from pathlib import Path

from flawline.errors import DeviceError


def write_durably(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise DeviceError(f"{path}: cannot be written ({error.strerror}). Check free space and permissions.") from error
