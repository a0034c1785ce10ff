"""Tells when a picture cannot show a defect at all."""

from dataclasses import dataclass

from flawline.imaging.compiled import kernel
from flawline.types import Image

_DARK_LEVEL = 20
_LEAST_LIT_SHARE = 0.005
_CLIPPED_LEVEL = 254
_SAMPLES_PER_SIDE = 48


@dataclass(frozen=True)
class Visibility:
    blank: str | None  # why the picture shows nothing, if it does not
    clipped_share: float  # saturated in every colour


def visibility(image: Image) -> Visibility:
    lit_share, clipped_share, is_even = _survey(image)
    if lit_share < _LEAST_LIT_SHARE:
        return Visibility("the picture is too dark; check the lamp, the lens cap and the bit depth", clipped_share)
    # The sample can miss a speck on an even ground, so the whole picture has the last word.
    if is_even and (image == image[0, 0]).all():
        return Visibility("the picture is blank; check the camera and the exposure", clipped_share)
    return Visibility(None, clipped_share)


@kernel
def _survey(image: Image) -> tuple[float, float, bool]:
    """Of a grid of pixels: the share of values that are lit, the share saturated, and whether all are alike."""
    lit = clipped = differing = 0
    for row in range(_SAMPLES_PER_SIDE):
        y = row * image.shape[0] // _SAMPLES_PER_SIDE
        for column in range(_SAMPLES_PER_SIDE):
            x = column * image.shape[1] // _SAMPLES_PER_SIDE
            clipped += min(image[y, x, 0], image[y, x, 1], image[y, x, 2]) >= _CLIPPED_LEVEL
            for band in range(3):
                lit += image[y, x, band] > _DARK_LEVEL
                differing += image[y, x, band] != image[0, 0, band]
    return lit / (3 * _SAMPLES_PER_SIDE**2), clipped / _SAMPLES_PER_SIDE**2, differing == 0
