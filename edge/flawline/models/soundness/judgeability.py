"""Tells when a picture could not show a defect, or shows something other than what the model knows."""

import numpy as np

from flawline.imaging.survey import Survey
from flawline.models.soundness.record import Judgeable, Material
from flawline.models.soundness.unknown import ColourMap
from flawline.types import Box, Image

DIRECTIONLESS = 0.2  # the coherence of noise stays below this
OTHER_MATERIAL = "the surface is unlike the material that the model learnt; check the model and the lamp's colour"
LEAST_PIGMENT = 0.03
LARGE_SHARE = 0.15  # of a tile

_OTHER_COLOUR, _DOUBTFUL_COLOUR = 0.3, 0.1
_ROUGH_SURFACE = 0.5  # with this much structure, what looks like noise is the surface itself
_SCANT_DETAIL, _AMPLE_DETAIL = 0.002, 0.005  # ample however much more there is across it, or elsewhere
_DOUBTFUL_DETAIL = 1.8  # times the least: strong grain keeps this much through a blur
_DEFOCUSED_SHARE = 0.47  # of fine detail in coarse; a sharp picture has 0.5 to 2
_SHADED_SHARE = 0.3
_GREY = 0.015
_MOST_SATURATION = 1.7  # of one camera's colours over another's
_EDGE_MARGIN_PX, _MOST_EDGE_PX = 8, 256
_SHARP_STEP, _LEAST_EDGE_LEVELS = 0.35, 24  # a blur of more than about 2 px gives a smaller step


def why_obscured(seen: Survey, limits: Judgeable) -> str | None:
    if seen.level < limits.least_level:
        return "the picture is too dark; check the lamp, the exposure and the bit depth"
    if seen.noise > limits.most_noise and seen.structure[0] < _ROUGH_SURFACE:
        return "the picture is too noisy; add light and lower the gain"
    return None


def why_featureless(seen: Survey, limits: Judgeable) -> str | None:
    if seen.coherence < DIRECTIONLESS and _any_below(seen.structure, limits.least_structure):
        return "the picture is blank but for noise; check the camera, the lens and the exposure"
    fine, coarse = seen.detail
    is_defocused = fine < min(_DOUBTFUL_DETAIL * limits.least_detail[0], _DEFOCUSED_SHARE * coarse)
    if is_defocused or _any_below(seen.detail, limits.least_detail):
        return "the picture is too soft; check the focus, the lens, the exposure time and the scale"
    if seen.weak_detail < max(min(limits.least_isotropy * coarse, _AMPLE_DETAIL), limits.least_weak_detail):
        return "the picture is too soft or smeared; shorten the exposure time, and check the focus and the lens"
    return None


def why_partly_unseen(seen: Survey, colours: ColourMap | None, limits: Judgeable) -> str | None:
    if colours and colours.share_darker_than(min(limits.least_level, _SHADED_SHARE * seen.level)) > LARGE_SHARE:
        return "part of the picture is too dark; check the lamp, and that nothing shades the surface"
    if evenness(seen) < limits.least_evenness:
        return "part of the picture is too soft; clean the lens, and check that nothing lies on the surface"
    return None


def evenness(seen: Survey) -> float:
    """A poor patch's detail over a rich one's; 1 unless the first has hardly any and the second plenty."""
    poor, rich = seen.local_detail
    return poor / rich if poor < _SCANT_DETAIL and rich > _AMPLE_DETAIL else 1.0


def has_sharp_edge(image: Image, box_px: Box) -> bool:
    """Whether a defect's rim makes much of its contrast within two pixels, which shows a plain surface in focus."""
    left, top, right, bottom = box_px
    rows = slice(max(top - _EDGE_MARGIN_PX, 0), min(bottom, top + _MOST_EDGE_PX) + _EDGE_MARGIN_PX)
    green = image[rows, max(left - _EDGE_MARGIN_PX, 0) : right + _EDGE_MARGIN_PX, 1].astype(np.int16)
    step = min(np.abs(green[2:] - green[:-2]).max(initial=0), np.abs(green[:, 2:] - green[:, :-2]).max(initial=0))
    return bool(step >= _SHARP_STEP * max(int(np.ptp(green)), 2 * _LEAST_EDGE_LEVELS))


def is_other_material(seen: Survey, colours: ColourMap, material: Material) -> bool:
    """Lamps and stock change the colour a good deal, so one that is only doubtful needs the texture's support."""
    tints, spans = colours.dominant[1:].tolist(), (material.warmth, material.greenness)
    distances = [
        max(min(low, _MOST_SATURATION * low) - tint, tint - max(high, _MOST_SATURATION * high))
        for tint, (low, high) in zip(tints, spans, strict=True)
    ]
    if any(distance > _OTHER_COLOUR + high - low for distance, (low, high) in zip(distances, spans, strict=True)):
        return True
    room = 2 if max(map(abs, tints)) < _GREY else 2.5  # any tint makes metal or paper less likely
    is_usual_texture = material.coherence[0] / room <= seen.coherence <= room * material.coherence[1]
    if is_usual_texture or max(distances) <= _DOUBTFUL_COLOUR:
        return False
    return min(material.pigment[1], colours.pigment()) < LEAST_PIGMENT


def _any_below(values: tuple[float, ...], limits: tuple[float, ...]) -> bool:
    return any(value < least for value, least in zip(values, limits, strict=True))
