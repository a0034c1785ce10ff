"""The cards and the dot target that calibration asks for, as they lie under the simulated camera."""

import numpy as np

from flawline.hardware.targets import TARGET_PITCH_MM, Target
from flawline.sim.belt import Motion, SimBelt
from flawline.types import Image

_PAPER, _INK = 235, 25
_COLOURS = {"card": (_PAPER, _PAPER, _PAPER), "cap": (0, 0, 0), "red": (30, 30, 200)}
_TARGET_TURN_RAD = 0.1  # nobody lays it straight


def draw_card(target: Target, size_px: tuple[int, int], belt: SimBelt) -> Image:
    if target == "empty":
        empty = SimBelt([], Motion([(0, 0)]), belt.mm_per_px, 1, 0, belt.colour)
        empty.wear = belt.wear
        return empty.scene(0, size_px)
    if target == "target":
        return np.repeat(_dots(size_px, TARGET_PITCH_MM / belt.mm_per_px)[..., None], 3, axis=2)
    return np.full((size_px[1], size_px[0], 3), _COLOURS[target], np.uint8)


def _dots(size_px: tuple[int, int], pitch_px: float) -> Image:
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size_px))
    cos, sin = np.float32(np.cos(_TARGET_TURN_RAD)), np.float32(np.sin(_TARGET_TURN_RAD))
    from_centre_px = np.hypot(*(turned % pitch_px - pitch_px / 2 for turned in (x * cos + y * sin, y * cos - x * sin)))
    return np.rint(_INK + (_PAPER - _INK) * np.clip(from_centre_px - pitch_px / 4 + 0.5, 0, 1)).astype(np.uint8)
