"""Writes that leave the old file or the new one after a power cut, never a part of either."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from flawline.errors import DeviceError


def write_durably(path: Path, content: bytes | Iterable[bytes], mode: int | None = None) -> None:
    """`mode` gives the permissions, for a file that holds secrets."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            if mode is not None:
                with suppress(OSError):  # a memory stick has none
                    os.fchmod(file.fileno(), mode)
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise DeviceError(f"{path}: cannot be written ({error.strerror}). Check free space and permissions.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
