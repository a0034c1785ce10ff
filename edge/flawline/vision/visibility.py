"""Tells when a picture cannot show a defect at all."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Image

_DARK_LEVEL = 20
_LEAST_LIT_SHARE = 0.005
_CLIPPED_LEVEL = 254
_SAMPLES_PER_SIDE = 48


@dataclass(frozen=True)
class Visibility:
    blank: str | None  # why the picture shows nothing, if it does not
    clipped_share: float  # burnt out in every colour


def visibility(image: Image) -> Visibility:
    sample = cv2.resize(image, (_SAMPLES_PER_SIDE, _SAMPLES_PER_SIDE), interpolation=cv2.INTER_NEAREST)
    clipped = cv2.countNonZero(cv2.inRange(sample, (_CLIPPED_LEVEL,) * 3, (255,) * 3))
    return Visibility(_blankness(image, sample), clipped / _SAMPLES_PER_SIDE**2)


def _blankness(image: Image, sample: Image) -> str | None:
    if np.count_nonzero(sample > _DARK_LEVEL) < _LEAST_LIT_SHARE * sample.size:
        return "the picture is too dark; check the lamp, the lens cap and the bit depth"
    # The sample can miss a speck on an even ground, so the whole picture has the last word.
    if sample.tobytes() == sample[0, 0].tobytes() * _SAMPLES_PER_SIDE**2 and (image == sample[0, 0]).all():
        return "the picture is blank; check the camera and the exposure"
    return None
