"""A Pi camera's tuning file: how its image processor turns light into levels."""

import copy
from typing import Any, Protocol, runtime_checkable

from flawline.hardware.devices import Camera
from flawline.imaging.correction import GAMMA

_FULL_SCALE = 65_535
_CURVE_STEP = 256


@runtime_checkable
class Tunable(Protocol):
    def tune(self, is_fixed: bool) -> None:
        """Between the fixed tuning and the maker's. Controls must be applied again afterwards."""


def tune(camera: Camera, is_fixed: bool) -> None:
    if isinstance(camera, Tunable):
        camera.tune(is_fixed)


def fixed_tuning(stock: dict[str, Any]) -> dict[str, Any]:
    """The sensor's own tuning, with a plain power law for its S-shaped curve and nothing that follows the scene."""
    lights = (*range(0, _FULL_SCALE, _CURVE_STEP), _FULL_SCALE)
    curve = [value for light in lights for value in (light, round(_FULL_SCALE * (light / _FULL_SCALE) ** (1 / GAMMA)))]
    changes: dict[str, dict[str, Any]] = {
        "rpi.contrast": {"ce_enable": 0, "gamma_curve": curve},
        "rpi.alsc": {"n_iter": 0},  # the lens's measured shading tables stay; adapting them to the scene stops
    }
    tuning = copy.deepcopy(stock)
    for algorithms in tuning.get("algorithms", [tuning]):  # a file of version 1 has no list
        for name in algorithms.keys() & changes.keys():
            algorithms[name] |= changes[name]
    return tuning
