"""Changes that leave a surface sound, so that the network learns to pass them. Each works in place."""

import cv2
import numpy as np

from flawline.types import Image
from flawline_tools.train.detector import textures
from flawline_tools.train.detector.scenes import SOUND, Scene

_JOINT_CLEARANCE_PX = 5
_MOST_DUST_LAYERS = 1.5  # of grains, in a heap's middle; more would hide the surface


def roughen(pixels: Image, random: np.random.Generator) -> None:
    """As a sawn face is, beside a planed one."""
    texture = textures.cut(textures.sawn(), pixels.shape, random)
    _shade(pixels, texture, random.uniform(0.02, 0.1))


def cast_shadow(pixels: Image, random: np.random.Generator) -> None:
    _shade(pixels, textures.cut(textures.cloudy(), pixels.shape, random), random.uniform(0.03, 0.16))


def embolden_grain(pixels: Image, random: np.random.Generator) -> None:
    """As a wood with stronger rings, or a camera that sharpens, would show it."""
    side_px, gain = 2 * int(random.integers(1, 8)) + 1, random.uniform(0.2, 1)
    cv2.addWeighted(pixels, 1 + gain, cv2.blur(pixels, (side_px, side_px)), -gain, 0, pixels)


def scatter_sawdust(pixels: Image, random: np.random.Generator) -> None:
    """Grains and chips, each with its shadow: strewn thinly, or in a heap."""
    size, surface = np.array(pixels.shape[1::-1]), np.percentile(pixels[::8, ::8], 80, axis=(0, 1))
    spread_px = 6 * 12 ** random.random() * np.exp(random.normal(0, 0.25, 2))
    thickness, fall_px = int(random.integers(1, 4)), random.normal(0, 0.6, 2)
    layers = _MOST_DUST_LAYERS * 0.05 ** random.random() ** 1.5
    count = min(int(layers * 2 * np.pi * spread_px.prod() / (thickness + 1) ** 2) + 5, 800)
    colour = surface * random.uniform(0.8, 1.3) * random.normal(1, 0.05, 3)
    places = random.normal(random.random(2) * size, spread_px, (count, 2))
    strokes = np.stack([places, places + random.normal(0, random.uniform(0.1, 1.6), (count, 2))], axis=1)
    for shift, paint in ((fall_px, surface * random.uniform(0.35, 0.85)), (0, colour)):
        lines = list(((strokes + shift) * 8).astype(np.int32))
        cv2.polylines(pixels, lines, False, paint.tolist(), thickness, cv2.LINE_AA, 3)


def draw_pencil_line(pixels: Image, random: np.random.Generator) -> None:
    """A grey, straight hairline across the picture, as a cut is marked."""
    height, width = pixels.shape[:2]
    start, slope = random.random() * height, random.normal(0, 0.08)
    line = pixels.copy()
    ends = (0, int(start)), (width, int(start + slope * width))
    cv2.line(line, *ends, (random.uniform(50, 110),) * 3, int(random.integers(1, 3)), cv2.LINE_AA)
    cover = random.uniform(0.3, 0.9)
    cv2.addWeighted(line, cover, pixels, 1 - cover, 0, pixels)


def draw_glue_joint(scene: Scene, column: float, random: np.random.Generator) -> None:
    """A dead straight hairline along the grain, between two shades of wood; left out if it would cross a defect."""
    near = scene.labels[:, max(int(column) - _JOINT_CLEARANCE_PX, 0) : max(int(column) + _JOINT_CLEARANCE_PX, 0)]
    if (near != SOUND).any():
        return
    across = np.arange(scene.size_px[0]) - column
    line = 1 - random.uniform(0.03, 0.2) * np.exp(-((across / random.uniform(0.6, 1)) ** 2))
    step = random.choice((-1, 1)) * random.uniform(0.03, 0.11) + random.normal(0, 0.025, 3)
    light = line[:, None] * (1 + (across + 0.5).clip(0, 1)[:, None] * step)
    scene.pixels[:] = np.minimum(scene.pixels * light.astype(np.float32), 255)


def _shade(pixels: Image, texture: np.ndarray, strength: float) -> None:
    gains = cv2.convertScaleAbs(texture, alpha=128 * strength, beta=128)
    cv2.multiply(pixels, cv2.cvtColor(gains, cv2.COLOR_GRAY2BGR), pixels, 1 / 128)
