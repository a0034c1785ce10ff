"""Measures how far a surface moved between two pictures, along their rows."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Image

_LEAST_OVERLAP = 0.15
_LEAST_CORRELATION = 0.45
_LEAST_EXPECTED_CORRELATION = 0.2
_STEADY = 0.1
_PEAK_RADIUS_PX = 6
_RIVAL_MISFIT = 1.35  # the next best shift must fit this much worse: planer marks repeat


@dataclass(frozen=True, eq=False)
class Signature:
    """Each column's changes from row to row, and their spectrum. Grain and shading along the belt cancel in it."""

    changes: NDArray[np.float32]  # columns x rows
    spectrum: NDArray[np.float32]

    @classmethod
    def of(cls, image: Image, limit: float) -> "Signature":
        """Changes are cut off at `limit` grey levels, so that one knot or board end does not drown the rest."""
        grey = cv2.transpose(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        changes = cv2.filter2D(grey, cv2.CV_32F, np.array([[-0.5, -0.5, 0, 0.5, 0.5]], np.float32))
        np.clip(changes, -limit, limit, out=changes)
        padding = cv2.getOptimalDFTSize(2 * len(image)) - len(image)
        return cls(
            changes, cv2.dft(cv2.copyMakeBorder(changes, 0, 0, 0, padding, cv2.BORDER_CONSTANT), flags=cv2.DFT_ROWS)
        )


def shift_px(before: Signature, after: Signature, columns: slice, expected_px: float = 0) -> float | None:
    """How far the surface in `columns` moved towards the top, or None where no one shift stands out.

    A best fit that is weak, or has a rival, still counts if it falls where a steady belt would put it.
    """
    height = before.changes.shape[1]
    reach = int(height * (1 - _LEAST_OVERLAP))
    shifts = np.arange(-reach, reach + 1)
    products = cv2.mulSpectrums(before.spectrum[columns], after.spectrum[columns], cv2.DFT_ROWS, conjB=True)
    agreement = cv2.idft(products.sum(axis=0, keepdims=True), flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[0, shifts]
    energy = _overlap_energy(before, columns, shifts) * _overlap_energy(after, columns, -shifts)
    correlation = agreement / np.sqrt(energy + 1)
    best = int(correlation[1:-1].argmax()) + 1
    rival = correlation[np.abs(shifts - shifts[best]) > _PEAK_RADIUS_PX].max(initial=0)
    earlier, peak, later = correlation[best - 1 : best + 2]
    stands_out = peak >= _LEAST_CORRELATION and 1 - rival >= _RIVAL_MISFIT * (1 - peak) + 0.02
    is_expected = peak >= _LEAST_EXPECTED_CORRELATION and abs(shifts[best] - expected_px) < _STEADY * abs(expected_px)
    if not (stands_out or is_expected):
        return None
    return float(shifts[best] + (later - earlier) / (2 * (2 * peak - earlier - later) + 1e-9))


def _overlap_energy(signature: Signature, columns: slice, shifts: np.ndarray) -> np.ndarray:
    changes = signature.changes[columns]
    totals = np.concatenate(([0], np.cumsum(np.einsum("cr,cr->r", changes, changes), dtype=np.float64)))
    height = changes.shape[1]
    return totals[np.minimum(height + shifts, height)] - totals[np.maximum(shifts, 0)]
