"""The texture retrieval of Celis-Escudero et al.: a photo is a histogram of its windows over k-means centroids."""

import cv2
import numpy as np
from numpy.typing import NDArray

NEAREST_COUNT = 5
_ITERATIONS = 100


class TextureIndex:
    """`statistics` is photos x windows x 9, from `texture.window_statistics`."""

    def __init__(self, statistics: NDArray[np.float32], centroid_count: int = 40) -> None:
        windows = statistics.reshape(-1, statistics.shape[2])
        # The paper's equation 3 subtracts the maximum, but its table of results runs from 0 to 1.
        self._lowest, self._range = windows.min(axis=0), np.maximum(np.ptp(windows, axis=0), 1e-6)
        cv2.setRNGSeed(1)
        stop = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, _ITERATIONS, 1e-2)
        *_, self._centroids = cv2.kmeans(self._scaled(windows), centroid_count, None, stop, 1, cv2.KMEANS_PP_CENTERS)
        self._histograms = np.array([self.histogram(photo) for photo in statistics])

    def histogram(self, statistics: NDArray[np.float32]) -> NDArray[np.float64]:
        """The share of a photo's windows that is nearest to each centroid."""
        nearest = ((self._centroids**2).sum(axis=1) - 2 * self._scaled(statistics) @ self._centroids.T).argmin(axis=1)
        return np.bincount(nearest, minlength=len(self._centroids)) / len(statistics)

    def likeness(self, statistics: NDArray[np.float32]) -> NDArray[np.float64]:
        """To each indexed photo: 1 less the Euclidean distance, over the greatest that there can be."""
        return 1 - np.linalg.norm(self._histograms - self.histogram(statistics), axis=1) / 2**0.5

    def _scaled(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        return (windows - self._lowest) / self._range
