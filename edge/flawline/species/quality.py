"""Tells a poor photo from a usable one. Rigs differ widely, so the library's own photos set the limits."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import cv2
import numpy as np

from flawline.species.photos import SMALLEST_SIDE_PX
from flawline.types import Image

TOO_SMALL = f"the picture is too small; give {SMALLEST_SIDE_PX} pixels a side or more"
_CLIPPED_LEVEL = 250
_STEPS = 4


@dataclass(frozen=True)
class Quality:
    brightness: float  # the mean grey level
    glare: float  # the share that is saturated
    contrast: float  # of the grain, over the brightness
    sharpness: float  # 0 in a blur; about 0.15 for wood in focus


LEAST_USABLE = Quality(brightness=8, glare=0.5, contrast=0.002, sharpness=-1)
"""What no rig can excuse."""


def measure_quality(image: Image) -> Quality:
    """`image` is a `working_view`."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    brightness, glare = float(grey.mean()), float((grey >= _CLIPPED_LEVEL).mean())
    grain = cv2.GaussianBlur(grey, (0, 0), 1.2) - cv2.GaussianBlur(grey, (0, 0), 3)
    return Quality(brightness, glare, float(np.abs(grain).mean()) / (brightness + 1), _sharpness(grey))


def _sharpness(grey: np.ndarray) -> float:
    """In a blur, four steps change the grey four times as much as one. A shake does that in only one direction."""
    smooth = cv2.GaussianBlur(grey, (0, 0), 0.7)  # against the sensor's noise, which blur does not remove

    def change(step: tuple[int, int], count: int) -> float:
        moved = np.roll(smooth, np.multiply(step, count), axis=(0, 1))
        return float(cv2.absdiff(moved, smooth)[_STEPS:-_STEPS, _STEPS:-_STEPS].mean()) + 1e-6

    return min(change(step, 1) / change(step, _STEPS) for step in ((0, 1), (1, 0), (1, 1), (1, -1))) - 1 / _STEPS


def limits_from(qualities: Sequence[Quality]) -> Quality:
    """Well beyond the poorest tenth, so that one bad reference photo does not open the door to more."""
    low, high = (Quality(*row) for row in np.quantile([astuple(quality) for quality in qualities], (0.1, 0.9), axis=0))
    return Quality(
        brightness=max(0.3 * low.brightness, LEAST_USABLE.brightness),
        glare=min(2 * high.glare + 0.04, LEAST_USABLE.glare),
        contrast=max(0.3 * low.contrast, LEAST_USABLE.contrast),
        sharpness=0.62 * low.sharpness,
    )


def eased_for(limits: Quality, closest: Quality) -> Quality:
    """Some woods look soft even in focus, as the reference photo that is closest to this one then shows."""
    return replace(limits, sharpness=min(limits.sharpness, 0.7 * closest.sharpness))


def fault_of(quality: Quality, limits: Quality) -> str | None:
    if quality.brightness < limits.brightness:
        return "the picture is too dark; add light or lengthen the exposure"
    if quality.glare > limits.glare:
        return f"glare hides {quality.glare:.0%} of the picture; tilt or dim the lamp, or let the cut dry"
    if quality.contrast < limits.contrast:
        return "the picture is blurred or blank, and shows no grain; check the focus and the lens"
    if quality.sharpness < limits.sharpness:
        return "the picture is blurred; focus again and hold the camera still"
    return None
