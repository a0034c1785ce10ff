"""The median of a few hundred values, for which numpy's own costs more to call than to compute."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel


@kernel
def upper_median(values: NDArray[np.float64]) -> float:
    """By Hoare's selection, which reorders `values`."""
    middle, first, last = len(values) // 2, 0, len(values) - 1
    while first < last:
        pivot, low, high = values[middle], first, last
        while low <= high:
            while values[low] < pivot:
                low += 1
            while values[high] > pivot:
                high -= 1
            if low <= high:
                values[low], values[high] = values[high], values[low]
                low, high = low + 1, high - 1
        first, last = low if high < middle else first, high if middle < low else last
    return values[middle]
