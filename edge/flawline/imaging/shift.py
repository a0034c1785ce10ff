"""Measures how far a surface moved between two pictures, along their rows, by normalised cross-correlation."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Floats

_CHANGE = np.array([[-0.5, -0.5, 0, 0.5, 0.5]], np.float32)
_LEAST_OVERLAP = 0.15
_LEAST_CORRELATION = 0.45
_LEAST_EXPECTED_CORRELATION = 0.2
_STEADY = 0.1
_PEAK_RADIUS_PX = 6
_RIVAL_MISFIT = 1.35  # the next best shift must fit this much worse: planer marks repeat


def row_changes(levels: Floats, limit: float) -> Floats:
    """The changes from row to row in `levels`, columns x rows. Grain and shading along the belt cancel in them.

    They are cut off at `limit`, so that one knot or board end does not drown the rest.
    """
    changes = cv2.filter2D(levels, cv2.CV_32F, _CHANGE)
    return np.clip(changes, -limit, limit, out=changes)


@dataclass(frozen=True, eq=False)
class Signature:
    """Of the row changes of some columns."""

    spectrum: Floats
    energy: np.ndarray  # the sum of their squares above each row, and above the end

    @classmethod
    def of(cls, changes: Floats) -> "Signature":
        height = changes.shape[1]
        padded = cv2.copyMakeBorder(changes, 0, 0, 0, cv2.getOptimalDFTSize(2 * height) - height, cv2.BORDER_CONSTANT)
        energy = cv2.integral2(changes, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)[1][-1]
        return cls(cv2.dft(padded, flags=cv2.DFT_ROWS), energy)


def shift_px(before: Signature, after: Signature, expected_px: float = 0) -> float | None:
    """How far the surface moved towards the top, or None where no one shift stands out.

    A fit that is weak, or has a rival, still counts if it falls where a steady belt would put it.
    """
    correlation = _correlate(before, after)
    shifts = np.arange(len(correlation)) - len(correlation) // 2
    best = int(correlation[1:-1].argmax()) + 1
    peak, others = correlation[best], correlation.copy()
    others[max(best - _PEAK_RADIUS_PX, 0) : best + _PEAK_RADIUS_PX + 1] = 0
    rival = others.max()
    if peak < _LEAST_CORRELATION or 1 - rival < _RIVAL_MISFIT * (1 - peak) + 0.02:
        steady = np.flatnonzero(np.abs(shifts[1:-1] - expected_px) < _STEADY * abs(expected_px)) + 1
        if not steady.size:
            return None
        best = int(steady[correlation[steady].argmax()])
        if correlation[best] < max(_LEAST_EXPECTED_CORRELATION, 0.8 * peak, *correlation[best - 1 : best + 2]):
            return None
    earlier, peak, later = correlation[best - 1 : best + 2]
    return float(shifts[best] + (later - earlier) / (2 * (2 * peak - earlier - later) + 1e-9))


def _correlate(before: Signature, after: Signature) -> Floats:
    """For each shift from minus the reach to plus the reach."""
    products = cv2.mulSpectrums(before.spectrum, after.spectrum, cv2.DFT_ROWS, conjB=True)
    agreement = cv2.idft(cv2.reduce(products, 0, cv2.REDUCE_SUM), flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[0]
    return _normalised(agreement, before.energy, after.energy)


@kernel
def _normalised(agreement: Floats, before: np.ndarray, after: np.ndarray) -> Floats:
    height = len(before) - 1
    reach = int(height * (1 - _LEAST_OVERLAP))
    least = _LEAST_OVERLAP * min(before[height], after[height])  # a sliver of a face fits anything
    correlation = np.empty(2 * reach + 1, np.float32)
    for shift in range(-reach, reach + 1):
        first = before[min(height + shift, height)] - before[max(shift, 0)]
        second = after[min(height - shift, height)] - after[max(-shift, 0)]
        correlation[shift + reach] = agreement[shift] / math.sqrt(max(first, least) * max(second, least) + 1)
    return correlation
