"""Paints made-up flaws on good pictures, so that a head can learn what stands out from this surface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from flawline.imaging.noise import Field, smooth_noise
from flawline.methods.anomaly.teaching.flaw_shapes import blob, crack, log_uniform, patch
from flawline.types import Image

_AT_RIM_SHARE = 0.15  # chips and breaks begin at an edge
_LEAST_CHANGE_LEVELS = 3
_LOT_TINT = 0.06  # the deviation of each band's gain


@dataclass(frozen=True)
class Kind:
    """The flaws that one head learns from."""

    shape: Callable[[np.random.Generator], Image]
    pixels_per_flaw: int
    softest_px: float
    shaded_share: float  # the rest differ in texture
    contrast: tuple[float, float]
    least_change: float  # over the strength of the grain; a small flaw that is fainter cannot be seen
    faint_share: float  # so many of its cells are too faint to be worth a reject, however even the surface is


KINDS = {
    "spots": Kind(partial(blob, least_radius_px=2.5, most_radius_px=25), 10_000, 2, 0.9, (0.22, 0.8), 0.5, 0.1),
    "cracks": Kind(crack, 12_000, 1.2, 0.8, (0.15, 0.8), 0.5, 0.35),
    "areas": Kind(patch, 50_000, 3, 0.15, (0.075, 0.4), 0, 0.55),
}


def add_flaws(random: np.random.Generator, image: Image, kind: Kind) -> tuple[Image, Image]:
    """A copy with flaws, and for each pixel the number of its flaw, or 0."""
    flawed_copy, numbers = image.copy(), np.zeros(image.shape[:2], np.uint8)
    count = int(numbers.size / kind.pixels_per_flaw + random.uniform(0.7, 1.7))  # a small picture may stay good
    for number in range(1, count + 1):
        shape, place = _placed(random, kind.shape(random), numbers.shape)
        inside = (shape > 127).astype(np.uint8)
        if inside.sum() < 8 or numbers[place][shape > 0].any():
            continue
        before = image[place].astype(np.float32)
        ground = cv2.blur(before, (15, 15))
        shaded = random.random() < kind.shaded_share
        after = _shaded(random, before, ground, kind) if shaded else _retextured(random, before, ground, image)
        cover = cv2.GaussianBlur(shape / np.float32(255), (0, 0), log_uniform(random, 0.5, kind.softest_px))
        change = (after.clip(0, 255) - before) * cover[..., None]
        strength, grain = (sum(cv2.mean(np.abs(values), inside)) / 3 for values in (change, before - ground))
        if strength >= max(kind.least_change * grain, _LEAST_CHANGE_LEVELS):
            flawed_copy[place] = cv2.add(flawed_copy[place], change, dtype=cv2.CV_8U)
            numbers[place][shape > 100] = number
    return flawed_copy, numbers


def augment(random: np.random.Generator, image: Image) -> Image:
    """As a piece of another lot might look: a little larger or smaller, sharper or softer, and of another shade."""
    size = [max(round(side * np.exp(random.normal(0, 0.12))), 1) for side in image.shape[1::-1]]
    image = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
    detail, gain = np.exp(random.normal(0, (0.25, 0.1)))
    image = cv2.addWeighted(
        image, detail * gain, cv2.GaussianBlur(image, (0, 0), log_uniform(random, 0.7, 2)), (1 - detail) * gain, 0
    )
    return image if is_grey(image) else cv2.transform(image, np.diag(np.exp(random.normal(0, _LOT_TINT, 3))))


def is_grey(image: Image) -> bool:
    return bool((image[::8, ::8] == image[::8, ::8, :1]).all())


def _placed(random: np.random.Generator, shape: Image, room: tuple[int, ...]) -> tuple[Image, tuple[slice, ...]]:
    centre = random.integers(room)
    if random.random() < _AT_RIM_SHARE:
        axis = random.integers(2)
        centre[axis] = random.integers(2) * (room[axis] - 1)
    top, left = centre - np.array(shape.shape) // 2
    shape = shape[max(-top, 0) : room[0] - top, max(-left, 0) : room[1] - left]
    top, left = max(top, 0), max(left, 0)
    return shape, np.s_[top : top + shape.shape[0], left : left + shape.shape[1]]


def _shaded(random: np.random.Generator, before: Field, ground: Field, kind: Kind) -> Field:
    contrast = log_uniform(random, *kind.contrast)
    after = before if random.random() < 0.5 else ground + (before - ground) * random.random()
    after = after * (1 - contrast if random.random() < 0.7 else 1 + 1.5 * contrast)
    if random.random() < 0.4:
        after *= (
            1 + 0.3 * contrast * smooth_noise(random, before.shape[:2], (log_uniform(random, 2, 8),) * 2)[..., None]
        )
    if random.random() < 0.25:
        after *= np.exp(random.normal(0, 0.15, 3)).astype(np.float32)
    return after


def _retextured(random: np.random.Generator, before: Field, ground: Field, image: Image) -> Field:
    height, width = before.shape[:2]
    grain = before - ground
    match random.integers(5):
        case 0:
            grain *= random.uniform(0, 0.3)
        case 1:
            grain *= random.uniform(1.7, 3.5)
        case 2:
            turn = cv2.getRotationMatrix2D(
                (width / 2, height / 2), random.uniform(20, 160), log_uniform(random, 0.7, 2)
            )
            grain = cv2.warpAffine(grain, turn, (width, height), borderMode=cv2.BORDER_REFLECT) * random.uniform(1, 2)
        case 3:
            noise = smooth_noise(random, (height, width), (log_uniform(random, 1, 30), log_uniform(random, 1, 30)))
            grain += before * noise[..., None] * log_uniform(random, 0.08, 0.3)
        case _:
            top, left = random.integers(np.subtract(image.shape[:2], (height, width)) + 1)
            other = image[top : top + height, left : left + width].astype(np.float32)
            grain = (other - cv2.blur(other, (15, 15))) * log_uniform(random, 0.5, 2.5)
            grain += ground * (random.uniform(0.08, 0.25) * (1 if random.random() < 0.5 else -1))
    return np.multiply(ground + grain, np.exp(random.normal(0, 0.12)), dtype=np.float32)
