"""Sets focus, lamps, exposure, gain and white balance, and proves that each of them acts on the picture."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from flawline.calibration.sharpness import target_sharpness
from flawline.calibration.shots import Shots, Unfit
from flawline.hardware.devices import Lamp

_FAR_BEYOND = 10_000.0  # a camera clamps this, and so tells its limit
_HALVINGS = 9
_CLOSE_ENOUGH = 0.04
_LEAST_EFFECT = 0.05
_FLICKER_LIMIT, _FLICKER_FRAMES = 0.015, 12
_FOCUS_POINTS, _FOCUS_ROUNDS = 9, 3
_BALANCE_ROUNDS, _BALANCED = 6, 0.01
_BALANCE_POWER = 1.6  # gains act on light, not on levels; this settles whether the camera is linear or gamma-coded
_STILL_AUTOMATIC = "The camera may still be adjusting itself: switch off all that is automatic in it"


class Lighting:
    def __init__(self, shots: Shots, lamps: Mapping[str, Lamp], levels: Mapping[str, float]) -> None:
        """`levels` are the highest that the lamps may be given."""
        self._shots, self._lamps, self._highest = shots, lamps, dict(levels)
        self.levels: dict[str, float] = {}
        self._settled_peak = math.inf
        self._dim(1.0)

    @property
    def flash_us(self) -> float | None:
        """The longest flash of the strobes that are lit."""
        return max(self._flashes_us(self.levels), default=None)

    def peak(self) -> float:
        """The brightest colour in the brightest part of the picture, leaving specks aside."""
        return float(np.percentile(self._shots.one()[::4, ::4].max(axis=2), 99.5))

    def expose(self, aim: float, longest_us: float) -> float:
        """Bring the peak to `aim` with the least gain, and tell what it came to."""
        most = min(longest_us / max(self._flashes_us(self._highest), default=longest_us), 1.0)
        self._dim(most)
        self._set(gain=0.0, exposure_us=1.0)
        shortest_us, least_gain = self._shots.controls.exposure_us, self._shots.controls.gain
        if shortest_us:
            high = math.log(max(longest_us, shortest_us))
            self._raise(lambda value: self._set(exposure_us=math.exp(value)), math.log(shortest_us), high, aim)
        peak = self.peak()
        if peak > aim * (1 + _CLOSE_ENOUGH) and self._lamps:
            self._raise(self._dim, 0.02 * most, most, aim)
        elif peak < aim * 0.85 and least_gain is not None:
            self._set(gain=_FAR_BEYOND)
            self._raise(lambda value: self._set(gain=value), least_gain, self._shots.controls.gain or 0, aim)
        return self.peak()

    def keep_in_range(self, aim: float, longest_us: float) -> None:
        """For a live picture: expose anew when the scene has changed much."""
        if abs(self.peak() - self._settled_peak) > aim / 5:
            self._settled_peak = self.expose(aim, longest_us)

    def focus(self) -> bool:
        """Sweep the lens motor, more finely each time. False if that changes nothing, as on many a fixed lens."""
        self._set(focus=_FAR_BEYOND)
        low, high = 0.0, self._shots.controls.focus or 0.0
        for turn in range(_FOCUS_ROUNDS):
            places = np.linspace(low, high, _FOCUS_POINTS)
            sharpness = []
            for place in places:
                self._set(focus=float(place))
                sharpness.append(target_sharpness(self._shots.one()))
            if turn == 0 and max(sharpness) > 0 and min(sharpness) > 0.9 * max(sharpness):
                return False
            best = int(np.argmax(sharpness))
            low, high = places[max(best - 1, 0)], places[min(best + 1, _FOCUS_POINTS - 1)]
        self._set(focus=float(places[best]))
        return True

    def balance_white(self) -> None:
        """With red and blue gains. What is left, or a temperature cannot reach, the flat field takes out."""
        for _ in range(_BALANCE_ROUNDS):
            if len(gains := self._shots.controls.white_balance or ()) != 2:
                return
            blue, green, red = self._colour()
            lack = np.array([green / red, green / blue])
            if np.abs(lack - 1).max() < _BALANCED:
                return
            self._set(white_balance=tuple(np.clip(gains * lack**_BALANCE_POWER, 0.1, 8).round(3).tolist()))

    def prove(self) -> list[str]:
        """The names of the controls that were seen to act. One that must and does not is `Unfit`."""
        controls, proven = self._shots.controls, []
        trials: dict[str, Any] = {
            "exposure_us": controls.exposure_us and [controls.exposure_us / 2, controls.exposure_us * 2],
            "gain": controls.gain is not None and [0.0 if controls.gain > 2 else _FAR_BEYOND, _FAR_BEYOND],
            "white_balance": controls.white_balance
            and [(controls.white_balance[0] * factor, *controls.white_balance[1:]) for factor in (0.7, 1.4)],
        }
        usual = self._colour()
        pixels = self._shots.one()[::8, ::8]
        is_monochrome = bool((pixels == pixels[..., :1]).all())
        harmless = {"gain", "white_balance"} if is_monochrome else {"gain"}  # many webcams list a gain that they lack
        for name, values in trials.items():
            word = name.removesuffix("_us").replace("_", " ")
            if any(self._acts(usual, **{name: value}) for value in values or ()):
                proven.append(word)
            elif values and name not in harmless:
                raise Unfit(f"The {word} control does not change the picture. {_STILL_AUTOMATIC}.")
        for name, level in self.levels.items():
            if level > 0:
                proven.append(f"lamp {name}" + self._prove_lamp(name, level, usual))
        return proven

    def check_flicker(self) -> None:
        """Band by band, since a rolling shutter turns flicker into stripes that leave the mean alone."""
        self._set()
        frames = self._shots.take(_FLICKER_FRAMES)
        bands = np.array([[band.mean() for band in np.array_split(pixels[:, ::8], 16)] for pixels in frames])
        flicker = float((bands.std(axis=0) / np.maximum(bands.mean(axis=0), 1)).max())
        if flicker > _FLICKER_LIMIT:
            raise Unfit(
                f"The light flickers by {flicker:.0%} from picture to picture. Use a lamp on direct current, "
                "shade the view from room lights, and keep the card still."
            )

    def _prove_lamp(self, name: str, level: float, usual: np.ndarray) -> str:
        try:
            for trial, remark in ((level / 2, ""), (0.0, " (on and off only)")):
                self._lamps[name].set_level(trial)
                if self._acts(usual):
                    return remark
        finally:
            self._lamps[name].set_level(level)
        raise Unfit(f"Lamp {name} does not change the picture. Check its pin and its supply. {_STILL_AUTOMATIC}.")

    def _acts(self, usual: np.ndarray, **change: Any) -> bool:
        before = self._shots.controls
        self._set(**change)
        effect = np.abs(self._colour() / usual - 1).max()
        self._shots.set(before)
        return bool(effect > _LEAST_EFFECT)

    def _raise(self, turn: Callable[[float], None], low: float, high: float, aim: float) -> None:
        """Turn a control as high as it goes without passing the aim."""
        value = high
        for _ in range(_HALVINGS + 1):
            turn(value)
            peak = self.peak()
            if aim * (1 - _CLOSE_ENOUGH) <= peak <= aim * (1 + _CLOSE_ENOUGH / 2) or (peak < aim and value == high):
                return
            low, high = (value, high) if peak < aim else (low, value)
            value = (low + high) / 2
        turn(low)

    def _flashes_us(self, levels: Mapping[str, float]) -> list[float]:
        return [
            flash_us * level for name, level in levels.items() if level and (flash_us := self._lamps[name].flash_us)
        ]

    def _colour(self) -> np.ndarray:
        return np.maximum(cv2.mean(self._shots.one())[:3], 1)

    def _set(self, **change: Any) -> None:
        """Leaves alone the controls that the camera lacks."""
        controls = self._shots.controls
        possible = {name: value for name, value in change.items() if getattr(controls, name) is not None}
        self._shots.set(replace(controls, **possible))

    def _dim(self, share: float) -> None:
        self.levels = {name: round(level * share, 3) for name, level in self._highest.items()}
        for name, level in self.levels.items():
            self._lamps[name].set_level(level)
        self._set()
