"""Fits heads by Adam, and picks prototypes."""

from collections.abc import Sequence

import numpy as np

from flawline.methods.anomaly.heads import Head
from flawline.types import Floats

_UNITS = 32
_STEPS = 1500
_ROUNDS = 5  # after each, the good cells that look most like flaws are sought anew
_HARD_SHARE = 0.1
_ANY_GOOD, _HARD_GOOD, _FLAWED = 192, 192, 128  # in a batch
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.3
_PROTOTYPES = 128


def fit_head(random: np.random.Generator, good: Floats, flawed: Floats) -> Head:
    """Both are cells x features, and are scaled in place."""
    mean, deviation = good[::8].mean(axis=0), np.concatenate([good[::12], flawed[::8]]).std(axis=0) + np.float32(0.01)
    for cells in good, flawed:
        cells -= mean
        cells /= deviation
    network, hard = _Network(random, good.shape[1]), np.arange(len(good))
    targets = np.repeat(np.array([0, 1], np.float32), (_ANY_GOOD + _HARD_GOOD, _FLAWED))
    for step in range(1, _STEPS + 1):
        chosen = np.concatenate(
            [random.integers(len(good), size=_ANY_GOOD), hard[random.integers(len(hard), size=_HARD_GOOD)]]
        )
        batch = np.concatenate([good[chosen], flawed[random.integers(len(flawed), size=_FLAWED)]])
        network.learn(batch, targets, step)
        if step % (_STEPS // _ROUNDS) == 0 and step < _STEPS:
            hard = np.argsort(-network.forward(good)[1])[: int(len(good) * _HARD_SHARE) + 1]
    weights, biases, votes, offset = network.parameters
    weights = np.ascontiguousarray(weights.T / deviation)
    return Head(weights, biases - weights @ mean, votes[None], offset)


def joined(heads: Sequence[Head], zero: float, unit: float) -> Head:
    """One head that gives the mean of them all, less `zero`, in units of `unit`."""
    return Head(
        np.concatenate([head.weights for head in heads]),
        np.concatenate([head.biases for head in heads]),
        np.concatenate([head.votes for head in heads], axis=1) / np.float32(len(heads) * unit),
        (np.mean([head.offset for head in heads], axis=0) - np.float32(zero)) / np.float32(unit),
    )


def pick_prototypes(embeddings: Floats) -> tuple[Floats, float]:
    """Each the look that is farthest from those before it; and the distance within which all then lie."""
    chosen, distances = [0], np.full(len(embeddings), np.inf, np.float32)
    squares = (embeddings**2).sum(axis=1)
    for _ in range(_PROTOTYPES):
        np.minimum(distances, squares - 2 * (embeddings @ embeddings[chosen[-1]]) + squares[chosen[-1]], out=distances)
        chosen.append(int(distances.argmax()))
    return embeddings[chosen[:-1]], max(float(distances.max()), 0) ** 0.5


class _Network:
    def __init__(self, random: np.random.Generator, inputs: int) -> None:
        weights, votes = random.normal(0, 0.5 / inputs**0.5, (inputs, _UNITS)), random.normal(0, _UNITS**-0.5, _UNITS)
        self.parameters = [values.astype(np.float32) for values in (weights, np.zeros(_UNITS), votes, np.zeros(1))]
        self._moments = [np.zeros((2, *values.shape), np.float32) for values in self.parameters]

    def forward(self, cells: Floats) -> tuple[Floats, Floats]:
        weights, biases, votes, offset = self.parameters
        hidden = cells @ weights
        hidden += biases
        np.maximum(hidden, 0, out=hidden)
        return hidden, hidden @ votes + offset

    def learn(self, cells: Floats, targets: Floats, step: int) -> None:
        """One step down the cross-entropy."""
        hidden, logits = self.forward(cells)
        errors = ((1 + np.tanh(logits / 2)) / 2 - targets) / len(cells)
        hidden_errors = np.outer(errors, self.parameters[2]) * (hidden > 0)
        gradients = cells.T @ hidden_errors, hidden_errors.sum(axis=0), errors @ hidden, errors.sum(keepdims=True)
        rate = _LEARNING_RATE * min(step / 30, 1) * (1 - step / _STEPS)
        for values, gradient, (first, second) in zip(self.parameters, gradients, self._moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            values -= rate * (_WEIGHT_DECAY * values + first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8))
