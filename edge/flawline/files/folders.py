"""The files below a folder, and names for new ones."""

import itertools
import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

_LITTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def list_files(folder: Path) -> list[Path]:
    """In name order, through links, without hidden files. A folder that cannot be listed stands for its files."""
    found: list[Path] = []
    waiting = [(folder, frozenset[str]())]
    while waiting:
        here, above = waiting.pop()
        if (real := os.path.realpath(here)) in above:  # a link that leads back
            continue
        try:
            with os.scandir(here) as entries:
                shown = [entry for entry in entries if not entry.name.startswith(_LITTER)]
        except OSError:
            found += [here] if above else []
            continue
        for entry in shown:
            if _is_folder(entry):
                waiting.append((here / entry.name, above | {real}))
            else:
                found.append(here / entry.name)
    return sorted(found, key=lambda path: path.parts)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def free_names(name: str) -> Iterator[str]:
    """`New lamp` gives `new-lamp`, `new-lamp-2` and so on."""
    stem = "-".join(re.findall(r"\w+", name.lower()))[:50] or "unnamed"
    return (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))


def unused_folder(parent: Path, name: str, taken: Container[str] = ()) -> Path:
    """Earlier work is never overwritten, so that records keep their meaning and there is a way back."""
    return next(parent / free for free in free_names(name) if not (parent / free).exists() and free not in taken)
