"""Finds the data folders that ship with the program."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parents[1]


def bundled(kind: Literal["models", "calibration", "examples", "systemd"]) -> Path:
    """A wheel holds these inside the package; a checkout holds them at its root."""
    installed = _PACKAGE / "data" / kind
    return installed if installed.is_dir() else _PACKAGE.parents[1] / kind
