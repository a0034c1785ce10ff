"""Fits the filter bank, then the network behind it."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from flawline.methods.filters.bank import PATCH_MM_PER_PX, FilterBank, network_inputs
from flawline.methods.filters.inspector import LAYER_NAMES
from flawline.types import Floats
from flawline_tools.train.filters.descent import LearnedFilter, descend, filter_size_px
from flawline_tools.train.filters.examples import Example

_MOST_PATCHES_PER_SIDE = 400  # before the eight symmetries
_MOST_FOR_NETWORK = 40_000
_HIDDEN_UNITS = 32
_NETWORK_STEPS = 400


def fit_filters(
    examples: Sequence[Example], classes: Sequence[str], random: np.random.Generator
) -> Iterator[LearnedFilter]:
    """Each type against the other types and against what is not dirt, so that responses can be compared."""
    sharp = [example for example in examples if not example.is_shrunk or example.name is None]
    for name in classes:
        own = _some([example for example in sharp if example.name == name], _MOST_PATCHES_PER_SIDE, random)
        others = _some([e for e in sharp if e.name not in (name, None)], _MOST_PATCHES_PER_SIDE, random)
        others += _some([e for e in sharp if e.name is None], _MOST_PATCHES_PER_SIDE // 2, random)
        span_mm = np.median([max(example.speck.mask.shape) * example.mm_per_px for example in own])
        patches = np.stack([example.patch for example in own + others])
        yield descend(patches, np.arange(len(patches)) < len(own), filter_size_px(span_mm / PATCH_MM_PER_PX))


def responses_and_inputs(bank: FilterBank, examples: Sequence[Example]) -> tuple[Floats, Floats]:
    responses = bank.responses(np.stack([example.patch for example in examples]))
    least_depths, scales = np.array([(e.least_depth, e.mm_per_px) for e in examples], np.float32).T
    return responses, network_inputs(responses, [example.speck for example in examples], least_depths, scales)


def fit_network(
    bank: FilterBank, examples: Sequence[Example], classes: Sequence[str], random: np.random.Generator
) -> dict[str, Floats]:
    """Its outputs are the types and, last, no dirt. The inputs' scaling is folded into the first layer."""
    names = [*classes, None]
    examples = [
        example
        for name in names
        for example in _some([e for e in examples if e.name == name], _MOST_FOR_NETWORK // len(names), random)
    ]
    _, inputs = responses_and_inputs(bank, examples)
    mean, deviation = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 0.2)
    seed = int(random.integers(2**31))
    network = MLPClassifier((_HIDDEN_UNITS,), solver="lbfgs", alpha=2.0, max_iter=_NETWORK_STEPS, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the last steps change nothing that can be measured
        network.fit((inputs - mean) / deviation, [names.index(example.name) for example in examples])
    (hidden, output), (hidden_biases, output_biases) = network.coefs_, network.intercepts_
    if len(names) == 2:  # scikit-learn gives two classes one output, the log odds of the second
        output, output_biases = np.pad(output, ((0, 0), (1, 0))), np.pad(output_biases, (1, 0))
    layers = hidden / deviation[:, None], hidden_biases - (mean / deviation) @ hidden, output, output_biases
    return {name: layer.astype(np.float32) for name, layer in zip(LAYER_NAMES, layers, strict=True)}


def _some(examples: list[Example], most: int, random: np.random.Generator) -> list[Example]:
    return [examples[index] for index in random.permutation(len(examples))[:most]]
