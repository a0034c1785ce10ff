"""Takes chips and belt seams out of a map of what is not belt. All sizes are in cells."""

import cv2
import numpy as np

from flawline.imaging.outlines import shapes
from flawline.tracking.background import BELT, SHADE, Labels, like
from flawline.types import Image, Mask

_CORE_SHARE = 0.7  # of the shortest piece: a square of this side fits into no chip
_LEAST_SAMPLES = 16
_NEAR = np.ones((3, 3), np.uint8)


def without_debris(things: Labels, shortest: int, trim: bool) -> Labels:
    """`things` is 0 or 1. What fits a square of `shortest` is debris; with `trim`, even if it touches a piece."""
    things = things.copy()
    side = int(_CORE_SHARE * shortest) // 2 * 2 + 1
    core = cv2.morphologyEx(things, cv2.MORPH_OPEN, np.ones((side, side), np.uint8)) if trim else np.zeros_like(things)
    rest = cv2.subtract(things, cv2.dilate(core, _NEAR))
    if not cv2.countNonZero(rest):
        return things
    for (left, top, right, bottom), shape in shapes(rest.view(bool)):
        if max(shape.shape) < shortest and top > 0 and bottom < len(things):
            around = np.s_[max(top - side, 0) : bottom + side, max(left - side, 0) : right + side]
            part = np.zeros(things[around].shape, bool)
            part[min(top, side) :, min(left, side) :][: bottom - top, : right - left] = shape
            if not _belongs(part, core[around]):
                things[around][cv2.dilate(part.view(np.uint8), _NEAR, iterations=2) > core[around]] = 0
    return things


def _belongs(part: np.ndarray, cores: Labels) -> bool:
    """A corner that the opening cut off lies within the body's rows and columns, or rounds out its hull."""
    touched = cv2.dilate(part.view(np.uint8), _NEAR, iterations=2) & cores
    if not touched.any():
        return False
    bodies = cv2.connectedComponents(cores)[1]  # a neighbour's rows and columns say nothing
    core = np.isin(bodies, np.unique(bodies[touched > 0])).view(np.uint8)
    area = int(np.count_nonzero(part))
    if np.count_nonzero(part[core.any(axis=1)][:, core.any(axis=0)]) > 0.8 * area:
        return True
    body = cv2.dilate(core, _NEAR)
    return _hull_area(body | part) - _hull_area(body) < 1.5 * area


def _hull_area(cells: Labels) -> float:
    return cv2.contourArea(cv2.convexHull(cv2.findNonZero(cells)))


def erase_seams(cells: Image, labels: Labels, spans: Mask, longest: int) -> None:
    """A short band that spans the lane is part of the belt. A piece that lies on it is told from it by colour."""
    if not spans.any():
        return
    widened = np.convolve(spans, [1, 1, 1])[1:-1] > 0
    for top, end in np.flatnonzero(np.diff(widened, prepend=False, append=False)).reshape(-1, 2).tolist():
        if top > 0 and end < len(labels) and end - top <= longest:
            above, below = labels[top - 1] != BELT, labels[end] != BELT
            samples = cells[top:end, ~(above | below)].reshape(-1, 3)
            if len(samples) >= _LEAST_SAMPLES:
                is_seam = like(cells[top - 1 : end + 1], samples) <= SHADE
                runs_on = above & below & (is_seam[0] | is_seam[-1])  # a piece of the seam's own colour
                labels[top:end][is_seam[1:-1] & ~runs_on] = BELT
