"""Guesses the outline of a defect of which only the box is known, as a target for the network to smooth out."""

import cv2
import numpy as np

from flawline.types import Image

# The edge lies at this share of the contrast: half for a small, blurred defect, less for a knot with a dark heart.
_SIZES_PX, _EDGE_SHARES = (30, 70), (0.52, 0.36)
_SLENDER = 2.5


def trace_outline(box: Image) -> Image:
    """255 on what stands out from the box's rim."""
    height, width = box.shape[:2]
    grey = cv2.cvtColor(box, cv2.COLOR_BGR2GRAY).astype(np.float32)
    grey = cv2.GaussianBlur(grey, (0, 0), max(0.7, min(height, width) / 40))
    ys, xs = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    slender = max(height, width) > _SLENDER * min(height, width)
    radius = np.abs(xs if height > width else ys) + np.zeros_like(grey) if slender else np.hypot(xs, ys)
    rim, middle = radius >= 0.95, radius <= max(0.7, radius.min())
    contrast = np.percentile(grey[rim], 60) - grey
    light, dark = np.percentile(contrast[middle], (8, 92))
    # Glints are common beside dark defects, so a light one must be much the plainer.
    contrast, depth = (-contrast, -light) if -light > 2.5 * dark else (contrast, dark)
    edge = depth * np.interp(min(height, width), _SIZES_PX, _EDGE_SHARES)
    shapes = ((contrast > edge) & (radius < 1.05)).astype(np.uint8)
    return _streak(shapes) if slender else _blob(shapes, radius)


def _streak(shapes: Image) -> Image:
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(shapes)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    return (areas > 0.15 * areas.max())[numbers] * np.uint8(255)


def _blob(shapes: Image, radius: np.ndarray) -> Image:
    """The most central shape, filled out: a knot's heart may be as light as the wood around it."""
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (min(shapes.shape) // 16 * 2 + 1,) * 2)
    closed = cv2.morphologyEx(shapes, cv2.MORPH_CLOSE, brush)
    count, numbers = cv2.connectedComponents(cv2.morphologyEx(closed, cv2.MORPH_OPEN, brush))
    if count < 2:
        return (radius < 0.7) * np.uint8(255)
    best = 1 + np.bincount(numbers.ravel(), np.maximum(1.05 - radius, 0).ravel())[1:].argmax()
    hull = cv2.convexHull(cv2.findNonZero((numbers == best).astype(np.uint8)))
    return cv2.fillConvexPoly(np.zeros_like(shapes), hull, 255)
