"""The floating-point trees that a model's tables were made from; kept in the model to measure the tables against."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from flawline.methods.wavelet.haar import SCALES
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.types import Image
from flawline_tools.train.wavelet.quantise import TreePair
from flawline_tools.train.wavelet.tree import Floats, Tree, coefficients, log_likelihoods

TREES_NAME = "trees.npz"


def pack_pairs(pairs: Sequence[TreePair]) -> bytes:
    return pack_arrays({f.name: [[getattr(tree, f.name) for tree in pair] for pair in pairs] for f in fields(Tree)})


def unpack_pairs(payload: bytes) -> list[TreePair]:
    arrays = unpack_arrays(payload)

    def tree(surface: int, which: int) -> Tree:
        return Tree(**{name: values[surface, which] for name, values in arrays.items()})

    return [(tree(surface, 0), tree(surface, 1)) for surface in range(len(arrays["priors"]))]


def exact_ratios(grey: Image, surfaces: NDArray[np.uint8], pairs: Sequence[TreePair]) -> list[Floats]:
    """What `markov_tree.log_ratios` approximates, in nats."""
    details = coefficients(grey)
    ratios = [np.empty(values.shape[1:]) for values in details]
    for surface in np.unique(surfaces):
        background, defect = (log_likelihoods(tree, details) for tree in pairs[surface])
        for scale in range(SCALES):
            side = 2 ** (SCALES - 1 - scale)
            here = (surfaces == surface).repeat(side, 0).repeat(side, 1)
            ratios[scale][here] = (defect[scale] - background[scale])[here]
    return ratios
