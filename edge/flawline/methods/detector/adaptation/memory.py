"""A sample of the cells that a detector was trained on. Adapting must leave its answers to them as they are."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flawline.methods.detector.adapter import FeatureNetwork
from flawline.methods.detector.cells import CLASSES, PRESENCE
from flawline.methods.detector.inspector import network_input
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.types import Floats, Image

MEMORY_NAME = "memory.npz"
MOST_CELLS = 11_000

_LOGIT_STEP, _FEATURE_STEP = 0.5, 8  # as stored; the fitting adds more noise than that
_SURE_LOGIT, _DOUBTFUL_LOGIT = 0.0, -3.0
_SURE_SHARE, _DOUBTFUL_SHARE = 0.45, 0.25
_SURE_A_PICTURE, _OTHERS_A_PICTURE = 24, 8


@dataclass(frozen=True, eq=False)
class Memory:
    """One row for each cell. No picture can be made from it, since no cell is kept with its neighbours."""

    features: Image
    cells: Floats  # as the network gives them, before any adapter

    @classmethod
    def unpack(cls, payload: bytes) -> "Memory":
        arrays = unpack_arrays(payload)
        return cls(
            arrays["features"].T.copy() * np.uint8(_FEATURE_STEP), arrays["cells"].T.astype(np.float32) * _LOGIT_STEP
        )

    def pack(self) -> bytes:
        """Channel by channel, which compresses best."""
        features = np.minimum(np.round(self.features / _FEATURE_STEP), 255 // _FEATURE_STEP).astype(np.uint8)
        cells = np.round(self.cells / _LOGIT_STEP).astype(np.int8)
        return pack_arrays({"features": features.T.copy(), "cells": cells.T.copy()})

    def __getitem__(self, rows: np.ndarray) -> "Memory":
        return Memory(self.features[rows], self.cells[rows])

    @classmethod
    def joined(cls, parts: Iterable["Memory"]) -> "Memory":
        features, cells = zip(*((part.features, part.cells) for part in parts), strict=True)
        return cls(np.concatenate(features), np.concatenate(cells))


def remember(network: FeatureNetwork, pictures: Iterable[Image], seed: int = 0) -> Memory:
    """From pictures at the network's scale, which need no labels. Rare classes and doubtful cells get extra room."""
    random, parts = np.random.default_rng(seed), []
    for picture in pictures:
        cells, features = network(network_input(picture, network.bands))
        seen = Memory(features.reshape(-1, features.shape[-1]), cells.reshape(-1, cells.shape[-1]))
        counts = _SURE_A_PICTURE, _OTHERS_A_PICTURE, _OTHERS_A_PICTURE
        parts += [seen[random.permutation(rows)[:count]] for rows, count in zip(_strata(seen), counts, strict=True)]
    memory = Memory.joined(parts)
    sure, doubtful, clear = map(random.permutation, _strata(memory))
    kinds = memory.cells[sure, CLASSES].argmax(axis=1)
    sure = sure[np.argsort(random.random(len(sure)) * np.bincount(kinds)[kinds] ** 0.5)]
    chosen = sure[: int(_SURE_SHARE * MOST_CELLS)], doubtful[: int(_DOUBTFUL_SHARE * MOST_CELLS)], clear
    return memory[random.permutation(np.concatenate(chosen)[:MOST_CELLS])]


def _strata(memory: Memory) -> list[NDArray[np.intp]]:
    """The rows that are surely defects, doubtful, and plainly clear."""
    levels = np.digitize(memory.cells[:, PRESENCE], (_SURE_LOGIT, _DOUBTFUL_LOGIT))
    return [np.flatnonzero(levels == level) for level in range(3)]
