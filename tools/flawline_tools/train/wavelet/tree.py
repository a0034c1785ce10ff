"""A wavelet hidden Markov tree in floating point, and its fitting by EM (Crouse, Nowak and Baraniuk 1998)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flawline.methods.wavelet.haar import BANDS, SCALES, haar_details
from flawline.types import Image

Floats = NDArray[np.float64]

_LEAST_VARIANCE = 0.25  # saturated and JPEG-flattened blocks hold exact zeros, on which a state would collapse
_LEAST_PROBABILITY = 1e-3
_MOST_ROUNDS = 40
_SETTLED_NATS = 1e-4  # per coefficient and round


@dataclass(frozen=True, eq=False)
class Tree:
    """The first two axes are the scale, from fine to coarse, and the band. State 0 is narrow and 1 is wide.

    Means are zero: a defect and its mirror image are equally likely, and mirroring turns a coefficient's sign.
    """

    variances: Floats  # x state
    priors: Floats  # x state
    transitions: Floats  # x parent's state x own state; the coarsest scale repeats its prior


def coefficients(grey: Image) -> list[Floats]:
    """The orthonormal details of each scale, as band x rows x columns."""
    return [details / 2.0**scale for scale, details in enumerate(haar_details(grey), 1)]


def log_densities(values: Floats, variances: Floats) -> Floats:
    """State x band x rows x columns, from band x rows x columns and band x state."""
    spread = variances.T[:, :, None, None]
    return -0.5 * (np.log(2 * np.pi * spread) + values**2 / spread)


def log_likelihoods(tree: Tree, details: Sequence[Floats]) -> list[Floats]:
    """log p(all coefficients in a block), for each block of each scale."""
    subtrees, _ = _upward(tree, details)
    return [mixed(subtree, priors).sum(axis=0) for subtree, priors in zip(subtrees, tree.priors, strict=True)]


def mixed(by_state: Floats, weights: Floats) -> Floats:
    """The log of the sum over states, of logs as state x band x rows x columns with weights as band x state."""
    return np.logaddexp(*(by_state + np.log(weights).T[:, :, None, None]))


def handed_up(subtree: Floats, transitions: Floats) -> Floats:
    """log p(subtree | parent's state) from log p(subtree | own state)."""
    return np.stack([mixed(subtree, transitions[:, parent]) for parent in range(2)])


def fit_tree(details: Sequence[Floats]) -> Tree:
    tree, best = _first_guess(details), -np.inf
    for _ in range(_MOST_ROUNDS):
        tree, fit = improve(tree, details)
        if fit - best < _SETTLED_NATS:
            break
        best = fit
    return tree


def improve(tree: Tree, details: Sequence[Floats]) -> tuple[Tree, float]:
    """One round of EM: a better tree, and the given one's log-likelihood per coefficient."""
    subtrees, messages = _upward(tree, details)
    roots = mixed(subtrees[-1], tree.priors[-1])
    variances, counts = np.empty_like(tree.variances), np.empty_like(tree.transitions)
    parents = np.full((2, *roots.shape), 0.5)
    for scale in reversed(range(SCALES)):
        # Parent's state x own state x band x rows x columns, given all coefficients.
        moves = tree.transitions[scale].transpose(1, 2, 0)[..., None, None]
        pairs = parents[:, None] * moves * np.exp(subtrees[scale][None] - messages[scale][:, None])
        states = pairs.sum(axis=0)
        counts[scale] = pairs.sum(axis=(3, 4)).transpose(2, 0, 1) + 1e-9
        variances[scale] = (states * details[scale] ** 2).sum(axis=(2, 3)).T / counts[scale].sum(axis=1)
        if scale:
            parents = states.repeat(2, axis=2).repeat(2, axis=3)
    better = Tree(np.maximum(variances, _LEAST_VARIANCE), _shares(counts.sum(axis=2)), _shares(counts))
    return better, float(roots.sum()) / sum(values.size for values in details)


def _upward(tree: Tree, details: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
    subtrees: list[Floats] = []
    messages: list[Floats] = []
    for scale, values in enumerate(details):
        subtree = log_densities(values, tree.variances[scale])
        if messages:
            rows = messages[-1][:, :, ::2] + messages[-1][:, :, 1::2]
            subtree += rows[..., ::2] + rows[..., 1::2]
        subtrees.append(subtree)
        messages.append(handed_up(subtree, tree.transitions[scale]))
    return subtrees, messages


def _first_guess(details: Sequence[Floats]) -> Tree:
    power = np.array([(values**2).mean(axis=(1, 2)) for values in details]) + _LEAST_VARIANCE
    transitions = np.tile([[0.8, 0.2], [0.2, 0.8]], (SCALES, BANDS, 1, 1))
    transitions[-1] = 0.5
    return Tree(power[..., None] * (0.3, 2.0), np.full((SCALES, BANDS, 2), 0.5), transitions)


def _shares(counts: Floats) -> Floats:
    return np.clip(counts / counts.sum(axis=-1, keepdims=True), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
