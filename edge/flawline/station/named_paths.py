"""Finds things in checked settings by their type, so that a new setting needs no entry in any list."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr

from flawline.files.bundled import bundled
from flawline.files.settings import Place


def value_at(values: Any, place: Place) -> Any:
    """None where there is none."""
    for part in place:
        is_there = (
            part in values if isinstance(values, dict) else isinstance(values, list) and part in range(len(values))
        )
        values = values[part] if is_there else None
    return values


def set_at(values: Any, place: Place, value: Any) -> None:
    """None removes the key."""
    for part in place[:-1]:
        values = values[part]
    if value is None:
        values.pop(place[-1], None)
    else:
        values[place[-1]] = value


def secret_places(settings: BaseModel) -> list[Place]:
    return [place for place, value in _leaves(settings, ()) if isinstance(value, SecretStr)]


def named_paths(settings: BaseModel, values: Any) -> dict[Place, Path]:
    """The files and folders that make up the settings: not the state folder, a device, or what ships by name."""
    found = {}
    for place, value in _leaves(settings, ()):
        typed = value_at(values, place)
        is_path = isinstance(value, Path) or (place[-1] in ("model", "profile") and str(value).startswith("/"))
        is_camera = place[0] != "products" and any("camera" in str(part) for part in place)
        is_own = place != ("state",) and not is_camera and not str(value).startswith("/dev/")
        if is_path and is_own and isinstance(typed, str) and ("/" in typed or not is_bundled(Path(value))):
            found[place] = normal(Path(value))
    return found


def is_bundled(path: Path) -> bool:
    return any(normal(path).is_relative_to(bundled(kind)) for kind in ("examples", "models", "calibration"))


def normal(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def spelt_from(folder: Path, path: Path) -> str:
    """Relative where it lies within or beside the folder, so that the two can move together."""
    text = os.path.relpath(path, folder)
    return str(path) if text.startswith("../..") else text


def _leaves(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, BaseModel | dict | list | tuple):
        items = (
            value if isinstance(value, BaseModel) else value.items() if isinstance(value, dict) else enumerate(value)
        )
        for key, inner in items:
            yield from _leaves(inner, (*place, key))
    else:
        yield place, value
