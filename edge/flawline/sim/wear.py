"""What a workshop does to a belt, and to the way that pieces lie on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Floats, Image

_SAWDUST = (140, 180, 205)
_STEEL = (160, 158, 155)
_ROLLER_MM, _ROLLER_PITCH_MM = 40.0, 75.0
_BAND_ROWS = 256  # a whole round in floats would take 150 MB


@dataclass(frozen=True)
class Wear:
    """The defaults are a new belt, under thin pieces and a ring light."""

    dust: float = 0.0  # the share of the belt that the thickest drifts hide
    chips_per_m: float = 0.0
    chip_mm: float = 20.0  # the longest
    seam_mm: float = 0.0  # a steel lacing, once in each round of the belt
    shadow_mm: float = 0.0  # to the right of each piece, and behind it
    shadow_level: float = 0.6
    penumbra_mm: float = 4.0
    skew_degrees: float = 0.0  # the most, either way
    parallax: float = 0.0  # a piece's thickness over the camera's height: so much slower the belt seems
    rollers: bool = False


USED = Wear(dust=0.25, chips_per_m=6, chip_mm=14, seam_mm=10, shadow_mm=6, parallax=0.03)


def belt_loop(wear: Wear, colour: tuple[int, int, int], size_px: tuple[int, int], mm_per_px: float) -> Image:
    """One round of the belt."""
    (width, height), random = size_px, np.random.default_rng(0)
    loop = _scuffed(random, colour, size_px)
    if wear.dust:
        broad, fine = _cloud(random, size_px, 12 / mm_per_px, 60 / mm_per_px), _cloud(random, size_px, 3, 3)
        for top in range(0, height, _BAND_ROWS):
            rows = slice(top, top + _BAND_ROWS)
            cover = np.float32(wear.dust) * np.clip(0.4 + 0.3 * (broad[rows] + 0.3 * fine[rows]), 0, 1)
            loop[rows] = cv2.blendLinear(np.full_like(loop[rows], _SAWDUST), loop[rows], cover, 1 - cover)
    if wear.seam_mm:
        hooks = np.arange(width) * mm_per_px % 3.5 < 2.2
        loop[height // 3 :][: round(wear.seam_mm / mm_per_px), hooks] = _STEEL
    for _ in range(round(wear.chips_per_m * height * mm_per_px / 1000)):
        length_px = random.uniform(0.3, 1) * wear.chip_mm / mm_per_px
        place, sides = (
            (random.uniform(0, width), random.uniform(0, height)),
            (length_px, length_px * random.uniform(0.2, 0.5)),
        )
        colour_of_chip = (np.array(_SAWDUST) * random.uniform(0.8, 1.1)).tolist()
        cv2.ellipse(loop, (place, sides, random.uniform(0, 180)), colour_of_chip, cv2.FILLED, cv2.LINE_AA)
    return loop


def roller_gains(wear: Wear, height_px: int, mm_per_px: float) -> Floats:
    """How much brighter than the dark between them each row of the view is: height x 1."""
    off_axis = (np.arange(height_px) * mm_per_px % _ROLLER_PITCH_MM - _ROLLER_PITCH_MM / 2) / (_ROLLER_MM / 2)
    is_roller = wear.rollers & (np.abs(off_axis) < 1)
    return np.where(is_roller, 2.5 + 2.5 * np.cos(off_axis * np.pi / 2), 1).astype(np.float32)[:, None]


def _scuffed(random: np.random.Generator, colour: tuple[int, int, int], size_px: tuple[int, int]) -> Image:
    scuffs = cv2.resize(random.normal(0, 2.5, (size_px[1] // 4, size_px[0] // 8 + 1)).astype(np.float32), size_px)
    return cv2.merge([cv2.add(scuffs, float(level), dtype=cv2.CV_8U) for level in colour])


def _cloud(random: np.random.Generator, size_px: tuple[int, int], across_px: float, along_px: float) -> Floats:
    coarse = random.standard_normal((int(size_px[1] / along_px) + 2, int(size_px[0] / across_px) + 2), np.float32)
    return cv2.resize(coarse, size_px, interpolation=cv2.INTER_CUBIC)
