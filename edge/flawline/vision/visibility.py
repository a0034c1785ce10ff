"""Tells when a picture cannot show a defect at all."""

from flawline.types import Image

_DARK_LEVEL = 20
_CLIPPED_LEVEL = 254
_SAMPLES_PER_SIDE = 48


def blankness(image: Image) -> str | None:
    """Why the picture shows nothing, if it does not."""
    sample = _sample(image)
    if (sample > _DARK_LEVEL).mean() < 0.005:
        return "the picture is too dark; check the lamp, the lens cap and the bit depth"
    # The sample can miss a speck on an even ground, so the whole picture has the last word.
    if (sample == sample[0, 0]).all() and (image == sample[0, 0]).all():
        return "the picture is blank; check the camera and the exposure"
    return None


def clipped_share(image: Image) -> float:
    """The share of the picture that is burnt out in every colour."""
    clipped = _sample(image) >= _CLIPPED_LEVEL
    return float((clipped[..., 0] & clipped[..., 1] & clipped[..., 2]).mean())


def _sample(image: Image) -> Image:
    return image[:: max(image.shape[0] // _SAMPLES_PER_SIDE, 1), :: max(image.shape[1] // _SAMPLES_PER_SIDE, 1)].copy()
