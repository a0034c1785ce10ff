"""The camera's response: how much light each level stands for, and the table that turns it into a power law.

Shading and drift multiply the light. Under a power law they multiply the levels too, so a gain on the levels is exactly
a correction in linear light, at no cost. Any other response goes through the table first.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import cv2
import numpy as np

from flawline.calibration.shots import Shots
from flawline.imaging.correction import GAMMA
from flawline.types import Image

ResponseName = Literal["gamma", "srgb", "bt709", "linear"]
Bracket = Mapping[float, np.ndarray]
"""For each exposure in µs, the levels of one scene's bands, from the darkest to the brightest; NaN where unfit."""

_EXPOSURE_FACTORS = (2.7, 1.7, 1.0, 0.62, 0.35, 0.2, 0.1)  # uneven, or a ripple in the curve would go unseen
_LEAST_EXPOSURES, _LEAST_RANGE = 3, 3.0
_BANDS, _WIDEST_BAND = 100, 6
_DARKEST, _BRIGHTEST = 8, 250
_KNOTS, _STIFFNESS = 32, 100.0
_WORST_FIT_LEVELS = 2.0
_GAMMAS = (0.7, 4.0)
_JUDGED_LEVELS, _NEGLIGIBLE_LEVELS = slice(40, 236), 3.0
_LEVELS = np.arange(256.0)


def take_bracket(shots: Shots) -> Bracket:
    """Of a scene with both dark and light in it. Empty if the exposure cannot be set."""
    usual, bracket = shots.controls, {}
    if usual.exposure_us:
        for factor in _EXPOSURE_FACTORS:
            shots.set(replace(usual, exposure_us=usual.exposure_us * factor))
            bracket[shots.controls.exposure_us or 0.0] = _band_levels(shots.one())
        shots.set(usual)
    return bracket


def fit_response(bracket: Bracket, black: float) -> np.ndarray | None:
    """The light for each of the 256 levels, or None if the pictures do not agree on one curve.

    Solves log light(level) = log radiance + log exposure by least squares (Debevec and Malik, 1997). Bands of the
    histogram stand in for pixels (Grossberg and Nayar, 2003), so the scene may shake. The curve is drawn over log
    level, where a power law is straight, and goes on straight past what was seen.
    """
    if len(bracket) < _LEAST_EXPOSURES or max(bracket) < _LEAST_RANGE * min(bracket):
        return None
    levels = np.array(list(bracket.values()))
    shot, band = np.nonzero((levels > black + _DARKEST) & (levels < _BRIGHTEST))
    signal = levels[shot, band] - black
    if len(signal) < _BANDS or signal.max() < 2 * signal.min():
        return None
    knots = np.linspace(np.log(signal.min()), np.log(signal.max()), _KNOTS)
    basis = _hats(np.log(signal), knots)
    seen = np.hstack([basis, -np.eye(_BANDS)[band]]) * signal[:, None]  # a level's error is the same at any height
    bends = np.diff(np.eye(_KNOTS, _KNOTS + _BANDS), 2, axis=0) * _STIFFNESS
    aims = np.log(list(bracket))[shot] * signal
    solution = np.linalg.lstsq(np.vstack([seen, bends]), np.pad(aims, (0, len(bends))), rcond=None)[0]
    log_light = solution[:_KNOTS]
    gamma = (log_light[-1] - log_light[0]) / (knots[-1] - knots[0])
    if not _GAMMAS[0] < gamma < _GAMMAS[1] or (np.diff(log_light) <= 0).any():
        return None
    if np.sqrt(np.mean((seen @ solution - aims) ** 2)) / gamma > _WORST_FIT_LEVELS:
        return None
    return np.exp(_hats(np.log(np.maximum(_LEVELS - black, 1e-3)), knots) @ log_light)


def named_response(name: ResponseName, black: float) -> np.ndarray:
    coded = np.maximum(_LEVELS - black, 0) / (255 - black)
    if name == "srgb":
        return np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    if name == "bt709":
        return np.where(coded < 0.081, coded / 4.5, ((coded + 0.099) / 1.099) ** (1 / 0.45))
    return coded ** (GAMMA if name == "gamma" else 1)


def power_law_table(response: np.ndarray, black: float, gamma: float) -> Image | None:
    """Recodes raw levels, leaving black and white in place. None if they follow that law closely enough."""
    signal = (response / response[-1]) ** (1 / gamma) * (255 - black)
    raw, wanted = (_LEVELS - black)[_JUDGED_LEVELS], signal[_JUDGED_LEVELS]
    if np.abs(wanted * (raw @ raw) / (wanted @ raw) - raw).max() <= _NEGLIGIBLE_LEVELS:
        return None
    table = np.where(black < _LEVELS, black + signal, _LEVELS)
    return np.minimum(np.rint(table), np.maximum(_LEVELS, 254)).astype(np.uint8)


def _band_levels(pixels: Image) -> np.ndarray:
    """A median takes out noise and, unlike a mean, gives the same before and after any tone curve."""
    green = cv2.medianBlur(np.ascontiguousarray(pixels[..., 1]), 3)
    bands = np.array_split(np.sort(green, axis=None, kind="stable"), _BANDS)
    return np.array([band.mean() if band[-1] - band[0] <= _WIDEST_BAND else np.nan for band in bands])


def _hats(places: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The weights, places x knots, that interpolate between even knots and extrapolate past them."""
    steps = (places - knots[0]) / (knots[1] - knots[0])
    left = np.clip(np.floor(steps), 0, len(knots) - 2).astype(int)
    share = (steps - left)[:, None]
    return np.eye(len(knots))[left] * (1 - share) + np.eye(len(knots))[left + 1] * share
