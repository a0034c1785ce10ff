"""Compares a description with a library's, and learns from the library alone how alike is alike enough."""

import math
from collections.abc import Sequence

import numpy as np

from flawline.species.description import Description
from flawline.types import Floats

_NUISANCE_DIRECTIONS = 128
_NUISANCE_FLOOR = 5  # in mean variances; directions that vary less than this are left nearly as they are
_STRANGERS_REFUSED = 0.85
_HIGHEST_THRESHOLD = 0.65  # else two names for one wood would leave nothing that can be named
_FARTHEST_SPREADS = 3.0


class Matcher:
    """Scores are cosines about the library's mean, after damping what varies within single photos."""

    def __init__(self, descriptions: Sequence[Description], species: Sequence[str]) -> None:
        self.names = sorted(set(species))
        numbers = {name: number for number, name in enumerate(self.names)}
        labels = np.array([numbers[name] for name in species])
        self._members = [np.flatnonzero(labels == number) for number in range(len(self.names))]
        wholes = np.array([description.whole for description in descriptions])
        within = np.concatenate([each.quarters - each.quarters.mean(axis=0) for each in descriptions])
        variance = wholes.var(axis=0) + within.var(axis=0)
        self._scale = 1 / np.sqrt(variance + 0.02 * variance.mean())
        # About its own mean, a lone species would have no direction.
        self._centre = wholes.mean(axis=0) * (len(self.names) > 1)
        self._nuisance, self._damping = _nuisance(within * self._scale)
        self._photos = self._directions(wholes)
        self._centroids = _unit(np.array([self._photos[members].mean(axis=0) for members in self._members]))
        self.threshold = self._threshold(labels)
        self._wholes = wholes * self._scale
        self._spread = float(np.sqrt(((within * self._scale) ** 2).sum(axis=1).mean()))

    def compare(self, description: Description) -> tuple[Floats, list[int]]:
        """For each of `names`: its score, from -1 to 1, and the number of its closest photo."""
        direction = self._directions(description.whole[None])
        likeness = direction[0] @ self._photos.T
        return self._scores(direction)[0], [int(members[likeness[members].argmax()]) for members in self._members]

    def remoteness(self, description: Description, photo: int) -> float:
        """Over 1 where a photo is too far off to be the same wood, though no other is nearer."""
        distance = np.linalg.norm(description.whole * self._scale - self._wholes[photo])
        return float(distance / (_FARTHEST_SPREADS * self._spread))

    def _directions(self, wholes: Floats) -> Floats:
        scaled = (wholes - self._centre) * self._scale
        return _unit(scaled - (scaled @ self._nuisance * self._damping) @ self._nuisance.T)

    def _scores(self, directions: Floats) -> Floats:
        """Half from a species' closest photo, since woods vary; half from its mean, since photos do."""
        closest = np.stack([(directions @ self._photos[members].T).max(axis=1) for members in self._members], axis=1)
        return (closest + directions @ self._centroids.T) / 2

    def _threshold(self, labels: np.ndarray) -> float:
        """To the other species each photo is a stranger, so their scores show what a stranger can reach."""
        scores = self._scores(self._photos)
        scores[np.arange(len(labels)), labels] = -1
        # A few photos show that poorly, so it is never under what strangers reached in other libraries of this size.
        least = min(0.22 + 0.075 * math.log(len(self.names)), 0.45)
        return float(np.clip(np.quantile(scores.max(axis=1), _STRANGERS_REFUSED), least, _HIGHEST_THRESHOLD))


def _nuisance(within: Floats) -> tuple[Floats, Floats]:
    """The main directions of `within`, and the share of each to take away. Time grows only as the library does."""
    count = min(_NUISANCE_DIRECTIONS, len(within))
    basis = within.T @ np.random.default_rng(0).standard_normal((len(within), count), np.float32)
    basis = np.linalg.qr(within.T @ (within @ basis))[0]
    projected = within @ basis
    variances, turn = np.linalg.eigh(projected.T @ projected / len(within))
    floor = _NUISANCE_FLOOR * within.var(axis=0).mean()
    return basis @ turn, 1 - np.sqrt(floor / (np.maximum(variances, 0) + floor))


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
