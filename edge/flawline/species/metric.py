"""A fixed measure of how unlike two woods are, learnt from other woods than a library's."""

import functools
import io
import math
from dataclasses import dataclass, fields
from typing import Any
from zipfile import BadZipFile

import numpy as np

from flawline.errors import InputError
from flawline.files.bundled import bundled
from flawline.species.description import VERSION
from flawline.types import Floats

METRIC_NAME = "wood_metric.npz"
_SPREAD_POWER = 0.8  # at 1, a small or uneven photo would be let off all of its distance
_LEAST = 0.02  # of a squared distance or a spread, so that a photo that meets itself has a logarithm
_RISE_PER_LOG_SPECIES = 0.13
_MOST_SPECIES = 30  # the thresholds are not known beyond this; a larger library shows for itself what strangers reach


@dataclass(frozen=True, eq=False)
class Whitening:
    """Scales each feature, then takes away a share of each direction in which one wood varies."""

    scale: Floats
    directions: Floats  # features x directions, orthonormal
    damping: Floats

    def __call__(self, rows: Floats) -> Floats:
        scaled = rows * self.scale
        return scaled - (scaled @ self.directions * self.damping) @ self.directions.T


def fit_whitening(scale: Floats, nuisance: Floats, count: int, floor: float) -> Whitening:
    """`nuisance` has a row for each difference that should not count, already scaled.

    Directions that vary less than `floor` times the mean are left nearly as they are. The directions come from a
    randomised range finder (Halko et al. 2011), so time grows only as the rows do.
    """
    basis = nuisance.T @ np.random.default_rng(0).standard_normal(
        (len(nuisance), min(count, len(nuisance))), np.float32
    )
    basis = np.linalg.qr(nuisance.T @ (nuisance @ basis))[0]
    projected = nuisance @ basis
    variances, turn = np.linalg.eigh(projected.T @ projected / len(nuisance))
    least = floor * np.mean(nuisance**2)
    return Whitening(scale, basis @ turn, 1 - np.sqrt(least / (np.maximum(variances, 0) + least)))


@dataclass(frozen=True, eq=False)
class Embeddings:
    points: Floats  # photos x features
    spreads: Floats  # the mean squared distance of each photo's quarters from their centre; about 1

    def closeness(self, others: "Embeddings") -> Floats:
        """These x others: the logarithm of two photos' own spread over their squared distance.

        Like a t statistic it has no origin and nearly no unit, so it carries over to another lens or lamp.
        """
        squares = (self.points**2).sum(axis=1)[:, None] + others.squares - 2 * self.points @ others.points.T
        spreads = np.sqrt(np.outer(self.spreads, others.spreads))
        return _SPREAD_POWER * np.log(np.maximum(spreads, _LEAST)) - np.log(np.maximum(squares, _LEAST))

    @functools.cached_property
    def squares(self) -> Floats:
        return (self.points**2).sum(axis=1)

    def __getitem__(self, rows: slice | np.ndarray) -> "Embeddings":
        return Embeddings(self.points[rows], self.spreads[rows])


@dataclass(frozen=True, eq=False)
class WoodMetric:
    whitening: Whitening
    end_grain_thresholds: Floats  # for a name and for "agrees", with one species enrolled
    least_thresholds: Floats  # the same, from photos of another kind

    def embed(self, wholes: Floats, quarters: Floats) -> Embeddings:
        """`wholes` is photos x features, and `quarters` photos x 4 x features."""
        within = self.whitening((quarters - quarters.mean(axis=1, keepdims=True)).reshape(-1, wholes.shape[1]))
        return Embeddings(self.whitening(wholes), (within**2).sum(axis=1).reshape(len(wholes), -1).mean(axis=1))

    def thresholds(self, species_count: int) -> Floats:
        """The evidence that few woods reach in a library that lacks them: enough for a name, and to agree."""
        return np.maximum(self.end_grain_thresholds + size_correction(species_count), self.least_thresholds)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        parts: dict[str, Any] = vars(self.whitening) | {"directions": self.whitening.directions.astype(np.float16)}
        np.savez(file, description_version=VERSION, bars=[self.end_grain_thresholds, self.least_thresholds], **parts)
        return file.getvalue()


def size_correction(species_count: int) -> float:
    """How much closer a stranger comes to the best of many species than to one: a maximum grows as the logarithm."""
    return _RISE_PER_LOG_SPECIES * math.log(min(species_count, _MOST_SPECIES))


@functools.cache
def bundled_metric() -> WoodMetric:
    path = bundled("models") / "backbone" / METRIC_NAME
    try:
        with np.load(path) as saved:
            if saved["description_version"] != VERSION:
                raise ValueError("made for other features")
            parts = (saved[field.name].astype(np.float32) for field in fields(Whitening))
            return WoodMetric(Whitening(*parts), *saved["bars"])
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: missing or damaged. Reinstall flawline.") from error
