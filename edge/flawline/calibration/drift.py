"""Follows the light and the focus from frame to frame: makes up for a small change and reports a large one.

A sudden change shows as the whole view changing alike between two frames, which moving material does not do.
A slow one shows only against a reference: a fixed patch, else the gaps between pieces, else the material itself.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from flawline.calibration.belt_light import DARK_BELT_LEVEL, BeltLight
from flawline.calibration.focus import FocusWatch, spread_rows
from flawline.calibration.profile import Profile
from flawline.imaging.presence import CONTRAST
from flawline.trouble import Trouble
from flawline.types import Frame, Image

LIGHT_LIMITS = (0.7, 1.4)  # as shares of the calibrated brightness
LEAST_BELT_LEVEL = 8.0  # a darker belt looks the same with the lamp off
_RECOVERED_LIMITS = (0.75, 1.33)
_RECOVERY_S = 2.0
_FOLLOW_S = {"belt": 0.3, "material": 0.5, "none": 10.0}
_LEAST_JUMP, _JUMP_SPREAD, _JUMP_AGREEMENT, _JUMP_WITHIN_S = 0.06, 0.05, 0.7, 0.25
_JUMP_BYSTANDERS = 0.15
_CELLS = (8, 8)  # across and along
_SAMPLED_ROWS = 32
_CLIPPED_LEVEL = 250
_RECENT_S, _SUDDEN_STEP, _MID_GREY = 2.0, 0.22, 118
_STEADY_LIGHT = 0.02  # its change from one look to the next
_GREY = np.full(3, 1 / 3, np.float32)

_NO_LIGHT = Trouble("drift", "no light reaches the camera; check the lamp, its supply and the lens", "no_light")
_AUTOMATIC_EXPOSURE = Trouble(
    "drift", "the camera changes its exposure by itself; switch automatic exposure off in it", "automatic_exposure"
)
_PALE_BELT = Trouble(
    "drift",
    "the belt has slowly become much brighter than at calibration; brush off dust, or shut out daylight",
    "dirt",
)


@dataclass(frozen=True)
class Light:
    drift_gain: float = 1.0
    trouble: Trouble | None = None
    is_steady: bool = False  # nothing is changing that would need every frame to follow


@dataclass(frozen=True, eq=False)
class _Look:
    """A frame's brightness in a few cells, and along each of some columns."""

    cells: np.ndarray
    columns: np.ndarray
    time_s: float


class _Levels(NamedTuple):
    time_s: float
    light: float  # until then
    darker: float  # of the cells
    paler: float


