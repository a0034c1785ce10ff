"""Fits the fusion: the log-likelihood ratio that a block needs in each context."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from flawline.methods.wavelet.fusion import CONTEXTS, COUNTS, Labels, contexts, decide
from flawline.methods.wavelet.haar import SCALES
from flawline.methods.wavelet.markov_tree import UNITS_PER_NAT, Ratios
from flawline_tools.train.wavelet.pictures import Picture, block_shares, even_weights

_MOST_BLOCKS = 60_000
_LEAST_DEFECT_SHARES = (0.5, 0.4, 0.25, 0.15)  # by scale
_DEFECT_WEIGHTS = (1, 1, 2, 2)  # the second look can drop a false region, but cannot find a missed one
_NEVER = np.iinfo(np.int32).max
_LEAST_SLOPE = 1e-3


def fit_priors(
    pictures: Sequence[Picture], ratios: Sequence[Sequence[Ratios]], neighbours: int, random: np.random.Generator
) -> Ratios:
    """Scale x context. Each scale is fitted on the contexts that the fitted coarser ones give it."""
    needed = np.empty((SCALES, CONTEXTS), np.int32)
    parents: list[Labels | None] = [None] * len(pictures)
    for scale in reversed(range(SCALES)):
        own = [each[scale] for each in ratios]
        around = [contexts(blocks, labels, neighbours) for blocks, labels in zip(own, parents, strict=True)]
        truths = [_truth(picture, scale) for picture in pictures]
        truth, weights = _flat(truths), even_weights([each == 1 for each in truths])
        weights = np.where(truth == 1, weights * np.count_nonzero(weights) / max(weights.sum(), 1), 1)
        weights[truth == 1] *= _DEFECT_WEIGHTS[scale]
        all_contexts = _flat(around)
        # Where the coarser scale sees no defect nearby, the matter is settled.
        unsettled = np.arange(CONTEXTS) >= (COUNTS if scale < SCALES - 1 else 0)
        chosen = random.permutation(np.flatnonzero((truth >= 0) & unsettled[all_contexts]))[:_MOST_BLOCKS]
        fitted = _needed(_flat(own)[chosen], all_contexts[chosen], truth[chosen], weights[chosen])
        needed[scale] = np.where(unsettled, fitted, _NEVER)
        parents = [decide(blocks, context, needed[scale]) for blocks, context in zip(own, around, strict=True)]
    return needed


def _truth(picture: Picture, scale: int) -> np.ndarray:
    """1 for a defect, 0 for background, -1 for a block that teaches nothing."""
    defect = block_shares(picture.defect, scale + 1) >= _LEAST_DEFECT_SHARES[scale]
    return np.where(defect, 1, np.where(block_shares(picture.background, scale + 1) == 1, 0, -1)).astype(np.int8)


def _needed(ratios: Ratios, around: Labels, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The ratio at which a defect is as likely as not, by logistic regression on the ratio and the context.

    A tree takes its coefficients as more independent than they are, so its ratio overstates; the regression sees
    the ratio's logarithm, and finds how far to trust that.
    """
    if len(np.unique(truth)) < 2:
        return np.zeros(CONTEXTS)
    fit = LogisticRegression().fit(
        np.column_stack([np.arcsinh(ratios / UNITS_PER_NAT), _parts(around)]), truth, weights
    )
    priors = _parts(np.arange(CONTEXTS)) @ fit.coef_[0, 1:] + fit.intercept_[0]
    return np.rint(UNITS_PER_NAT * np.sinh(np.clip(-priors / max(fit.coef_[0, 0], _LEAST_SLOPE), -12, 12)))


def _parts(around: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(around, (2, COUNTS, COUNTS)))


def _flat(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])
