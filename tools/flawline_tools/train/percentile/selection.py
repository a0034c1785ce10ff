"""Which classes can be told apart, and by which features. `groups` numbers each row's class; 0 is clear wood."""

from itertools import combinations

import numpy as np
from scipy.special import fdtrc

MERGE_SIGNIFICANCE = 0.01
STEPWISE_SIGNIFICANCE = 0.15
_LEAST_TOLERANCE = 1e-6  # a feature with less of its variance left over merely repeats the others


def group_means(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count and mean of each group that occurs, in rising order, and each row less its group's mean."""
    _, index, counts = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.array([values[index == group].mean(axis=0) for group in range(len(counts))])
    return counts, means, values - means[index]


def hotelling_p_values(values: np.ndarray, groups: np.ndarray) -> dict[tuple[int, int], float]:
    """Hotelling's T² for each pair of groups, with the covariance pooled over all of them."""
    counts, means, residuals = group_means(values, groups)
    freedom = len(values) - len(counts)
    scatter, axes = np.linalg.eigh(residuals.T @ residuals)
    real = scatter > 1e-9 * scatter[-1]
    rank, names = int(real.sum()), np.unique(groups).tolist()
    white = means @ axes[:, real] / np.sqrt(scatter[real] / max(freedom, 1))
    p_values = {}
    for a, b in combinations(range(len(counts)), 2):
        t_squared = counts[a] * counts[b] / (counts[a] + counts[b]) * np.sum((white[a] - white[b]) ** 2)
        f_value = t_squared * (freedom - rank + 1) / max(rank * freedom, 1)
        p_values[names[a], names[b]] = float(fdtrc(rank, freedom - rank + 1, f_value)) if rank else 1.0
    return p_values


def merge_alike(values: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    """A new number for each group: the two most alike defects merge until all differ. None merges with clear wood."""
    merged = np.arange(group_count)
    while True:
        pairs = [(p, pair) for pair, p in hotelling_p_values(values, merged[groups]).items() if pair[0] != 0]
        if not pairs or max(pairs)[0] <= MERGE_SIGNIFICANCE:
            return merged
        kept, gone = max(pairs)[1]
        merged[merged == gone] = kept


def stepwise(values: np.ndarray, groups: np.ndarray) -> list[int]:
    """Features enter and leave by the F test on the change in Wilks' lambda, until none would do either."""
    counts, _, residuals = group_means(values, groups)
    centred = values - values.mean(axis=0)
    within, total = residuals.T @ residuals, centred.T @ centred
    least = _LEAST_TOLERANCE * np.maximum(within.diagonal(), 1)
    chosen: list[int] = []

    def p_value(partial_lambda: float, others: int) -> float:
        freedom = len(values) - len(counts) - others
        if freedom < 2 or len(counts) < 2:
            return 1.0
        return float(fdtrc(len(counts) - 1, freedom, max(1 / partial_lambda - 1, 0) * freedom / (len(counts) - 1)))

    for _ in range(4 * values.shape[1]):
        # After the sweeps, the ratio of the diagonals is an outsider's partial lambda, and its inverse a member's.
        ratios = within.diagonal() / np.where(total.diagonal() == 0, 1, total.diagonal())
        weakest = min(chosen, key=ratios.__getitem__, default=None)
        outside = [feature for feature in np.flatnonzero(within.diagonal() > least).tolist() if feature not in chosen]
        strongest = min(outside, key=ratios.__getitem__, default=None)
        if weakest is not None and p_value(1 / ratios[weakest], len(chosen) - 1) > STEPWISE_SIGNIFICANCE:
            chosen.remove(moved := weakest)
        elif strongest is not None and p_value(ratios[strongest], len(chosen)) <= STEPWISE_SIGNIFICANCE:
            chosen.append(moved := strongest)
        else:
            break
        within, total = _swept(within, moved), _swept(total, moved)
    return sorted(chosen)


def _swept(matrix: np.ndarray, pivot: int) -> np.ndarray:
    """Goodnight's sweep operator, which is its own inverse."""
    row, column, divisor = matrix[pivot], matrix[:, pivot], matrix[pivot, pivot]
    swept = matrix - np.outer(column, row) / divisor
    swept[pivot], swept[:, pivot], swept[pivot, pivot] = row / divisor, -column / divisor, 1 / divisor
    return swept
