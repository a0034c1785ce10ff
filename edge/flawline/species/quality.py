"""Tells a poor photo from a usable one. Rigs differ widely, so the library's own photos set the limits."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from flawline.species.photos import wood_share
from flawline.types import Image

_CLIPPED_LEVEL = 250


@dataclass(frozen=True)
class Quality:
    brightness: float  # the mean grey level
    glare: float  # the share that is burnt out
    contrast: float  # of fine detail, in grey levels
    sharpness: float  # fine detail over coarse, which the lamp does not change


LEAST_USABLE = Quality(brightness=8, glare=0.5, contrast=0.05, sharpness=0)
"""What no rig can excuse."""


def measure_quality(image: Image) -> Quality:
    """`image` is at its working size."""
    wood = (wood_share(image) > 0.99).astype(np.uint8)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    # The finest band is left out: it holds the sensor's noise, which blur does not remove.
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma_px) for sigma_px in (0.6, 1.2, 3))
    contrast, coarse_contrast = (cv2.mean(np.abs(band), wood)[0] for band in (fine - middle, middle - coarse))
    glare = cv2.mean((grey >= _CLIPPED_LEVEL).astype(np.uint8), wood)[0]
    return Quality(cv2.mean(grey, wood)[0], glare, contrast, contrast / (coarse_contrast + 1e-6))


def limits_from(qualities: Sequence[Quality]) -> Quality:
    """Well beyond the poorest tenth, so that one bad reference photo does not open the door to more."""
    low, high = (Quality(*row) for row in np.quantile([astuple(quality) for quality in qualities], (0.1, 0.9), axis=0))
    return Quality(
        brightness=max(0.3 * low.brightness, LEAST_USABLE.brightness),
        glare=min(2 * high.glare + 0.04, LEAST_USABLE.glare),
        contrast=LEAST_USABLE.contrast,
        sharpness=0.65 * low.sharpness,
    )


def fault_of(quality: Quality, limits: Quality) -> str | None:
    if quality.brightness < limits.brightness:
        return "the picture is too dark; add light or lengthen the exposure"
    if quality.glare > limits.glare:
        return f"glare hides {quality.glare:.0%} of the picture; tilt or dim the lamp, or let the cut dry"
    if quality.contrast < limits.contrast:
        return "the picture is blank, or so blurred that it shows no grain; check the focus and the lens"
    if quality.sharpness < limits.sharpness:
        return "the picture is blurred; focus again and hold the camera still"
    return None
