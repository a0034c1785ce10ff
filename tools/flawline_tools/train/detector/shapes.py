"""Random silhouettes for synthetic defects. Each is drawn as 255 into a blank map of the piece."""

import cv2
import numpy as np

from flawline.types import Image


def blob(canvas: Image, middle: np.ndarray, radius_px: float, random: np.random.Generator) -> None:
    """A drop, a label, a stroke, a band right across, or a few of them together."""
    kind, angle = random.random(), random.uniform(0, 180) if random.random() < 0.5 else 90.0 * int(random.integers(2))
    axes = radius_px * np.array((1, np.exp(random.uniform(0, 1.1))))
    if kind < 0.35:
        cv2.ellipse(canvas, (middle.tolist(), (2 * axes).tolist(), angle), 255, cv2.FILLED)
    elif kind < 0.5:
        cv2.fillConvexPoly(canvas, cv2.boxPoints((middle.tolist(), (2 * axes).tolist(), angle)).astype(np.int32), 255)
    elif kind < 0.65:
        band = (
            middle.tolist(),
            (2.0 * sum(canvas.shape), max(1.2 * radius_px, 5)),
            random.normal(0, 15 * (kind < 0.55)),
        )
        cv2.fillConvexPoly(canvas, cv2.boxPoints(band).astype(np.int32), 255)
    elif kind < 0.78:
        points = middle + random.normal(0, radius_px + 8, (random.integers(2, 6), 2))
        points[0] = middle
        cv2.polylines(canvas, [points.astype(np.int32)], False, 255, int(random.uniform(3, 5 + radius_px / 3)))
    else:
        cv2.circle(canvas, middle.astype(int).tolist(), int(0.7 * radius_px) + 1, 255, cv2.FILLED)
        for end in middle + random.normal(0, radius_px, (random.integers(2, 6), 2)):
            thickness = int(radius_px * random.uniform(0.2, 0.7)) + 3
            cv2.line(canvas, middle.astype(int).tolist(), end.astype(int).tolist(), 255, thickness)


def holes(canvas: Image, middle: np.ndarray, random: np.random.Generator) -> None:
    """As a worm or a nail leaves them."""
    diameter_px = random.uniform(5, 13)
    for place in middle + random.normal(0, 35, (random.integers(1, 8), 2)):
        cv2.ellipse(canvas, (place.tolist(), (diameter_px * random.uniform(0.85, 1.2, 2)).tolist(), 0), 255, cv2.FILLED)


def lens(canvas: Image, middle: np.ndarray, width_px: float, length_px: float, random: np.random.Generator) -> None:
    """Along the grain, wandering a little, and closed at both ends."""
    along = np.linspace(-1, 1, 48)
    path = random.normal(0, 0.03) * along + random.normal(0, 0.025) * np.sin(random.uniform(1, 4) * along + 1)
    half = width_px / 2 * (1 - along**2) ** random.uniform(0.3, 1)
    xs, ys = middle[0] + path * length_px / 2, middle[1] + along * length_px / 2
    _fill_between(canvas, xs - half, xs + half, ys)


def edge_band(canvas: Image, middle: np.ndarray, width_px: float, random: np.random.Generator) -> None:
    """Along the side nearer to `middle`: from end to end, or running out."""
    along = np.linspace(-1, 1, 48)
    profile = (1 - along**2) ** random.uniform(0.3, 1.2) * (1 + 0.08 * np.cumsum(random.normal(0, 0.4, len(along))))
    depths = width_px * np.maximum(profile, 0)
    ys = middle[1] + (along + random.uniform(-0.6, 0.6)) * (2 * width_px + np.exp(random.uniform(2.5, 6.5)))
    edge = np.full_like(ys, -1 if middle[0] < canvas.shape[1] / 2 else canvas.shape[1])
    _fill_between(canvas, edge - depths, edge + depths, ys)


def _fill_between(canvas: Image, lefts: np.ndarray, rights: np.ndarray, ys: np.ndarray) -> None:
    points = np.concatenate([np.column_stack([lefts, ys]), np.column_stack([rights, ys])[::-1]])
    cv2.fillPoly(canvas, [(points * 16).astype(np.int32)], 255, shift=4)
