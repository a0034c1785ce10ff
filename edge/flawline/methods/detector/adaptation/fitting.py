"""Fits the adapter by Adam, to the new lesson and to the memory of what the model knew, in equal batches."""

import numpy as np

from flawline.methods.detector.adaptation.lessons import Lesson, answers
from flawline.methods.detector.adapter import Adapter
from flawline.methods.detector.cells import CLASSES, OUTLINE, PRESENCE, SIDES
from flawline.types import Floats, Image

_HIDDEN_UNITS = 64
_STEPS, _BATCH_CELLS, _LEARNING_RATE = 1500, 256, 0.006
_MEMORY_WEIGHT = 0.8
_DECAY = 0.3  # of the weights towards those that they started from
_NOISE = 0.3  # on each feature, in its own spread, so that no single one is leant on
_LEAST_SPREAD = 8.0  # of a feature, in steps of its byte
_SIDE_WEIGHT, _OUTLINE_WEIGHT = 0.1, 0.1
_NEW_CLASS_LOGIT = -4.0


def started(earlier: Adapter | None, remembered: Image, channels: tuple[int, int], seed: int) -> Adapter:
    """An adapter that changes nothing yet. `channels` are the network's, and those with the added classes."""
    if earlier is None:
        middle, spread = _standards(remembered)
        units = np.random.default_rng(seed).normal(0, len(middle) ** -0.5, (len(middle), _HIDDEN_UNITS))
        hidden = (units / spread[:, None]).astype(np.float32)
        nothing = np.zeros((_HIDDEN_UNITS, channels[0]), np.float32)
        earlier = Adapter(hidden, -middle @ hidden, nothing, nothing[0])
    added = 0, channels[1] - len(earlier.bias)
    bias = np.pad(earlier.bias, added, constant_values=_NEW_CLASS_LOGIT)
    return Adapter(earlier.hidden_weights, earlier.hidden_bias, np.pad(earlier.weights, ((0, 0), added)), bias)


def fitted(start: Adapter, lesson: Lesson, memory: Lesson, seed: int) -> Adapter:
    random, (middle, spread) = np.random.default_rng(seed), _standards(memory.features)
    both = Lesson.joined([lesson, memory])
    odds = lesson.weights.astype(float) / lesson.weights.sum(dtype=float)
    new = random.choice(len(odds), (_STEPS, _BATCH_CELLS), p=odds)
    old = random.integers(len(odds), len(both.weights), new.shape)
    weights = np.repeat([[1], [_MEMORY_WEIGHT]], _BATCH_CELLS, axis=0).astype(np.float32) / np.float32(_BATCH_CELLS)
    noise = _NOISE * random.standard_normal((16 * _BATCH_CELLS, len(middle)), np.float32)

    # The steps are taken on standardised features, and the scaling is folded into the weights afterwards.
    first = [
        start.hidden_weights * spread[:, None],
        start.hidden_bias + middle @ start.hidden_weights,
        start.weights,
        start.bias,
    ]
    values = [each.copy() for each in first]
    means, squares = ([np.zeros_like(each) for each in first] for _ in range(2))
    for step, rows in enumerate(np.hstack([new, old]), 1):
        batch, at = both[rows], random.integers(len(noise) - len(rows))
        inputs = (batch.features - middle) / spread + noise[at : at + len(rows)]
        rate = np.float32(_LEARNING_RATE * min(step / 50, 2 - 2 * step / _STEPS, 1))
        slopes = _gradients(values, inputs, batch, weights)
        for value, origin, slope, mean, square in zip(values, first, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            value -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + _DECAY * (value - origin))
    hidden = values[0] / spread[:, None]
    return Adapter(hidden, values[1] - middle @ hidden, values[2], values[3])


def _gradients(values: list[Floats], inputs: Floats, batch: Lesson, weights: Floats) -> list[Floats]:
    """Of cross-entropy, and of Huber's loss on the sides. Box, outline and class count only where a defect is."""
    hidden = np.maximum(inputs @ values[0] + values[1], 0)
    cells = hidden @ values[2] + values[3]
    cells[:, : batch.cells.shape[1]] += batch.cells
    errors = answers(cells) - batch.wanted
    present = batch.wanted[:, PRESENCE, None]
    errors[:, SIDES] = np.clip(errors[:, SIDES], -1, 1) * present * _SIDE_WEIGHT
    errors[:, OUTLINE] *= np.maximum(present, 0.3) * _OUTLINE_WEIGHT
    errors[:, CLASSES] *= present
    errors *= weights
    back = (errors @ values[2].T) * (hidden > 0)
    return [inputs.T @ back, back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]


def _standards(features: Image) -> tuple[Floats, Floats]:
    return features.mean(axis=0, dtype=np.float32), np.maximum(features.std(axis=0, dtype=np.float32), _LEAST_SPREAD)
