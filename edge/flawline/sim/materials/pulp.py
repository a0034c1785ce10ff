"""A backlit web of pulp: cloudy, with fibres, folds and shadows, and specks of known area."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.grading.dirt import DEFAULT_SIZE_CLASSES
from flawline.imaging.noise import Field, ragged_radius, smooth_noise
from flawline.imaging.outlines import cropped
from flawline.sim.materials.drawing import Drawing
from flawline.types import Finding

MM_PER_PX = 1 / 15

_USUAL_AREAS_MM2 = (0.08, 0.2, 0.45, 0.8, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0)
_USUAL_SHARES = (0.32, 0.24, 0.16, 0.12, 0.04, 0.03, 0.03, 0.02, 0.02, 0.01, 0.01)
_MM2_PER_SPECK = 6000
_SUBPIXELS = 6
_GAP_PX = 10
_JOINT_PX = 32
_TRIES_PER_SPECK = 20


@dataclass(frozen=True)
class Paper:
    """A kind of sheet and the camera on it. A depth is the share of the light that is held back."""

    colour: tuple[float, float, float] = (196, 207, 212)
    cloudiness: float = 0.018
    grain: float = 0.01
    blur_px: float = 0.5
    fibres_per_cm2: float = 1.5
    fibre_depth: float = 0.25
    thick_fibre_share: float = 0.1
    folds_per_dm: float = 0.7
    shadows_per_dm: float = 1.0
    speck_depths: tuple[float, float] = (0.45, 0.85)


def draw(
    random: np.random.Generator,
    length_mm: float = 100.0,
    width_mm: float = 50.0,
    defect_count: int | None = None,
    paper: Paper = Paper(),
) -> Drawing:
    """A stretch of the web. With no `defect_count` specks fall at random; a small one holds as many as fit."""
    shape = max(round(length_mm / MM_PER_PX), 1), max(round(width_mm / MM_PER_PX), 1)
    if defect_count is None:
        defect_count = random.poisson(length_mm * width_mm / _MM2_PER_SPECK)
    light = (1 + paper.cloudiness * _clouds(random, shape)) * _faded(_fibres(random, shape, paper), _JOINT_PX / 2)
    for _ in range(random.poisson(paper.folds_per_dm * length_mm / 100)):
        light *= _faded(_fold(random, shape), 4 * _JOINT_PX)
    for _ in range(random.poisson(paper.shadows_per_dm * length_mm / 100)):
        light *= _faded(_shadow(random, shape), 8 * _JOINT_PX)
    specks = _scatter_specks(random, light, defect_count, paper)
    light = cv2.GaussianBlur(light, None, paper.blur_px) + paper.grain * smooth_noise(random, shape, (1.5, 1.5))
    pixels = cv2.merge([cv2.convertScaleAbs(light, alpha=level) for level in paper.colour])
    return Drawing(pixels, MM_PER_PX, tuple(sorted(specks, key=lambda speck: speck.box_px[1])))


def _clouds(random: np.random.Generator, shape: tuple[int, int]) -> Field:
    """The sheet's uneven formation. Each drawing ends in one half of a fixed strip and starts in the other."""

    def formation(source: np.random.Generator, size: tuple[int, int]) -> Field:
        return smooth_noise(source, size, (26, 22)) + 0.6 * smooth_noise(source, size, (7, 6))

    clouds, rows = formation(random, shape), min(_JOINT_PX, shape[0] // 2)
    joint = formation(np.random.default_rng(0), (2 * _JOINT_PX, shape[1]))
    turn = np.linspace(0, np.pi / 2, rows, dtype=np.float32)[:, None]
    for end, half in ((clouds, joint[_JOINT_PX:]), (clouds[::-1], joint[_JOINT_PX - 1 :: -1])):
        end[:rows] = end[:rows] * np.sin(turn) + half[:rows] * np.cos(turn)
    return clouds


def _faded(light: Field, over_px: float) -> Field:
    """Back to full light at both ends, where the next drawing joins."""
    rows = np.arange(len(light), dtype=np.float32)[:, None]
    return 1 + (light - 1) * np.sin(np.minimum(np.minimum(rows, rows[::-1]) / over_px, 1) * (np.pi / 2)) ** 2


def _fibres(random: np.random.Generator, shape: tuple[int, int], paper: Paper) -> Field:
    """Thin curved threads, 1 to 6 mm long; most are faint."""
    layers = np.zeros((2, *shape), np.uint8)  # so that fibres which cross darken each other
    for number in range(random.poisson(paper.fibres_per_cm2 * shape[0] * shape[1] * MM_PER_PX**2 / 100)):
        headings = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, random.uniform(0, 0.3), 10))
        steps = random.uniform(1.5, 9) * np.stack([np.cos(headings), np.sin(headings)], axis=1)
        points = np.rint((random.random(2) * shape[::-1] + np.cumsum(steps, axis=0)) * 16).astype(np.int32)
        depth = int(255 * paper.fibre_depth * (0.25 + 0.75 * random.random() ** 2))
        thickness = 1 if random.random() > paper.thick_fibre_share else 3 if depth < 60 and number % 3 == 0 else 2
        edge = cv2.LINE_AA if thickness == 1 and random.random() < 0.7 else cv2.LINE_8
        cv2.polylines(layers[number % 2], [points], False, depth, thickness, edge, shift=4)
    return (1 - layers * np.float32(1 / 255)).prod(axis=0)


