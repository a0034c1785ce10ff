"""Finds the dots of the target and tells each its row and column. Any part of the target, turned any way, will do."""

from collections import deque

import cv2
import numpy as np

from flawline.types import Image

LEAST_DOTS = 30
_LEAST_AREA_PX = 9
_PAPER_CELLS = 96  # along the longer side
_STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1))


def find_dots(pixels: Image) -> tuple[np.ndarray, np.ndarray]:
    """Each dot's column and row on the target, and its centre in pixels; both N x 2, and empty if there is no grid."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(_ink(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)))
    is_dot = _dot_like(stats, labels.shape)
    if is_dot.sum() < LEAST_DOTS:
        return np.empty((0, 2)), np.empty((0, 2))
    places = _number(labels, centres, is_dot)
    return np.array(list(places.values()), float), centres[list(places)]


def _ink(grey: Image) -> Image:
    """Against the paper nearby, so that shading does not move a dot's centre."""
    shrink = _PAPER_CELLS / max(grey.shape)
    small = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    paper = cv2.blur(cv2.dilate(small, np.ones((13, 13), np.uint8)), (9, 9))
    share = cv2.divide(grey, cv2.resize(np.maximum(paper, 30), grey.shape[::-1]), scale=180)
    return cv2.threshold(share, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]


def _dot_like(stats: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    left, top, width, height, area = stats.T
    fill = area / np.maximum(width * height, 1)
    whole = (left > 0) & (top > 0) & (left + width < shape[1]) & (top + height < shape[0])
    rounded = whole & (area >= _LEAST_AREA_PX) & (fill > 0.55) & (width < 1.6 * height) & (height < 1.6 * width)
    if not rounded.any():
        return rounded
    areas = np.sort(area[rounded])
    usual = areas[np.searchsorted(np.cumsum(np.sqrt(areas)), np.sqrt(areas).sum() / 2)]  # specks count for little
    return rounded & (area > usual / 2.5) & (area < usual * 2.5)


def _number(labels: np.ndarray, centres: np.ndarray, is_dot: np.ndarray) -> dict[int, tuple[int, int]]:
    """Walks from dot to dot; each step is guessed from the last ones, so the grid may bend."""
    dots = np.flatnonzero(is_dot)
    first = dots[np.linalg.norm(centres[dots] - np.median(centres[dots], axis=0), axis=1).argmin()]
    offsets = centres[dots] - centres[first]
    across = offsets[np.argsort(np.linalg.norm(offsets, axis=1))[1]]
    places = {int(first): (0, 0)}
    waiting = deque([(int(first), np.array([across, (-across[1], across[0])]))])
    while waiting:
        dot, axes = waiting.popleft()
        for step in _STEPS:
            x, y = np.rint(centres[dot] + step @ axes).astype(int)
            found = int(labels[y, x]) if 0 <= y < labels.shape[0] and 0 <= x < labels.shape[1] else 0
            if is_dot[found] and found not in places:
                places[found] = places[dot][0] + step[0], places[dot][1] + step[1]
                bent = axes.copy()
                bent[abs(step[1])] = (centres[found] - centres[dot]) * sum(step)
                waiting.append((found, bent))
    return places
