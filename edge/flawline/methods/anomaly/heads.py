"""What a taught model consists of: heads that know flaws from this surface, and prototypes of the surface itself."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import cv2
import numpy as np

from flawline.methods.anomaly import features as cells
from flawline.types import Floats

_BLOCK_CELLS = 512  # so many stay in the processor's cache


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Which features a judge sees, and of which cells."""

    planes: np.ndarray
    step_cells: int

    def of(self, features: Floats) -> Floats:
        return features[:, :: self.step_cells, :: self.step_cells][self.planes]

    def spread(self, values: Floats, shape: tuple[int, ...]) -> Floats:
        """From the cells that were judged to all of them."""
        if self.step_cells == 1:
            return values
        shrink = np.array([[1 / self.step_cells, 0, 0], [0, 1 / self.step_cells, 0]], np.float32)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, shrink, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


# Small flaws are told best with no knowledge of their surroundings, and changed areas only with it.
_OWN = np.r_[cells.PEAKS, cells.GRAIN, cells.TINT, cells.RIM, cells.LIGHT]
FEATURE_SETS = {
    "spots": FeatureSet(_OWN, 1),
    "cracks": FeatureSet(np.r_[_OWN, cells.STREAKS], 1),
    "areas": FeatureSet(np.r_[: cells.FEATURE_COUNT], 2),
}
_SURFACE = FeatureSet(np.r_[cells.GRAIN_AROUND, cells.COLOUR, cells.LIGHT], 4)
EMBEDDING_LENGTH = len(_SURFACE.planes)
_SURFACE_WEIGHTS = np.array([0.5] * 20 + [10] * 2 + [1], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class Head:
    """A network of one hidden layer. Higher values are more like a flaw."""

    weights: Floats  # hidden units x features
    biases: Floats
    votes: Floats  # 1 x hidden units
    offset: Floats  # 1

    @classmethod
    def unpacked(cls, arrays: Mapping[str, np.ndarray], name: str) -> "Head":
        head = cls(*(np.ascontiguousarray(arrays[f"{name}_{field.name}"], np.float32) for field in fields(cls)))
        units = len(head.biases)
        shapes = (units, len(FEATURE_SETS[name].planes)), (units,), (1, units), (1,)
        if tuple(values.shape for values in vars(head).values()) != shapes:
            raise ValueError(f"the {name} head has the wrong shape")
        return head

    def packed(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_{field}": values for field, values in vars(self).items()}

    def values(self, seen: Floats) -> Floats:
        """One for each cell, in a row. The first axis of `seen` has the features of this head's view."""
        values = np.concatenate([self._block_values(block) for block in _blocks(seen)])
        return values + (self.votes @ self.biases + self.offset)

    def judge(self, seen: Floats) -> Floats:
        """Rows x columns, with neighbours bearing each other out."""
        return cv2.GaussianBlur(self.values(seen).reshape(seen.shape[1:]), (3, 3), 0.6)

    def _block_values(self, block: Floats) -> Floats:
        # max(x + b, 0) = max(x, -b) + b, which spares a pass over the hidden units.
        hidden = self.weights @ block
        return self.votes[0] @ np.maximum(hidden, -self.biases[:, None], out=hidden)


def flaw_logits(heads: Mapping[str, Head], features: Floats) -> tuple[Floats, Floats]:
    """For each cell: of small flaws, and of changed areas."""
    spots, cracks, areas = (
        feature_set.spread(heads[name].judge(feature_set.of(features)), features.shape[1:])
        for name, feature_set in FEATURE_SETS.items()
    )
    return np.maximum(spots, cracks), areas


def surface_embeddings(features: Floats) -> Floats:
    """What the surface is like in the large, in units such that a distance of 1 is plain to see."""
    return _SURFACE.of(features) * _SURFACE_WEIGHTS


def anomaly_scores(features: Floats, prototypes: Floats) -> Floats:
    """Each cell's distance from the nearest look of a good piece. Heads see flaws in a surface, not a wrong one."""
    embeddings = surface_embeddings(features)
    weights, biases = -2 * prototypes, (prototypes**2).sum(axis=1, keepdims=True)
    nearest = np.concatenate([(weights @ block + biases).min(axis=0) for block in _blocks(embeddings)])
    squares = nearest.reshape(embeddings.shape[1:]) + (embeddings**2).sum(axis=0)
    return _SURFACE.spread(np.sqrt(np.maximum(squares, 0)), features.shape[1:])


def _blocks(planes: Floats) -> list[Floats]:
    flat = planes.reshape(len(planes), -1)
    return [flat[:, start : start + _BLOCK_CELLS] for start in range(0, flat.shape[1], _BLOCK_CELLS)]