def _fold(random: np.random.Generator, shape: tuple[int, int]) -> Field:
    """A crease of uneven depth with a pale line beside it."""
    offset_px = _offset_from_a_line(random, shape) + smooth_noise(random, shape, (120, 120))
    width_px = random.uniform(1.5, 7)
    depth = random.uniform(0.08, 0.3) * (1 + 0.2 * smooth_noise(random, shape, (40, 40)))
    across = offset_px / width_px
    return 1 - depth * ((1 - across**2 / 2).clip(0) ** 2 - 0.3 * (1 - (across - 2) ** 2 / 2).clip(0) ** 2)


def _shadow(random: np.random.Generator, shape: tuple[int, int]) -> Field:
    """A soft patch or band, as of a lump in the sheet or dust near the lamp."""
    if random.random() < 0.4:
        distance2 = (_offset_from_a_line(random, shape) / random.uniform(25, 150)) ** 2
    else:
        rows, columns = (np.arange(side, dtype=np.float32) - random.uniform(0, side) for side in shape)
        size_px = math.exp(random.uniform(math.log(14), math.log(160)))
        distance2 = (rows[:, None] / size_px) ** 2 + (columns / (size_px * random.uniform(0.7, 1.5))) ** 2
    return 1 - random.uniform(0.1, 0.35) * (1 - distance2 / 4).clip(0) ** 4


def _offset_from_a_line(random: np.random.Generator, shape: tuple[int, int]) -> Field:
    rows, columns = (np.arange(side, dtype=np.float32) - random.uniform(0, side) for side in shape)
    slant = random.normal(0, 0.6)
    return rows[:, None] * math.cos(slant) + columns * math.sin(slant)


def _scatter_specks(random: np.random.Generator, light: Field, count: int, paper: Paper) -> list[Finding]:
    specks: list[Finding] = []
    taken = np.zeros(light.shape, bool)
    for _ in range(count * _TRIES_PER_SPECK):
        cover = _speck_cover(random, _speck_area_mm2(random) / MM_PER_PX**2)
        room = np.subtract(light.shape, cover.shape) - 2 * _GAP_PX
        top, left = (_GAP_PX + random.random(2) * room).astype(int).tolist()
        bottom, right = top + cover.shape[0], left + cover.shape[1]
        if room.min() < 0 or taken[top:bottom, left:right].any():
            continue
        taken[top - _GAP_PX : bottom + _GAP_PX, left - _GAP_PX : right + _GAP_PX] = True
        mottle = 1 + random.uniform(0, 0.1) * smooth_noise(random, cover.shape, (5, 5))
        light[top:bottom, left:right] *= 1 - cover * (random.uniform(*paper.speck_depths) * mottle).clip(0, 0.97)
        specks.append(_truth(cover).moved(left, top))
        if len(specks) == count:
            break
    return specks


def _speck_area_mm2(random: np.random.Generator) -> float:
    if random.random() < 0.15:
        return math.exp(random.uniform(math.log(0.05), math.log(6)))
    return random.choice(_USUAL_AREAS_MM2, p=_USUAL_SHARES) * random.uniform(0.9, 1.1)


def _speck_cover(random: np.random.Generator, area_px: float) -> Field:
    """The share of each pixel under a ragged oval. Some of the larger ones are splinters."""
    is_splinter = area_px > 40 and random.random() < 0.12
    stretch = math.sqrt(random.uniform(2.5, 6) if is_splinter else 1 + 1.4 * random.random() ** 1.5)
    side = 2 * math.ceil(math.sqrt(area_px / math.pi) * stretch * 1.4 + 1)
    y, x = np.indices((side * _SUBPIXELS,) * 2, np.float32) / _SUBPIXELS - side / 2
    y, x, turn = y + random.random(), x + random.random(), random.uniform(0, math.pi)
    u, v = (x * math.cos(turn) + y * math.sin(turn)) / stretch, (y * math.cos(turn) - x * math.sin(turn)) * stretch
    radius = np.hypot(u, v) / ragged_radius(random, np.arctan2(v, u), random.uniform(0, 0.22))
    inside = radius < np.quantile(radius, area_px / side**2)
    return cv2.resize(inside.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)


def _truth(cover: Field) -> Finding:
    area_px, mask = float(cover.sum()), cover >= 0.5
    label = [size.name for size in DEFAULT_SIZE_CLASSES if size.from_mm2 <= area_px * MM_PER_PX**2][-1]
    return Finding(label, 1.0, *cropped(mask), area_px)
