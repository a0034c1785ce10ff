"""Planed softwood: a plane cut through a log's rings, which bend round the branches."""

import cv2
import numpy as np

from flawline.imaging.noise import Field, smooth_noise
from flawline.sim.materials.drawing import Drawing
from flawline.sim.materials.lumber_defects import KNOTS, MM_PER_PX, Flaw, paint, plan_areas, plan_flaws
from flawline.types import Image

_STEP_PX = 4  # rings and light are smooth, so they are worked out on a coarser grid
_STEPS_PER_MM = 24  # of radius, in the colour table
_LEVELS = 128  # of light, in the colour table
_LEVELS_PER_UNIT = 80
_TEXTURE_ROWS = 600
_EARLY_WOOD = np.array((115, 166, 194), np.float32)
_LATE_WOOD_SHARE = np.array((0.76, 0.83, 0.90), np.float32)


def draw(
    random: np.random.Generator, length_mm: float = 600.0, width_mm: float = 140.0, defect_count: int | None = None
) -> Drawing:
    """A board. With no `defect_count` a third are clear, and some others have wane or blue stain.

    A small board holds as many defects as fit apart.
    """
    shape = max(round(length_mm / MM_PER_PX), 1), max(round(width_mm / MM_PER_PX), 1)
    as_sawn = defect_count is None
    if defect_count is None:
        defect_count = 0 if random.random() < 1 / 3 else 1 + random.poisson(length_mm * width_mm / 50_000)
    flaws = plan_flaws(random, shape, defect_count)
    pixels = _wood(random, shape, [flaw for flaw in flaws if flaw.label in KNOTS])
    defects = [paint(random, pixels, flaw) for flaw in flaws]
    if as_sawn and flaws:
        own = np.random.default_rng(round(flaws[0].y * 1000))  # so that a seed's later boards do not depend on this
        defects += [paint(own, pixels, area) for area in plan_areas(own, shape, flaws)]
    return Drawing(pixels, MM_PER_PX, tuple(sorted(defects, key=lambda defect: defect.box_px[1])))


def _wood(random: np.random.Generator, shape: tuple[int, int], knots: list[Flaw]) -> Image:
    coarse = shape[0] // _STEP_PX + 1, shape[1] // _STEP_PX + 1
    across_mm, depth_mm = _place_in_log(random, coarse)
    light = 1 + 0.022 * smooth_noise(random, coarse, (110, 35)) + 0.008 * smooth_noise(random, coarse, (14, 3))
    light += np.linspace(-1, 1, coarse[1], dtype=np.float32) * np.float32(random.uniform(-0.07, 0.07))
    for knot in knots:
        _grow_round(random, knot, across_mm, depth_mm, light)
    radius = cv2.magnitude(across_mm, depth_mm) * _STEPS_PER_MM
    radius -= radius.min()
    levels = _enlarged(light * _LEVELS_PER_UNIT, shape)
    texture = _texture(random, (min(_TEXTURE_ROWS, shape[0]), shape[1])) * _LEVELS_PER_UNIT
    for top in range(0, shape[0], len(texture)):
        levels[top : top + len(texture)] += texture[: shape[0] - top]
        texture = texture[::-1]
    table = _colour_table(random, int(radius.max()) + 2)
    # OpenCV remaps at most 32,767 rows at a time.
    radii, pixels = _enlarged(radius, shape), np.empty((*shape, 3), np.uint8)
    for top in range(0, shape[0], 16_384):
        rows = slice(top, top + 16_384)
        cv2.remap(table, levels[rows], radii[rows], cv2.INTER_NEAREST, pixels[rows], cv2.BORDER_REPLICATE)
    return pixels


def _place_in_log(random: np.random.Generator, shape: tuple[int, int]) -> tuple[Field, Field]:
    """Each point's distance from the pith, along the face and under it. A changing depth draws the cathedrals."""
    step_mm = _STEP_PX * MM_PER_PX
    columns = (np.arange(shape[1], dtype=np.float32) - shape[1] * random.uniform(0.25, 0.75)) * step_mm
    across_mm = columns + 1.6 * smooth_noise(random, (shape[0], 1), (220, 1))
    across_mm += 0.22 * smooth_noise(random, shape, (45, 14))
    depth_mm = random.uniform(18, 50) + 3.5 * smooth_noise(random, (shape[0], 1), (330, 1))
    depth_mm = depth_mm + 0.2 * smooth_noise(random, shape, (50, 12)) + 0.05 * smooth_noise(random, shape, (9, 2))
    return across_mm.astype(np.float32), depth_mm.astype(np.float32)


