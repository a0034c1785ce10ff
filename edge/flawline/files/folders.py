"""The files below a folder."""

import os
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
