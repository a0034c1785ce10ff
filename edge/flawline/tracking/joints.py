"""Finds where two boards touch end to end: a straight step across the whole width, at which the grain breaks off.

A knot also breaks the grain, but not on a line. A pencil line or a flickering lamp makes a step, but the grain runs on.
"""

import cv2
import numpy as np

from flawline.types import Floats, Image, Mask

_RIM_CELLS = 4
_PATCH_CELLS = 4  # across; so broad that sliding sideways does not change it
_LIGHT_SHARE = 0.7  # of a step that is alike across the width is put down to the light
_LEAST_STEP, _CLEAR_STEP = 1.5, 2.2  # times the usual change from row to row
_MOST_GRAIN, _LEAST_EVIDENCE = 0.35, 1.1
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
        inner = np.flatnonzero(steps[self._shortest : -self._shortest] > _LEAST_STEP) + self._shortest
        return any(_grain_breaks(face, row, steps[row]) and not self._has_twin(steps, row) for row in inner.tolist())

    def _has_twin(self, steps: np.ndarray, row: int) -> bool:
        apart = np.abs(np.flatnonzero(steps > _CLEAR_STEP) - row)
        return bool(((apart > _NEAR_ROWS // 2) & (apart < self._shortest)).any())


def _grain_breaks(face: Floats, row: int, step: float) -> bool:
    """The smaller the step, the more of the grain must be lost."""
    across = _grain(face, row)
    return (
        across < _MOST_GRAIN and step * (min(_grain(face, row - 5), _grain(face, row + 5)) - across) > _LEAST_EVIDENCE
    )


def _straightened(grey: Image, cells: Mask) -> Floats | None:
    """The face, sheared so that its sides and its ends lie along the axes. None if it is too narrow to show grain."""
    widths = np.count_nonzero(cells, axis=1)
    usual = int(np.sort(widths)[len(widths) // 2])
    rows = np.flatnonzero(np.abs(widths - usual) <= _RIM_CELLS)  # a ragged side would shear the grain
    width = usual - 2 * _RIM_CELLS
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
    """For each row, how much most of the width changes there for good, over the usual change."""
    patches = cv2.resize(face, (face.shape[1] // _PATCH_CELLS, len(face)), interpolation=cv2.INTER_AREA)

    def change(reach: int) -> np.ndarray:
        apart = patches[2 * reach :] - patches[: -2 * reach]
        middle = apart.shape[1] // 2
        apart -= _LIGHT_SHARE * np.sort(apart, axis=1)[:, middle, None]
        return np.pad(np.sort(np.abs(apart), axis=1)[:, middle], reach)

    near = change(1)
    beside = cv2.medianBlur(near[:, None], 5)[:, 0]
    usual = np.maximum(np.roll(beside, 4), np.roll(beside, -4))
    return np.minimum(near, change(3)) / (usual + 0.5)


def _grain(face: Floats, row: int) -> float:
    """How well the pattern across correlates two rows before and after, allowing for a slide of one cell."""
    pair = face[[row - 2, row + 2]]
    before, after = np.clip(pair - cv2.blur(pair, (15, 1)), -15, 15)
    return float(np.correlate(after, before[1:-1]).max() / (np.linalg.norm(before) * np.linalg.norm(after) + 1e-3))
