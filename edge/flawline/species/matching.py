"""Compares a description with a library's, and knows how alike is alike enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flawline.species.description import Description
from flawline.species.metric import Embeddings, WoodMetric, fit_whitening
from flawline.types import Floats

_NUISANCE_DIRECTIONS = 128
_NUISANCE_FLOOR = 5
_USUAL_COSINE = 0.5  # at the threshold for a name
_OWN_STRANGERS_REFUSED = 0.85
_MOST_RISE = 0.4  # else two names for one wood would leave nothing that can be named
_LIKENESS_MIDDLE, _LIKENESS_SLOPE = -1.1, 2.5
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each of a matcher's `names`."""

    evidence: Floats
    closest_photos: list[int]


class Matcher:
    """Evidence is closeness by the fixed metric, plus a cosine from the library that counts more as it grows."""

    def __init__(self, descriptions: Sequence[Description], species: Sequence[str], metric: WoodMetric) -> None:
        self.names = sorted(set(species))
        numbers = {name: number for number, name in enumerate(self.names)}
        self.labels = np.array([numbers[name] for name in species])
        self._order = np.argsort(self.labels, kind="stable")
        self._starts = np.searchsorted(self.labels[self._order], range(len(self.names)))
        wholes = np.array([description.whole for description in descriptions])
        quarters = np.array([description.quarters for description in descriptions])
        self._metric, self._embeddings = metric, metric.embed(wholes, quarters)

        within = (quarters - quarters.mean(axis=1, keepdims=True)).reshape(-1, wholes.shape[1])
        variance = wholes.var(axis=0) + within.var(axis=0)
        scale = 1 / np.sqrt(variance + 0.02 * variance.mean())
        self._whitening = fit_whitening(scale, within * scale, _NUISANCE_DIRECTIONS, _NUISANCE_FLOOR)
        self._centre = wholes.mean(axis=0)
        self._directions = self._direction(wholes)
        self._cosine_weight = (len(self.names) - 1) / (len(self.names) + 4)

        self.own_evidence = self._leave_one_out()
        """Photos x species. Against its own species a photo is left out, which gives NaN if it is the only one."""
        self.naming_threshold, self.agreeing_thresholds = self._thresholds()

    def compare(self, description: Description) -> Comparison:
        embedding = self._metric.embed(description.whole[None], description.quarters[None])
        by_photo = self._by_photo(embedding, self._direction(description.whole[None]))
        closest = np.lexsort((-by_photo[0], self.labels))[self._starts]
        return Comparison(self._by_species(by_photo)[0], closest.tolist())

    def _direction(self, wholes: Floats) -> Floats:
        rows = self._whitening(wholes - self._centre)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
        return rows

    def _by_photo(self, embeddings: Embeddings, directions: Floats) -> Floats:
        cosines = directions @ self._directions.T
        return np.add(
            embeddings.closeness(self._embeddings), self._cosine_weight * (cosines - _USUAL_COSINE), dtype=np.float32
        )

    def _by_species(self, by_photo: Floats) -> Floats:
        """Half from a species' closest photo, since woods vary; half from all its photos, since one may be a fluke."""
        ordered = by_photo[:, self._order]
        counts = np.add.reduceat(~np.isnan(ordered), self._starts, axis=1, dtype=np.float32)
        means = np.add.reduceat(np.nan_to_num(ordered), self._starts, axis=1) / np.maximum(counts, 1)
        return np.mean([np.fmax.reduceat(ordered, self._starts, axis=1), means], axis=0)

    def _leave_one_out(self) -> Floats:
        blocks = []
        for start in range(0, len(self.labels), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            by_photo = self._by_photo(self._embeddings[rows], self._directions[rows])
            np.fill_diagonal(by_photo[:, rows], np.nan)
            blocks.append(self._by_species(by_photo))
        return np.concatenate(blocks)

    def _thresholds(self) -> tuple[float, Floats]:
        """To the other species each photo is a stranger. Where those come closer than usual, the thresholds rise.

        That for a name is the library's. That for "agrees" is each species' own, above all its look-alikes.
        """
        naming, agreeing = self._metric.thresholds(len(self.names))
        strangers = np.where(self.labels[:, None] == np.arange(len(self.names)), naming, self.own_evidence)
        reached = np.quantile(strangers.max(axis=1), _OWN_STRANGERS_REFUSED)
        rise = np.clip(reached - naming, 0, _MOST_RISE)
        return float(naming + rise), np.clip(strangers.max(axis=0), agreeing + rise, agreeing + _MOST_RISE)


def likeness(evidence: float) -> float:
    """Evidence as users see it, from 0 to 1."""
    return float(1 / (1 + np.exp(_LIKENESS_SLOPE * (_LIKENESS_MIDDLE - evidence))))
