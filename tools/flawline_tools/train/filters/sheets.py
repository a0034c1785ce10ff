"""Synthetic sheets of many papers and cameras, to train and to measure on."""

from dataclasses import replace

import cv2
import numpy as np

from flawline.files.images import decode_image, encode_image
from flawline.imaging.noise import smooth_noise
from flawline.sim.materials import pulp
from flawline.sim.materials.drawing import Drawing

LENGTH_MM, WIDTH_MM = 45.0, 68.0


def draw_sheet(random: np.random.Generator, speck_count: int) -> Drawing:
    """Under uneven light, with a sensor's noise; some are sharpened and compressed, as a phone does."""
    drawing = pulp.draw(random, LENGTH_MM, WIDTH_MM, speck_count, _paper(random))
    shape = drawing.pixels.shape[:2]
    grey = cv2.cvtColor(drawing.pixels, cv2.COLOR_BGR2GRAY).astype(np.float32)
    grey *= np.exp(-random.uniform(0, 0.15) * (1 + smooth_noise(random, shape, (600, 600))).clip(0))
    grey += random.uniform(0, 4) * random.standard_normal(shape, np.float32)
    if random.random() < 0.25:
        grey += random.uniform(0.2, 0.7) * (grey - cv2.GaussianBlur(grey, None, 1.5))
    pixels = cv2.cvtColor(grey.clip(0, 255).round().astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if random.random() < 0.5:
        pixels = decode_image(encode_image(pixels, quality=int(random.integers(70, 96))), "a drawn sheet")
    return replace(drawing, pixels=pixels)


def _paper(random: np.random.Generator) -> pulp.Paper:
    level = random.uniform(120, 225)
    return pulp.Paper(
        colour=(level, level, level),
        cloudiness=random.uniform(0.008, 0.035),
        grain=random.uniform(0.009, 0.025),
        blur_px=random.uniform(0.3, 1.2),
        fibres_per_cm2=random.uniform(0, 3.5) ** 2,
        thick_fibre_share=random.random() ** 2,
        fibre_depth=random.choice([0.2, 0.3, 0.45, 0.7]),
        folds_per_dm=random.uniform(0, 5),
        shadows_per_dm=random.uniform(0, 6),
        speck_depths=(random.uniform(0.2, 0.5), 0.95),
    )
