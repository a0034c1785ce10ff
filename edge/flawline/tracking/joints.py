"""Finds where two boards touch end to end: a straight step across the whole width, at which the grain breaks off.

A knot also breaks the grain, but not on a line. A pencil line or a flickering lamp makes a step, but the grain runs on.
"""

import cv2
import numpy as np

from flawline.types import Floats, Image, Mask

_RIM_CELLS = 4
_PATCH_CELLS = 4  # across; so broad that sliding sideways does not change it
_LIGHT_SHARE = 0.7  # of a step that is alike across the width is put down to the light
_LEAST_STEP = 2.2  # times the usual change from row to row
_LEAST_GRAIN_LOSS, _CLEAR_GRAIN = 0.3, 0.65  # correlations
_NEAR_ROWS = 8


class JointWatch:
    def __init__(self, shortest_cells: int) -> None:
        self._shortest = max(shortest_cells, 2 * _NEAR_ROWS)
        self._greys: list[Image] = []
        self._cells: list[Mask] = []

    def add(self, colours: Image, cells: Mask) -> None:
        self._greys.append(cv2.extractChannel(colours, 1))
        self._cells.append(cells)

    def has_joint(self) -> bool:
        """Two steps close together are the edges of a band on one piece."""
        cells = np.concatenate(self._cells)
        _, top, _, length = cv2.boundingRect(cells.view(np.uint8))
        if length <= 2 * self._shortest:
            return False
        face = _straightened(np.concatenate(self._greys)[top : top + length], cells[top : top + length])
        if face is None:
            return False
        steps = _steps(face)
        return any(
            self._shortest <= row < len(face) - self._shortest
            and not ((np.abs(steps - row) > _NEAR_ROWS // 2) & (np.abs(steps - row) < self._shortest)).any()
            and _grain(face, row) + _LEAST_GRAIN_LOSS < min(_grain(face, row - 5), _grain(face, row + 5), _CLEAR_GRAIN)
            for row in steps.tolist()
        )


def _straightened(grey: Image, cells: Mask) -> Floats | None:
    """The face, sheared so that its sides and its ends lie along the axes. None if it is too narrow to show grain."""
    widths = np.count_nonzero(cells, axis=1)
    rows = np.flatnonzero(widths >= 0.8 * np.sort(widths)[len(widths) // 2])
    width = int(np.sort(widths)[len(widths) // 2]) - 2 * _RIM_CELLS
    if width < 6 * _PATCH_CELLS:
        return None
    lefts = np.interp(np.arange(len(cells)), rows, cells[rows].argmax(axis=1)).astype(np.float32)[:, None]
    lag, across = len(lefts) // 2, np.arange(width, dtype=np.float32)
    slope = np.sort(lefts[lag:] - lefts[:-lag], axis=None)[lag // 2] / lag
    x = cv2.blur(lefts, (1, 25)) + _RIM_CELLS + across
    y = np.arange(len(cells), dtype=np.float32)[:, None] - (across - width / 2) * slope
    parts = [  # remap takes no more than 32767 rows
        cv2.remap(
            grey[top:][:30_000], x[top:][:30_000], y[top:][:30_000] - top, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        for top in range(0, len(grey), 30_000)
    ]
    return np.concatenate(parts).astype(np.float32)


def _steps(face: Floats) -> np.ndarray:
    """The rows at which most of the width changes at once, and stays changed."""
    patches = cv2.resize(face, (face.shape[1] // _PATCH_CELLS, len(face)), interpolation=cv2.INTER_AREA)

    def change(reach: int) -> np.ndarray:
        apart = patches[2 * reach :] - patches[: -2 * reach]
        middle = apart.shape[1] // 2
        apart -= _LIGHT_SHARE * np.sort(apart, axis=1)[:, middle, None]
        return np.pad(np.sort(np.abs(apart), axis=1)[:, middle], reach)

    near = change(1)
    beside = cv2.medianBlur(near[:, None], 5)[:, 0]
    usual = np.maximum(np.roll(beside, 4), np.roll(beside, -4))
    return np.flatnonzero(np.minimum(near, change(3)) > _LEAST_STEP * (usual + 0.5))


def _grain(face: Floats, row: int) -> float:
    """How well the pattern across correlates two rows before and after, allowing for a slide of one cell."""
    pair = face[[row - 2, row + 2]]
    before, after = np.clip(pair - cv2.blur(pair, (15, 1)), -15, 15)
    return float(np.correlate(after, before[1:-1]).max() / (np.linalg.norm(before) * np.linalg.norm(after) + 1e-3))
