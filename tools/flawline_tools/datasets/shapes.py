"""The shapes that labelling tools draw, as points for `checked_label`."""

import numpy as np

from flawline.errors import InputError
from flawline_tools.datasets.samples import Label, checked_label

_ELLIPSE_POINTS = 32
_LINE_WIDTH_PX = 2


def box_points(corners: np.ndarray, degrees: float = 0) -> np.ndarray:
    """From two opposite corners. The turn is clockwise on the screen, about the middle."""
    if not degrees % 180:
        return corners
    (left, top), (right, bottom) = corners
    return _turned(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]), degrees)


def ellipse_points(centre: np.ndarray, radii: np.ndarray, degrees: float = 0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    return _turned(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]), degrees)


def drawn_label(name: str, kind: str, points: np.ndarray, size_px: tuple[int, int], place: str) -> Label:
    """Of a line, as along a crack, only the box is known."""
    if len(points) < 2 or kind not in ("area", "line"):
        raise InputError(f"{place}: a {kind[:40]} does not say how large the defect is. Draw a box or an outline.")
    if kind == "line":
        points = np.array([points.min(axis=0) - _LINE_WIDTH_PX / 2, points.max(axis=0) + _LINE_WIDTH_PX / 2])
    return checked_label(name.strip(), points, size_px, place)


def _turned(points: np.ndarray, degrees: float) -> np.ndarray:
    cosine, sine, middle = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), points.mean(axis=0)
    return np.round((points - middle) @ [[cosine, sine], [-sine, cosine]] + middle, 6)
