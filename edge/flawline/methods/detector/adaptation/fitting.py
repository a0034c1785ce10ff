"""Fits the adapter by Adam. Half of each batch is new samples, and half is rehearsed from the memory."""

import numpy as np

from flawline.methods.detector.adaptation.memory import Memory
from flawline.methods.detector.adaptation.targets import Samples, activated
from flawline.methods.detector.adapter import Adapter
from flawline.methods.detector.cells import CLASSES, OUTLINE, PRESENCE, SIDES
from flawline.types import Floats, Image

_HIDDEN_UNITS = 64
_STEPS, _WARM_UP_STEPS, _HALF_BATCH, _LEARNING_RATE = 2000, 50, 256, 0.006
_MEMORY_WEIGHT = 2.0
_FORGETTING_WEIGHT = 3.0  # on top, where a remembered cell's presence falls; without it, faint cracks are lost
_DECAY = 0.3  # of the weights towards those that they started from
_NOISE = 0.3  # added to the standardised features, so that no single one is relied on
_LEAST_SPREAD = 8.0  # of a feature, in steps of its byte
_SIDE_WEIGHT, _OUTLINE_WEIGHT, _CLEAR_OUTLINE_SHARE = 0.4, 0.1, 0.3
_NEW_CLASS_LOGIT = -4.0


def initial_adapter(earlier: Adapter | None, memory: Memory, class_count: int, seed: int) -> Adapter:
    """One that changes nothing yet, with an output for each added class."""
    if earlier is None:
        mean, spread = _mean_and_spread(memory.features)
        units = np.random.default_rng(seed).normal(0, len(mean) ** -0.5, (len(mean), _HIDDEN_UNITS))
        hidden = (units / spread[:, None]).astype(np.float32)
        zeros = np.zeros((_HIDDEN_UNITS, memory.cells.shape[1]), np.float32)
        earlier = Adapter(hidden, -mean @ hidden, zeros, zeros[0])
    added = 0, CLASSES.start + class_count - len(earlier.bias)
    bias = np.pad(earlier.bias, added, constant_values=_NEW_CLASS_LOGIT)
    return Adapter(earlier.hidden_weights, earlier.hidden_bias, np.pad(earlier.weights, ((0, 0), added)), bias)


def fit_adapter(start: Adapter, samples: Samples, memory: Memory, seed: int) -> Adapter:
    """Samples are drawn by their weights. The memory's targets are what `start` gives for it."""
    random, (mean, spread) = np.random.default_rng(seed), _mean_and_spread(memory.features)
    targets = activated(start(memory.cells, memory.features))
    remembered = Samples(memory.features, memory.cells, targets, np.ones(len(targets), np.float32))
    shares = samples.weights.astype(float) / samples.weights.sum(dtype=float)
    new_rows = random.choice(len(samples), (_STEPS, _HALF_BATCH), p=shares)
    old_rows = random.integers(len(remembered), size=new_rows.shape)
    noise = _NOISE * random.standard_normal((16 * _HALF_BATCH, len(mean)), np.float32)

    # The steps are taken on standardised features, and the scaling is folded into the weights afterwards.
    hidden_bias = start.hidden_bias + mean @ start.hidden_weights
    adam = _Adam([start.hidden_weights * spread[:, None], hidden_bias, start.weights, start.bias])
    for new, old in zip(new_rows, old_rows, strict=True):
        batch = Samples.joined([samples[new], remembered[old]])
        at = random.integers(len(noise) - len(batch))
        adam.step(_gradients(adam.values, (batch.features - mean) / spread + noise[at : at + len(batch)], batch))
    hidden_weights, hidden_bias, weights, bias = adam.values
    hidden_weights /= spread[:, None]
    return Adapter(hidden_weights, hidden_bias - mean @ hidden_weights, weights, bias)


class _Adam:
    """With decoupled decay. The rate warms up, stays level, and falls to 0 over the second half."""

    def __init__(self, origins: list[Floats]) -> None:
        self._origins, self._steps = origins, 0
        self.values = [each.copy() for each in origins]
        self._means, self._squares = ([np.zeros_like(each) for each in origins] for _ in range(2))

    def step(self, gradients: list[Floats]) -> None:
        self._steps += 1
        rate = _LEARNING_RATE * min(self._steps / _WARM_UP_STEPS, 1, 2 - 2 * self._steps / _STEPS)
        for value, origin, gradient, mean, square in zip(
            self.values, self._origins, gradients, self._means, self._squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            value -= rate * (mean / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-6) + _DECAY * (value - origin))


def _gradients(values: list[Floats], inputs: Floats, batch: Samples) -> list[Floats]:
    """Of cross-entropy, and of Huber's loss on the sides. Sides and class count only where a defect is present."""
    hidden_weights, hidden_bias, weights, bias = values
    hidden = np.maximum(inputs @ hidden_weights + hidden_bias, 0)
    cells = hidden @ weights + bias
    cells[:, : batch.cells.shape[1]] += batch.cells
    errors = activated(cells) - batch.targets
    present = batch.targets[:, PRESENCE, None]
    errors[:, SIDES] = np.clip(errors[:, SIDES], -1, 1) * present * _SIDE_WEIGHT
    errors[:, OUTLINE] *= np.maximum(present, _CLEAR_OUTLINE_SHARE) * _OUTLINE_WEIGHT
    errors[:, CLASSES] *= present
    errors /= _HALF_BATCH
    rehearsed = errors[_HALF_BATCH:]
    rehearsed *= _MEMORY_WEIGHT
    rehearsed[rehearsed[:, PRESENCE] < 0, PRESENCE] *= _FORGETTING_WEIGHT
    back = (errors @ weights.T) * (hidden > 0)
    return [inputs.T @ back, back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]


def _mean_and_spread(features: Image) -> tuple[Floats, Floats]:
    return features.mean(axis=0, dtype=np.float32), np.maximum(features.std(axis=0, dtype=np.float32), _LEAST_SPREAD)
