"""Linear and quadratic discriminants on original, principal or canonical variables, and their integer tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flawline.methods.percentile.score_tables import CODE_COUNT, ONE
from flawline_tools.train.percentile.selection import group_means

VARIABLES = ("original", "principal", "canonical")
_KEPT_VARIANCE = 0.99  # the paper asks for 90% at least, and finds that some defects need more
_RIDGE = 0.1  # in blocks of the pooled covariance: keeps a class with fewer blocks than variables invertible


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Its variables, `(codes[:, features] - centre) @ projection`, have a pooled covariance of one."""

    features: np.ndarray
    centre: np.ndarray
    projection: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    scatters: np.ndarray | None  # one for each group, if quadratic

    def variables(self, codes: np.ndarray) -> np.ndarray:
        return (codes[:, self.features] - self.centre) @ self.projection

    def integer_arrays(self) -> dict[str, np.ndarray]:
        """What `BlockClassifier` loads."""
        log_priors = np.log(self.counts / self.counts.sum())
        if self.scatters is None:
            return self._tables(self.projection @ self.means.T, log_priors - (self.means**2).sum(axis=1) / 2)
        roots = np.linalg.cholesky(self.scatters / np.maximum(self.counts - 1, 1)[:, None, None])
        constants = log_priors - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        quadratic = {"means": self.means, "whiteners": np.linalg.inv(roots), "constants": constants}
        return self._tables(self.projection, 0) | {name: fixed_point(array) for name, array in quadratic.items()}

    def _tables(self, weights: np.ndarray, offsets: np.ndarray | float) -> dict[str, np.ndarray]:
        ends = (np.array([0, CODE_COUNT]) - self.centre[:, None])[:, :, None] * weights[:, None]
        ends[0] += offsets
        return {"block_features": self.features, "block_tables": fixed_point(ends)}


def fixed_point(values: np.ndarray) -> np.ndarray:
    return np.clip(np.round(values * ONE), -(2**31), 2**31 - 1).astype(np.int32)


def fit_discriminant(
    codes: np.ndarray, groups: np.ndarray, features: Sequence[int], variables: str, quadratic: bool
) -> Discriminant:
    """The priors are the groups' shares of the blocks. Its groups are those that occur, in rising order."""
    values = codes[:, features].astype(np.float64)
    centre = values.mean(axis=0)
    counts, means, residuals = group_means(values - centre, groups)
    pooled = residuals.T @ residuals / max(len(values) - len(counts), 1) + 1e-6 * np.eye(len(features))
    axes = _axes(variables, counts, means, pooled)
    projection = axes @ _whitening(axes.T @ pooled @ axes)
    scatters = None
    if quadratic:
        parts = [residuals[groups == group] @ projection for group in np.unique(groups)]
        scatters = np.array([part.T @ part + _RIDGE * np.eye(part.shape[1]) for part in parts])
    return Discriminant(np.array(features), centre, projection, counts, means @ projection, scatters)


def leave_one_out(fitted: Discriminant, codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The group that each of the blocks it was fitted to would get, had it been fitted without that block.

    As in the paper, the variables and priors stay. Sherman and Morrison's formula takes the place of each refit.
    """
    names, own = np.unique(groups, return_inverse=True)
    rows, counts = np.arange(len(own)), fitted.counts
    offsets = fitted.variables(codes)[:, None] - fitted.means
    stretch = counts[own] / np.maximum(counts[own] - 1, 1)  # a mean moves away from the block that leaves it
    if fitted.scatters is None:
        freedom, residuals = max(len(own) - len(counts), 2), offsets[rows, own]
        offsets[rows, own] *= stretch[:, None]
        remaining = np.maximum(freedom - stretch * (residuals**2).sum(axis=1), 1e-9)
        along = np.einsum("ngv,nv->ng", offsets, residuals)
        costs = ((offsets**2).sum(axis=2) + (stretch / remaining)[:, None] * along**2) * (freedom - 1) / freedom
    else:
        reach = np.einsum("ngv,gvw,ngw->ng", offsets, np.linalg.inv(fitted.scatters), offsets, optimize=True)
        log_sizes = np.tile(np.linalg.slogdet(fitted.scatters)[1], (len(own), 1))
        freedoms = np.maximum(counts - 1 - (own[:, None] == np.arange(len(counts))), 1)
        remaining = np.maximum(1 - stretch * reach[rows, own], 1e-12)
        reach[rows, own] *= stretch**2 / remaining
        log_sizes[rows, own] += np.log(remaining)
        costs = freedoms * reach + log_sizes - offsets.shape[2] * np.log(freedoms)
    costs[rows, own] += np.where(counts[own] == 1, np.inf, 0)
    return names[np.argmin(costs - 2 * np.log(counts), axis=1)]


def _axes(variables: str, counts: np.ndarray, means: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    if variables == "principal":  # of the correlation between the classes' means
        scale = np.diag(1 / np.maximum(means.std(axis=0), 1e-9))
        return scale @ _leading_directions((means - means.mean(axis=0)) @ scale)
    if variables == "canonical":
        whitening = _whitening(pooled)
        return whitening @ _leading_directions(np.sqrt(counts)[:, None] * means @ whitening)
    return np.eye(len(pooled))


def _leading_directions(rows: np.ndarray) -> np.ndarray:
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    variance = np.cumsum(strengths**2)
    return directions[: np.searchsorted(variance, _KEPT_VARIANCE * variance[-1]) + 1].T


def _whitening(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T
