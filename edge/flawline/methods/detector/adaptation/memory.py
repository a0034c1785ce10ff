"""The rehearsal memory: a sample of the cells that a detector was trained on, whose outputs adapting must keep."""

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

_TRAINING_CELLS, _MOST_ADAPTED_CELLS = 11_000, 16_000
_LOGIT_STEP, _FEATURE_STEP = 0.5, 8  # as stored; the fitting adds more noise than that
_CELLS_A_STRATUM = 8  # from one picture

# Cells are sure, borderline, faint or clear by their presence, and are sampled with these weights.
_LEVEL_LOGITS, _LEVEL_WEIGHTS = (1.0, -1.5, -3.5), np.array([1.0, 1.0, 0.5, 3.0])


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

    def extended(self, adapted: "Memory") -> "Memory":
        """The training's cells are never dropped; of those that adapting added, the oldest are."""
        rows = np.arange(len(self.cells) + len(adapted.cells))
        kept = np.concatenate([rows[:_TRAINING_CELLS], rows[_TRAINING_CELLS:][-_MOST_ADAPTED_CELLS:]])
        return Memory.joined([self, adapted])[kept]


def sample_memory(network: FeatureNetwork, pictures: Iterable[Image], seed: int = 0) -> Memory:
    """From pictures at the network's scale, which need no labels. A stratum's room grows with the root of its size."""
    random, parts = np.random.default_rng(seed), []
    for picture in pictures:
        cells, features = network(network_input(picture, network.bands))
        seen = Memory(features.reshape(-1, features.shape[-1]), cells.reshape(-1, cells.shape[-1]))
        strata = _strata(seen)
        rows = [random.permutation(np.flatnonzero(strata == each))[:_CELLS_A_STRATUM] for each in np.unique(strata)]
        parts.append(seen[np.concatenate(rows)])
    memory = Memory.joined(parts)
    strata = _strata(memory)
    weights = _LEVEL_WEIGHTS[strata % len(_LEVEL_WEIGHTS)] / np.sqrt(np.bincount(strata)[strata])
    return memory[np.argsort(random.random(len(strata)) / weights)[:_TRAINING_CELLS]]


def _strata(memory: Memory) -> NDArray[np.intp]:
    """One number for each class and level of presence. Clear cells have no class."""
    levels = np.digitize(memory.cells[:, PRESENCE], _LEVEL_LOGITS)
    kinds = memory.cells[:, CLASSES].argmax(axis=1) * (levels < len(_LEVEL_LOGITS))
    return kinds * len(_LEVEL_WEIGHTS) + levels
