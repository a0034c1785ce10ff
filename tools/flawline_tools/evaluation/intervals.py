"""95% intervals: how far a figure could move on other pictures of the same kind."""

import math

import numpy as np

Interval = tuple[float, float]

_Z = 1.96
_RESAMPLINGS = 1000


def share_interval(hits: int, total: int) -> Interval:
    """Wilson's, which stays true near 0 and 1 and for few cases."""
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def count_interval(count: int) -> Interval:
    """Byar's approximation for a Poisson count."""
    low = count * (1 - 1 / (9 * count) - _Z / (3 * math.sqrt(count))) ** 3 if count else 0.0
    above = count + 1
    return low, above * (1 - 1 / (9 * above) + _Z / (3 * math.sqrt(above))) ** 3


def ratio_interval(numerators: list[int], denominators: list[int]) -> Interval:
    """Of a ratio of sums over pictures, by drawing the pictures again with replacement."""
    random, counts = np.random.default_rng(0), np.array([numerators, denominators])
    sums = np.array(
        [counts[:, random.integers(len(numerators), size=len(numerators))].sum(1) for _ in range(_RESAMPLINGS)]
    )
    sums = sums[sums[:, 1] > 0]
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])
    return float(low), float(high)
