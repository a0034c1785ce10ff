"""Changes that leave a surface sound, so that the network learns to pass them. Each works in place."""

import cv2
import numpy as np

from flawline.types import Image
from flawline_tools.train.detector import textures
from flawline_tools.train.detector.scenes import SOUND, Scene

_JOINT_CLEARANCE_PX = 5


def roughen(pixels: Image, random: np.random.Generator) -> None:
    """As a sawn face is, beside a planed one."""
    texture = textures.cut(textures.sawn(), pixels.shape, random)
    _shade(pixels, texture, random.uniform(0.02, 0.1))


def cast_shadow(pixels: Image, random: np.random.Generator) -> None:
    _shade(pixels, textures.cut(textures.cloudy(), pixels.shape, random), random.uniform(0.03, 0.16))


def scatter_sawdust(pixels: Image, random: np.random.Generator) -> None:
    """Pale chips with a slight shadow, and a few dark specks of a pixel or two."""
    size, surface = np.array(pixels.shape[1::-1]), np.percentile(pixels[::8, ::8], 80, axis=(0, 1))
    middle, spread = random.random(2) * size, random.uniform(0.1, 0.6) * size
    for start in random.normal(middle, spread, (random.integers(5, 70), 2)).astype(int):
        end = start + random.integers(-3, 4, 2)
        if random.random() < 0.08:
            cv2.circle(pixels, start.tolist(), 0, (surface * random.uniform(0.2, 0.6)).tolist(), 2)
            continue
        thickness = int(random.integers(1, 4))
        cv2.line(pixels, (start + 1).tolist(), (end + 1).tolist(), (0.8 * surface).tolist(), thickness)
        cv2.line(pixels, start.tolist(), end.tolist(), (surface * random.uniform(1, 1.35)).tolist(), thickness)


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
