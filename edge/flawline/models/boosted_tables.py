"""Gradient-boosted oblivious trees. Each is a lookup table, indexed by the answers to a few comparisons."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Floats

UNITS = 4096  # of a table's entries, to one unit of log-odds


class BoostedTables(NamedTuple):
    features: NDArray[np.int32]
    """Trees x depth: which feature each comparison reads. The first gives the highest bit of the index."""
    limits: Floats
    """Trees x depth: a bit is set where the feature is greater."""
    leaves: NDArray[np.int32]
    """Trees x 2 ** depth."""

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], feature_count: int) -> "BoostedTables | None":
        """None for a model that was saved without them."""
        if "boosted_leaves" not in arrays:
            return None
        features, limits, leaves = (arrays[f"boosted_{name}"] for name in cls._fields)
        trees, depth = features.shape
        # The kernel checks no index.
        fits = limits.shape == features.shape and leaves.shape == (trees, 2**depth) and depth <= 8
        if not (fits and ((features >= 0) & (features < feature_count)).all()):
            raise ValueError("its boosted tables do not fit together")
        return cls(features.astype(np.int32), limits.astype(np.float32), leaves.astype(np.int32))

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"boosted_{name}": array for name, array in self._asdict().items()}

    def odds(self, values: np.ndarray) -> NDArray[np.float64]:
        """The log-odds of each row of N x features."""
        return _sums(np.ascontiguousarray(values.T, np.float32), *self) / UNITS


@kernel
def _sums(columns: Floats, features: NDArray[np.int32], limits: Floats, leaves: NDArray[np.int32]) -> NDArray[np.int64]:
    sums, places = np.zeros(columns.shape[1], np.int64), np.empty(columns.shape[1], np.uint32)
    for tree in range(len(leaves)):
        places[:] = 0
        for level in range(features.shape[1]):
            feature, limit = np.uintp(features[tree, level]), limits[tree, level]
            for row in range(len(places)):
                places[row] = 2 * places[row] + (columns[feature, row] > limit)
        for row in range(len(places)):
            sums[row] += leaves[tree, places[row]]
    return sums
