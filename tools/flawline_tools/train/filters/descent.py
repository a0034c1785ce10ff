"""The descending spiral of Calderón and Campoy: train a filter, crop its rim, re-centre the samples, and repeat."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from flawline.methods.filters.bank import PATCH_PX, SHIFTS, placed
from flawline.types import Floats

_SMALLEST_PX = 8
_CLEARANCE_PX = 6  # a filter must see some bare sheet around its speck
_STEPS_PER_TURN = 25
_INVERSE_DECAY = 0.02


@dataclass(frozen=True, eq=False)
class LearnedFilter:
    taps: Floats
    bias: float


def with_symmetries(patches: Floats) -> Floats:
    """The patches, then their seven other turns and mirror images; they make a filter the same in every direction."""
    return np.concatenate(
        [np.rot90(side, turns, (1, 2)) for side in (patches, patches[:, :, ::-1]) for turns in range(4)]
    )


def filter_size_px(speck_span_px: float) -> int:
    return int(np.clip(2 * round((speck_span_px + _CLEARANCE_PX) / 2), _SMALLEST_PX, PATCH_PX - 2))


def descend(patches: Floats, is_type: np.ndarray, final_px: int) -> LearnedFilter:
    """The filter, `final_px` square, that tells the 30 x 30 patches of one type from all the others."""
    neuron = LogisticRegression(C=_INVERSE_DECAY, max_iter=_STEPS_PER_TURN, warm_start=True, class_weight="balanced")
    samples, targets = patches, np.tile(is_type, 8)
    while True:
        size_px = samples.shape[1]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # each turn goes on from where the last one stopped
            neuron.fit(with_symmetries(samples).reshape(len(targets), -1), targets)
        taps = neuron.coef_.reshape(size_px, size_px).astype(np.float32)
        if size_px <= final_px:
            return LearnedFilter(taps, float(neuron.intercept_[0]))
        cropped = taps[1:-1, 1:-1]
        samples = recentred(patches, cropped)
        neuron.coef_ = cropped.reshape(1, -1)


def recentred(patches: Floats, taps: Floats) -> Floats:
    """The part of each patch, of the filter's size, that responds most among those that the station will try."""
    windows = np.stack([patches[(slice(None), *placed(len(taps), *shift))] for shift in SHIFTS])
    return windows[np.tensordot(windows, taps).argmax(axis=0), np.arange(len(patches))]
