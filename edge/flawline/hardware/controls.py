"""Whether a camera did as it was asked, allowing for the steps in which sensors count."""

import math
from dataclasses import asdict, replace

import numpy as np

from flawline.hardware.devices import CameraControls

_RELATIVE_TOLERANCE = 0.05
_ABSOLUTE_TOLERANCE = {"exposure_us": 20.0, "focus": 0.05}  # about one row of a sensor; a step of a lens motor


def mismatches(asked: CameraControls, got: CameraControls) -> list[str]:
    """One phrase for each control that was asked for and does not read back so."""
    found = asdict(got)
    return [
        f"{name} is {'not available' if found[name] is None else found[name]}, not {value}"
        for name, value in asdict(asked).items()
        if value is not None and not _agree(np.ravel(value), found[name], _ABSOLUTE_TOLERANCE.get(name, 0.0))
    ]


def with_defaults(asked: CameraControls, present: CameraControls) -> CameraControls:
    """A control that is not asked for is locked where it stands."""
    return replace(present, **{name: value for name, value in asdict(asked).items() if value is not None})


def _agree(asked: np.ndarray, got: float | tuple[float, ...] | None, tolerance: float) -> bool:
    return (
        got is not None
        and np.size(got) == asked.size
        and all(
            math.isclose(one, other, rel_tol=_RELATIVE_TOLERANCE, abs_tol=tolerance)
            for one, other in zip(asked, np.ravel(got), strict=True)
        )
    )
