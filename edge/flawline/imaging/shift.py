"""Measures how far a surface moved between two pictures, along their rows, by normalised cross-correlation."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Floats

_LEAST_OVERLAP = 0.15
_LEAST_CORRELATION = 0.45
_LEAST_EXPECTED_CORRELATION = 0.2
_STEADY = 0.1
_PEAK_RADIUS_PX = 6
_RIVAL_MISFIT = 1.35  # the next best shift must fit this much worse: planer marks repeat


def row_changes(grey: np.ndarray, limit: float) -> Floats:
    """Each column's changes from row to row, as columns x rows. Grain and shading along the belt cancel in them.

    They are cut off at `limit` grey levels, so that one knot or board end does not drown the rest.
    """
    changes = cv2.filter2D(cv2.transpose(grey), cv2.CV_32F, np.array([[-0.5, -0.5, 0, 0.5, 0.5]], np.float32))
    return np.clip(changes, -limit, limit, out=changes)


@dataclass(frozen=True, eq=False)
class Signature:
    """The row changes of some columns, and their spectrum."""

    first_column: int
    changes: Floats
    spectrum: Floats

    @classmethod
    def of(cls, changes: Floats, first_column: int = 0) -> "Signature":
        padding = cv2.getOptimalDFTSize(2 * changes.shape[1]) - changes.shape[1]
        padded = cv2.copyMakeBorder(changes, 0, 0, 0, padding, cv2.BORDER_CONSTANT)
        return cls(first_column, changes, cv2.dft(padded, flags=cv2.DFT_ROWS))

    def shared_with(self, other: "Signature") -> slice:
        start = max(other.first_column - self.first_column, 0)
        return slice(start, max(other.first_column + len(other.changes) - self.first_column, start))


def shift_px(before: Signature, after: Signature, expected_px: float = 0) -> float | None:
    """How far the surface moved towards the top, or None where no one shift stands out.

    A fit that is weak, or has a rival, still counts if it falls where a steady belt would put it.
    """
    shifts, correlation = _correlate(before, after)
    best = int(correlation[1:-1].argmax()) + 1
    peak, rival = correlation[best], correlation[np.abs(shifts - shifts[best]) > _PEAK_RADIUS_PX].max(initial=0)
    if peak < _LEAST_CORRELATION or 1 - rival < _RIVAL_MISFIT * (1 - peak) + 0.02:
        steady = np.flatnonzero(np.abs(shifts[1:-1] - expected_px) < _STEADY * abs(expected_px)) + 1
        if not steady.size:
            return None
        best = int(steady[correlation[steady].argmax()])
        if correlation[best] < max(_LEAST_EXPECTED_CORRELATION, 0.8 * peak, *correlation[best - 1 : best + 2]):
            return None
    earlier, peak, later = correlation[best - 1 : best + 2]
    return float(shifts[best] + (later - earlier) / (2 * (2 * peak - earlier - later) + 1e-9))


def _correlate(before: Signature, after: Signature) -> tuple[np.ndarray, np.ndarray]:
    reach = int(before.changes.shape[1] * (1 - _LEAST_OVERLAP))
    shifts, mine, theirs = np.arange(-reach, reach + 1), before.shared_with(after), after.shared_with(before)
    if not len(before.changes[mine]):
        return shifts, np.zeros(len(shifts))
    products = cv2.mulSpectrums(before.spectrum[mine], after.spectrum[theirs], cv2.DFT_ROWS, conjB=True)
    agreement = cv2.idft(products.sum(axis=0, keepdims=True), flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[0, shifts]
    first, second = _overlap_energy(before.changes[mine], shifts), _overlap_energy(after.changes[theirs], -shifts)
    least = _LEAST_OVERLAP * min(first[reach], second[reach])  # a sliver of a face fits anything
    return shifts, agreement / np.sqrt(np.maximum(first, least) * np.maximum(second, least) + 1)


def _overlap_energy(changes: Floats, shifts: np.ndarray) -> np.ndarray:
    totals = np.concatenate(([0], np.cumsum(np.einsum("cr,cr->r", changes, changes), dtype=np.float64)))
    height = changes.shape[1]
    return totals[np.minimum(height + shifts, height)] - totals[np.maximum(shifts, 0)]
