"""Folders in the state folder for what operators make and name on the page."""

import itertools
import re
from collections.abc import Container
from pathlib import Path


def unused_folder(parent: Path, name: str, taken: Container[str] = ()) -> Path:
    """Earlier work is never overwritten, so that records keep their meaning and there is a way back."""
    stem = "-".join(re.findall(r"\w+", name.lower()))[:50] or "unnamed"
    folders = (parent / (f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists() and folder.name not in taken)
