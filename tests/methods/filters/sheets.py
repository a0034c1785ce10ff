"""Plain sheets, drawn in another way than the ones that the bundled model learned from."""

import math

import cv2
import numpy as np

SCALE = 1 / 15


def blank(height=480, width=640):
    """The share of the light that each pixel lets through."""
    return np.ones((height, width), np.float32)


def add_oval(light, x, y, area_px, depth=0.6, stretch=1.3, blur_px=0.0):
    radius = math.sqrt(area_px / math.pi)
    fine = 8 if radius < 40 else 1
    reach = int(radius * stretch + 3 + 4 * blur_px)
    top, left = max(int(y) - reach, 0), max(int(x) - reach, 0)
    part = light[top : int(y) + reach, left : int(x) + reach]
    rows, columns = ((np.arange(side * fine, dtype=np.float32) + 0.5) / fine for side in part.shape)
    inside = ((columns + left - x) / stretch) ** 2 + ((rows[:, None] + top - y) * stretch) ** 2 < radius**2
    cover = cv2.resize(inside.astype(np.float32), part.shape[::-1], interpolation=cv2.INTER_AREA)
    part *= 1 - depth * (cv2.GaussianBlur(cover, None, blur_px) if blur_px else cover)
    return light


def add_line(light, points, thickness_px, depth, blur_px=0.0):
    cover = cv2.polylines(np.zeros(light.shape, np.uint8), [np.int32(points)], False, 255, thickness_px) / np.float32(
        255
    )
    light *= 1 - depth * (cv2.GaussianBlur(cover, None, blur_px) if blur_px else cover)
    return light


def photograph(light, level=200, noise=2.0, blur_px=0.6):
    grey = cv2.GaussianBlur(light, None, blur_px) * level
    grey += noise * np.random.default_rng(0).standard_normal(light.shape, np.float32)
    return cv2.cvtColor(grey.clip(0, 255).round().astype(np.uint8), cv2.COLOR_GRAY2BGR)
