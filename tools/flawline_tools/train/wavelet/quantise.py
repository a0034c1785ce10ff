"""Turns pairs of floating-point trees into the station's integer tables."""

from collections.abc import Sequence

import numpy as np

from flawline.methods.wavelet.haar import BANDS, SCALES
from flawline.methods.wavelet.markov_tree import (
    GAP_SHIFT,
    LARGEST_GAP,
    LEAF_MAGNITUDES,
    LEAN_BITS,
    LOG_SUM_SHIFT,
    LOG_SUMS,
    MAGNITUDES,
    UNITS_PER_NAT,
    TreeTables,
    Words,
)
from flawline_tools.train.wavelet.tree import Floats, Tree, handed_up, log_densities, mixed

TreePair = tuple[Tree, Tree]
"""Background and defect."""

# The floor on probabilities keeps an offset, and a child's lean, within 7 nats. With a node's own lean cut to these
# limits, beyond which its state is certain anyway, the sum lies between -79 and 47: inside the 128 nats of its bits.
_LOWEST_LEAN_NATS, _HIGHEST_LEAN_NATS = -44, 12
_RAISED_NATS = 80


def quantise(pairs: Sequence[TreePair]) -> TreeTables:
    coarser = range(1, SCALES)
    return TreeTables(
        np.array([_leaves(pair) for pair in pairs]),
        np.array([[_emissions(pair, scale) for pair in pairs] for scale in coarser]),
        np.array([[_links(pair, scale) for pair in pairs] for scale in coarser]),
        _units(np.logaddexp(0, _middles(LOG_SUMS, LOG_SUM_SHIFT) / UNITS_PER_NAT - _RAISED_NATS)).astype(np.int32),
    )


def _leaves(pair: TreePair) -> Words:
    densities = [_densities(tree, 0) for tree in pair]
    messages = (handed_up(density, tree.transitions[0]) for tree, density in zip(pair, densities, strict=True))
    background, defect = (mixed(density, tree.priors[0]) for tree, density in zip(pair, densities, strict=True))
    return np.stack([_subtree_word(*messages), _units(defect - background)], -1)[:, 0]


def _emissions(pair: TreePair, scale: int) -> Words:
    def limited(narrow: Floats, wide: Floats) -> Floats:
        wide = np.maximum(wide, narrow - _HIGHEST_LEAN_NATS)
        return np.stack([np.maximum(narrow, wide + _LOWEST_LEAN_NATS) + _RAISED_NATS, wide])

    return _subtree_word(*(limited(*_densities(tree, scale)) for tree in pair))[:, 0]


def _links(pair: TreePair, scale: int) -> Words:
    # Each is: under a narrow parent, a wide one and none x own state x band.
    background, defect = (
        np.log(np.concatenate([tree.transitions[scale], tree.priors[scale][:, None]], 1)).transpose(1, 2, 0)
        for tree in pair
    )
    constants = _subtree_word(background[:2, 1], defect[:2, 1]), _units(defect[2, 1] - background[2, 1])
    offsets = _word(background[:, 0] - background[:, 1], defect[:, 0] - defect[:, 1], np.zeros(1))
    return np.stack([*constants, *offsets], -1)


def _subtree_word(background: Floats, defect: Floats) -> Words:
    """From log-likelihoods whose first axis is the state."""
    return _word(background[0] - background[1], defect[0] - defect[1], defect[1] - background[1])


def _densities(tree: Tree, scale: int) -> Floats:
    magnitudes = _middles(MAGNITUDES, scale - 1) if scale else _middles(LEAF_MAGNITUDES, 0)
    return log_densities(np.tile(magnitudes / 2 ** (scale + 1), (BANDS, 1, 1)), tree.variances[scale])


def _middles(count: int, shift: int) -> Floats:
    """For each index, the middle of the integers that a right shift sends to it."""
    return np.arange(count) * 2.0**shift + (2**shift - 1) / 2


def _word(background_lean: Floats, defect_lean: Floats, gap: Floats) -> Words:
    return _units(background_lean) + (_units(defect_lean) << LEAN_BITS) + (_units(gap) << GAP_SHIFT)


def _units(nats: Floats) -> Words:
    return np.rint(nats * UNITS_PER_NAT).clip(-LARGEST_GAP, LARGEST_GAP).astype(np.int64)