def _grow_round(random: np.random.Generator, knot: Flaw, across_mm: Field, depth_mm: Field, light: Field) -> None:
    """Part the grain as a stream parts round a post, raise the rings there, and add the sheen of tilted fibres."""
    radius = knot.width_px / 2 / _STEP_PX
    reach = 5 * radius + 14
    rows = slice(max(int(knot.y / _STEP_PX - 2 * reach), 0), int(knot.y / _STEP_PX + 2 * reach))
    dy = np.arange(len(light), dtype=np.float32)[rows, None] - knot.y / _STEP_PX
    dx = np.arange(light.shape[1], dtype=np.float32) - knot.x / _STEP_PX
    distance2 = dx**2 + (dy / 1.7) ** 2
    fade = np.exp(-4 * distance2 / reach**2)
    nearness = fade * (1.3 * radius) ** 2 / (distance2 + (0.9 * radius) ** 2)
    across_mm[rows] -= dx * np.minimum(nearness, 1) * _STEP_PX * MM_PER_PX
    depth_mm[rows] -= (1.5 + 0.3 * radius) * nearness
    turn, halo = random.uniform(0, 2 * np.pi), 1.3 * radius + 4
    lean = (dx * float(np.cos(turn)) + dy * float(np.sin(turn))) / halo
    light[rows] += (0.03 + random.uniform(0.12, 0.3) * lean) * np.exp(-(dx**2 + dy**2) / (2 * halo**2))


def _texture(random: np.random.Generator, shape: tuple[int, int]) -> Field:
    """Fibres, their mottle, and the planer's scratches: each a glint beside a shadow, in a band along the board."""
    fibres = smooth_noise(random, shape, (2, 1.5))
    texture = 0.009 * fibres + 0.06 * cv2.blur(fibres, (7, 7)) + 0.012 * smooth_noise(random, shape, (12, 2))
    scratches = np.zeros(shape, np.uint8)
    band_px, slope = random.uniform(0, shape[1]), random.uniform(0.1, 0.3)
    for y in random.uniform(0, shape[0], shape[0] // 12).tolist():
        x, reach = random.normal(band_px, 25), random.uniform(15, 70)
        ends = [(int(x + side * reach), int(y + side * reach * slope)) for side in (-1, 1)]
        cv2.line(scratches, ends[0], ends[1], int(random.integers(40, 255)), 1, cv2.LINE_AA)
    glints = cv2.blur(scratches, (3, 2)).astype(np.float32) * (random.uniform(0.08, 0.22) / 255)
    return texture + glints - 0.6 * np.roll(glints, 2, axis=0)


def _colour_table(random: np.random.Generator, steps: int) -> Image:
    """Colour by radius and light. Each year's wood darkens slowly, and the next spring starts pale."""
    widths = random.uniform(1.8, 3.2) * _STEPS_PER_MM * random.lognormal(0, 0.25, steps // 12 + 2)
    years = np.interp(np.arange(steps), np.cumsum(widths) - widths[0], np.arange(len(widths)))
    lateness = (years % 1) ** 3.5 * random.uniform(0.6, 1.3, len(widths))[years.astype(int)] * random.uniform(0.7, 1.2)
    lateness = cv2.GaussianBlur(lateness.astype(np.float32)[:, None], (1, 0), 1, sigmaY=3.5)
    lateness += 0.1 * smooth_noise(random, (steps, 1), (200, 1)) - 0.15
    early_wood = _EARLY_WOOD * (random.uniform(0.95, 1.05) + random.normal(0, (0.015, 0.002, 0.002)))
    colours = early_wood * (1 - lateness * (1 - _LATE_WOOD_SHARE))
    light = np.arange(_LEVELS, dtype=np.float32) / _LEVELS_PER_UNIT
    return cv2.merge([cv2.convertScaleAbs(band.astype(np.float32)[:, None] * light) for band in colours.T])


def _enlarged(field: Field, shape: tuple[int, int]) -> Field:
    return cv2.resize(field, None, fx=_STEP_PX, fy=_STEP_PX, interpolation=cv2.INTER_LINEAR)[: shape[0], : shape[1]]
