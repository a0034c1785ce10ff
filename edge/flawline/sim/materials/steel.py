"""Hot-rolled strip: a fine grain, and streaks along the rolling direction. Drawings join end to end."""

import cv2
import numpy as np

from flawline.imaging.noise import Field, smooth_noise
from flawline.imaging.outlines import cropped
from flawline.sim.materials.drawing import Drawing
from flawline.sim.materials.steel_defects import KINDS
from flawline.types import Box, Finding

MM_PER_PX = 0.24
_GREY = 118
_FADE_PX = 160  # what differs between drawings dies away over this length towards both ends
_APART_PX = 40
_TRIES = 20  # to find room, for each defect


def draw(
    random: np.random.Generator, length_mm: float = 600.0, width_mm: float = 140.0, defect_count: int | None = None
) -> Drawing:
    """A length of strip. With no `defect_count` half are clear; a small one holds as many as fit apart."""
    shape = max(round(length_mm / MM_PER_PX), 1), max(round(width_mm / MM_PER_PX), 1)
    if defect_count is None:
        defect_count = 0 if random.random() < 0.5 else 1 + random.poisson(length_mm * width_mm / 100_000)
    grey = _strip(random, shape)
    defects: list[Finding] = []
    taken: list[Box] = []
    for _ in range(_TRIES * defect_count):
        if len(defects) == defect_count:
            break
        label = str(random.choice(list(KINDS)))
        shade, mask = KINDS[label](random)
        if box := _free_place(random, shape, mask.shape, taken):
            left, top, right, bottom = box
            grey[top:bottom, left:right] *= 1 + shade
            defects.append(Finding(label, 1.0, *cropped(mask, left, top)))
            taken.append(box)
    pixels = cv2.cvtColor(cv2.convertScaleAbs(grey), cv2.COLOR_GRAY2BGR)
    return Drawing(pixels, MM_PER_PX, tuple(sorted(defects, key=lambda defect: defect.box_px[1])))


def _strip(random: np.random.Generator, shape: tuple[int, int]) -> Field:
    rolls = np.random.default_rng(0)  # the same rolls made every length
    across = _GREY + 5 * smooth_noise(rolls, (1, shape[1]), (1, 170)) + smooth_noise(rolls, (1, shape[1]), (1, 22))
    rows = np.arange(shape[0], dtype=np.float32)[:, None]
    fade = np.minimum(np.minimum(rows, rows[::-1]) / _FADE_PX, 1)
    grey = fade * (2.5 * smooth_noise(random, shape, (420, 110)) + 0.7 * smooth_noise(random, shape, (110, 9)))
    grey += across + 0.7 * smooth_noise(random, shape, (9, 2.5))
    grain = smooth_noise(random, shape, (1.5, 1.5))
    return grey + 0.8 * grain + 2.2 * cv2.blur(grain, (4, 4))


def _free_place(
    random: np.random.Generator, shape: tuple[int, int], size: tuple[int, ...], taken: list[Box]
) -> Box | None:
    if size[0] >= shape[0] or size[1] >= shape[1]:
        return None
    top, left = int(random.integers(shape[0] - size[0])), int(random.integers(shape[1] - size[1]))
    right, bottom = left + size[1], top + size[0]
    gaps = (max(x0 - right, left - x1, y0 - bottom, top - y1) for x0, y0, x1, y1 in taken)
    return (left, top, right, bottom) if all(gap >= _APART_PX for gap in gaps) else None
