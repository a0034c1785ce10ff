"""Reads the light off the empty belt, and tells a change of light from a change of belt.

Light scales every colour of the belt alike and evenly. Dirt tints it or lies in patches. A dirty belt says little
about slow changes of light, so it is compared with how it looked lately, and only a large change counts.
"""

import math

import cv2
import numpy as np

from flawline.tracking.view import View

DARK_BELT_LEVEL = 70
_COLUMNS = 32
_FILM_LEVELS = 5.0
_MOST_BLACK_SHIFT = 2.75  # levels, through a codec or a warm sensor; on a dark belt that would pass for much light
_TINT_LEVELS, _TINT_SHARE = 1.5, 0.03
_PATCHY_LEVELS, _PATCHY_SHARE = 3.0, 0.08  # between the quartiles
_DUST_WAVERS = 1.25  # by this factor, from one frame to the next
_DIRT_MEMORY_S = 30.0
_DARKER_THAN_ANY_DIRT = 0.5


class BeltLight:
    def __init__(self, view: View, rows: slice) -> None:
        """`rows` are those of the overview that `measure` will get."""
        belt = view.overview[1].astype(np.float32)[None] * view.belt_rows[rows, :, None]
        self._belt = np.maximum(_coarse(belt), 1)
        self._colour = np.maximum(np.median(self._belt, axis=(0, 1)), 1)
        self._levels = self._belt.sum(axis=2)
        self.level = float(self._colour.mean())
        self._dirty: np.ndarray | None = None  # its recent look in the calibrated light; None while clean
        self._black_shift: float | None = None  # since calibration, as a share of the belt's level

    def measure(self, overview: np.ndarray, light: float, elapsed_s: float) -> float | None:
        """As a share of the calibrated light, which was `light` until now. None if no empty belt is in view."""
        cells = _coarse(overview).astype(np.float32)
        shares = cells.sum(axis=2) / self._levels
        empty = self._empty_rows(shares, light)
        if np.count_nonzero(empty) < 3:
            return None
        ordered = np.sort(shares[empty], axis=None)
        low, usual, high = (float(ordered[len(ordered) * quarter // 4]) for quarter in (1, 2, 3))
        tints = np.sort((cells[empty] / self._belt[empty]).reshape(-1, 3), axis=0)
        colour = tints[len(tints) // 2] * self._colour
        is_patchy = (high - low) * self.level > _PATCHY_LEVELS + _PATCHY_SHARE * usual * self.level
        if not is_patchy and _have_one_hue(colour, self._colour):
            self._dirty = None
            if self._black_shift is None:
                self._black_shift = usual - 1 if abs(usual - 1) * self.level <= _MOST_BLACK_SHIFT else 0.0
            usual -= self._black_shift
            # A first film of dust has no hue yet. Light seldom rises slowly, so it gets no benefit of the doubt.
            return max(min(usual, max(light, 1)), usual - _FILM_LEVELS / self.level)
        if high < _DARKER_THAN_ANY_DIRT:
            return high
        return self._on_dirty_belt(np.maximum([*colour, low, high], 0.01), light, elapsed_s)

    def _on_dirty_belt(self, look: np.ndarray, light: float, elapsed_s: float) -> float:
        """`look` is the usual colour and the two quartiles. Light moves both of them, and a dark piece only one."""
        if self._dirty is None or not _have_one_hue(look[:3], self._dirty[:3]):
            was_dust = self._dirty is None and light > 1
            self._dirty = look / (1.0 if was_dust or abs(math.log(light)) < math.log(_DUST_WAVERS) else light)
        change = float(np.median([*(look[3:] / self._dirty[3:]), 1.0]))
        if abs(math.log(change)) > math.log(_DUST_WAVERS):
            return change
        self._dirty += (look - self._dirty) * min(elapsed_s / _DIRT_MEMORY_S, 1)
        return 1.0

    def _empty_rows(self, shares: np.ndarray, light: float) -> np.ndarray:
        """The belt beside a piece does not count: it lies in the piece's shadow or its glare."""
        rows = shares.mean(axis=1)
        stray = np.abs(shares - rows[:, None]) > 0.3 * rows[:, None] + 8 / self.level
        dirt = 1.0 if self._dirty is None else float(self._dirty[:3].mean()) / self.level
        is_dark = self.level < DARK_BELT_LEVEL
        lowest = 0 if is_dark else 0.85 * min(light, 1) * min(dirt, 1)
        highest = (2 if is_dark else 1.15) * max(light, 1) * max(dirt, 1)
        return (stray.mean(axis=1) < 0.05) & (rows > lowest) & (rows < highest)


def _coarse(overview: np.ndarray) -> np.ndarray:
    return cv2.resize(overview, (_COLUMNS, len(overview)), interpolation=cv2.INTER_LINEAR)


def _have_one_hue(colour: np.ndarray, other: np.ndarray) -> bool:
    scaled = other * (colour.sum() / other.sum())
    return bool((np.abs(colour - scaled) <= _TINT_LEVELS + _TINT_SHARE * scaled.mean()).all())