class DriftWatch:
    def __init__(self, profile: Profile) -> None:
        self._record, view = profile.record, profile.view()
        self._overview = view.overview[0]
        self._rows = spread_rows(0, view.height_px, _SAMPLED_ROWS)
        self._belt = BeltLight(view, self._rows)
        self._belt_level = self._belt.level
        self._belt_is_known = "belt" in profile.fields or self._record.belt_rgb is not None
        self._reference = self._choose_reference()
        self._reference_level = self._record.reference_level
        if self._record.patch_px:
            left, _, right, _ = self._record.patch_px
            self._patch = view.frame_correction.of_columns(slice(left, right, max((right - left) // 32, 1)))
        self._focus = FocusWatch(profile)
        self._light = 1.0
        self._before: deque[_Look] = deque(maxlen=2)
        self._recent: deque[_Levels] = deque()
        self._trouble: Trouble | None = None
        self._troubled_s = -math.inf
        self._belt_is_black = self._belt_is_known and self._belt_level < LEAST_BELT_LEVEL

    def observe(self, frame: Frame) -> Light:
        overview = self._overview.apply(frame.pixels, self._rows)
        grey = overview.astype(np.float32) @ _GREY
        cells = cv2.resize(grey, _CELLS, interpolation=cv2.INTER_AREA).ravel()
        if self._is_unlit(cells, frame):
            self._before.clear()
            self._trouble, self._troubled_s = self._trouble or _NO_LIGHT, frame.time_s
            return Light(1.0, self._trouble)
        darker, paler = np.sort(cells)[[len(cells) // 8, -len(cells) // 8]].tolist()
        self._recent.append(_Levels(frame.time_s, self._light, darker, paler))
        while self._recent[0].time_s < frame.time_s - _RECENT_S and len(self._recent) > 2:
            self._recent.popleft()
        self._follow(_Look(cells, grey.mean(axis=0), frame.time_s), self._measure(overview, grey, frame))
        self._judge(frame.time_s)
        drift_gain = 1 / min(max(self._light, LIGHT_LIMITS[0]), LIGHT_LIMITS[1])
        trouble = self._trouble or self._focus.observe(frame.pixels)
        is_changing = abs(math.log(self._light / self._recent[-1].light)) > _STEADY_LIGHT or self._focus.is_in_doubt
        return Light(drift_gain, trouble, not (trouble or is_changing))

    def _choose_reference(self) -> str:
        if self._record.patch_px:
            return "patch"
        if self._record.scene != "belt":
            return "material"
        return "belt" if self._belt_is_known and self._belt_level >= LEAST_BELT_LEVEL else "none"

    def _is_unlit(self, cells: np.ndarray, frame: Frame) -> bool:
        if self._reference == "patch":
            return self._patch_level(frame.pixels) < LEAST_BELT_LEVEL
        if self._reference != "none":
            return cells.max() < (min(LEAST_BELT_LEVEL, self._belt_level / 2) if self._reference == "belt" else 8)
        if not self._belt_is_known and cells.min() < LEAST_BELT_LEVEL < cells.max() / 3:
            # Black beside a lit piece: the belt, which a hand-written profile need not describe, is black.
            self._belt_is_black, self._troubled_s = True, -math.inf
        return not self._belt_is_black and cells.max() < LEAST_BELT_LEVEL

    def _measure(self, overview: Image, grey: np.ndarray, frame: Frame) -> float | None:
        """The light as a share of the calibrated one, if the reference is in view."""
        if self._reference == "none":
            return 1.0
        if self._reference == "belt":
            return self._belt.measure(
                overview, self._light, frame.time_s - self._before[-1].time_s if self._before else 0
            )
        level = (
            self._patch_level(frame.pixels) if self._reference == "patch" else material_level(grey, self._record.scene)
        )
        if level is None:
            return None
        self._reference_level = self._reference_level or level
        return level / self._reference_level

    def _patch_level(self, raw: Image) -> float:
        assert self._record.patch_px
        _, top, _, bottom = self._record.patch_px
        return float(self._patch.apply(raw, spread_rows(top, bottom, 16)).mean())

    def _follow(self, look: _Look, measured: float | None) -> None:
        if not self._before or self._reference == "patch":
            self._light = measured or self._light
        else:
            elapsed_s = max(look.time_s - self._before[-1].time_s, 0)
            self._follow_jump(look)
            if measured is not None:
                self._light += (measured - self._light) * (1 - math.exp(-elapsed_s / _FOLLOW_S[self._reference]))
        self._before.append(look)

    def _follow_jump(self, look: _Look) -> None:
        """Also against the last frame but one, since a rolling shutter can split a jump across the frame between."""
        for earlier in reversed(self._before):
            changes = np.log(np.maximum(look.cells, 1) / np.maximum(earlier.cells, 1))
            if self._record.scene == "backlit":  # a sheet that comes or goes
                changes[np.maximum(look.cells, earlier.cells) > _CLIPPED_LEVEL] = 0
            factor = _jump(changes) if look.time_s - earlier.time_s < _JUMP_WITHIN_S else 1.0
            if (
                factor != 1
                and _lies_between(self._before[-1].cells, earlier.cells, look.cells)
                and not _has_unchanged_columns(earlier.columns, look.columns, factor)
                and not self._is_piece_coming_or_going(earlier.cells, look.cells)
            ):
                self._light *= factor
                self._before.clear()
                return

    def _is_piece_coming_or_going(self, before: np.ndarray, after: np.ndarray) -> bool:
        """On a fast belt a piece can fill the view, or leave it, as suddenly as the light changes."""
        belt = self._belt_level * self._light
        lowest, highest = (0.6 * belt, 1.5 * belt) if self._reference == "belt" else (0, DARK_BELT_LEVEL)
        if belt >= DARK_BELT_LEVEL:
            lowest, highest = 0.85 * belt, 1.15 * belt

        def is_mostly_belt(cells: np.ndarray) -> bool:
            is_lit = belt >= DARK_BELT_LEVEL or cells.min() >= lowest  # else a piece under a failing lamp
            return bool(is_lit and ((cells >= lowest) & (cells <= highest)).mean() >= _JUMP_AGREEMENT)

        differs_like_a_piece = abs(np.median(after) - np.median(before)) > CONTRAST + self._belt_level / 8
        return self._record.scene == "belt" and differs_like_a_piece and any(map(is_mostly_belt, (before, after)))

    def _judge(self, time_s: float) -> None:
        lowest, highest = _RECOVERED_LIMITS if self._trouble else LIGHT_LIMITS
        if not lowest <= self._light <= highest:
            self._troubled_s = time_s
            self._trouble = self._trouble or self._cause()
        elif time_s - self._troubled_s >= _RECOVERY_S:
            self._trouble = None

    def _cause(self) -> Trouble:
        """A lamp fails at once or fades over minutes. Automatic exposure takes a second, and aims at mid grey."""
        levels = np.array([(each.darker, each.paler) for each in self._recent])
        steps = np.diff(np.log(np.maximum(levels, 1)), axis=0) * math.copysign(1, self._light - 1)
        is_sudden = steps.min(axis=1).max(initial=0) > _SUDDEN_STEP  # a piece that comes moves only one of the two
        is_quick = abs(math.log(self._light / self._recent[0].light)) > _SUDDEN_STEP
        aims_at_grey = levels[-1, 0] < _MID_GREY if self._light > 1 else levels[-1, 1] > _MID_GREY
        if self._record.controls.exposure_us is None and is_quick and not is_sudden and aims_at_grey:
            return _AUTOMATIC_EXPOSURE
        if self._reference == "belt" and self._light > 1 and not is_quick:
            return _PALE_BELT
        return Trouble(
            "drift",
            f"the picture is much {'darker' if self._light < 1 else 'brighter'} than at calibration; "
            "check the lamp, stray light and dust on the lens, or calibrate again",
            "brightness",
        )


def material_level(grey: np.ndarray, scene: str) -> float | None:
    """The usual brightness of a web or a backlit sheet, or None where the bare backlight fills most of the view."""
    levels = grey[grey < _CLIPPED_LEVEL] if scene == "backlit" else grey.ravel()
    if levels.size < grey.size / 3:
        return None
    third = levels.size // 3
    return float(np.sort(levels)[third : levels.size - third].mean())


def _jump(changes: np.ndarray) -> float:
    """The factor by which most cells changed together, or 1. Light leaves no part of the view as it was."""
    usual = float(np.sort(changes)[len(changes) // 2])
    if abs(usual) < _LEAST_JUMP or (np.abs(changes) < abs(usual) / 4).mean() > _JUMP_BYSTANDERS:
        return 1.0
    alike = changes[np.abs(changes - usual) < _JUMP_SPREAD + abs(usual) / 5]
    return math.exp(alike.mean()) if len(alike) >= _JUMP_AGREEMENT * len(changes) else 1.0


def _lies_between(cells: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Not so for a frame that showed the gap between two pieces."""
    return bool(((cells > 0.8 * np.minimum(before, after)) & (cells < 1.25 * np.maximum(before, after))).mean() > 0.95)


def _has_unchanged_columns(before: np.ndarray, after: np.ndarray, factor: float) -> bool:
    """Even a narrow strip of belt beside the pieces tells a paler piece from more light."""
    can_change = (before > LEAST_BELT_LEVEL) & (before < _CLIPPED_LEVEL)
    changes = np.log(np.maximum(after[can_change], 1) / before[can_change])
    return bool((np.abs(changes) < abs(math.log(factor)) / 4).sum() >= max(0.04 * len(before), 2))
