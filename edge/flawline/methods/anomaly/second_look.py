"""Shows a tile's most suspect places to a pretrained network, which confirms or clears them.

The heads know contrast, and DINOv2 knows shape: a hard line of grain and a crack can be alike to the one but not to
the other. It takes too long for a whole tile.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.methods.anomaly.features import CELL_PX
from flawline.models.backbone import CROP_PATCHES, CROP_PX, EMBEDDING_WIDTH, PATCH_PX, patch_embeddings
from flawline.types import Floats, Image

Cell = tuple[int, int]  # row and column

PLAIN_LOGIT = 3.0  # no second look can clear such a flaw
_FEWEST_LOOKS, _PIXELS_PER_FURTHER_LOOK = 2, 1_000_000
_APART_CELLS = 4
_PATCHES, _WORST_PATCHES = 25, 3  # so many round a place are judged, by the mean of the worst
_LIKE_PLACES = 7
_DISCOUNT = 0.75  # not all of it: a large flaw is most like the oddest good places
_PEAK_DEPTH = 1.0  # in logits; what lies this far under a confirmed peak is no part of it
_PATCH_MIDDLES_PX = (np.indices((CROP_PATCHES, CROP_PATCHES)).reshape(2, -1).T + 0.5) * PATCH_PX


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Of the embeddings round the most suspect places of good pieces."""

    mean: Floats
    whitening: Floats

    def distance(self, embeddings: Floats) -> float:
        """Of a place, from the Mahalanobis distances of its patches."""
        distances = np.linalg.norm((embeddings - self.mean) @ self.whitening, axis=1)
        return float(np.sort(distances)[-_WORST_PATCHES:].mean())


@dataclass(frozen=True, eq=False)
class GoodPlaces:
    """An edge is further from the Gaussian than the middle, even on a good piece, so like is held against like."""

    gaussian: Gaussian
    gists: Floats  # places x EMBEDDING_WIDTH
    distances: Floats  # of those places, each from a Gaussian that had not seen it

    def novelty(self, embeddings: Floats) -> float:
        """The logarithm of a place's distance, less most of that of the good places most like it."""
        like = np.argsort(self.gists @ gist(embeddings))[-_LIKE_PLACES:]
        usual = np.median(self.distances[like])
        return math.log1p(self.gaussian.distance(embeddings)) - _DISCOUNT * math.log1p(usual)


@dataclass(frozen=True, eq=False)
class SecondLook:
    """A place's new logit is a weighted sum of its first logit and its novelty."""

    good: GoodPlaces
    logit_weight: float
    novelty_weight: float
    offset: float

    @classmethod
    def unpacked(cls, arrays: Mapping[str, np.ndarray]) -> "SecondLook":
        def array(name: str, *shape: int) -> Floats:
            return arrays[f"second_{name}"].astype(np.float32).reshape(shape)

        gaussian = Gaussian(array("mean", EMBEDDING_WIDTH), array("whitening", EMBEDDING_WIDTH, EMBEDDING_WIDTH))
        gists = array("gists", -1, EMBEDDING_WIDTH)
        return cls(GoodPlaces(gaussian, gists, array("distances", len(gists))), *array("weights", 3).tolist())

    def packed(self) -> dict[str, np.ndarray]:
        return {
            "second_mean": self.good.gaussian.mean,
            "second_whitening": self.good.gaussian.whitening.astype(np.float16),
            "second_gists": self.good.gists.astype(np.float16),
            "second_distances": self.good.distances,
            "second_weights": np.array([self.logit_weight, self.novelty_weight, self.offset]),
        }

    def logit(self, first: float, novelty: float) -> float:
        if first >= PLAIN_LOGIT:
            return first
        return min(self.logit_weight * first + self.novelty_weight * novelty + self.offset, PLAIN_LOGIT)

    def evidence_at(self, image: Image, cell: Cell) -> float:
        return self.novelty_weight * self.good.novelty(embeddings_at(image, cell)) + self.offset

    def revised(self, image: Image, fine: Floats, coarse: Floats) -> tuple[Floats, Floats]:
        """Confirmed peaks are raised. Nothing stays above the best new logit, since all else was less suspect."""
        first = np.maximum(fine, coarse)
        if first.max() >= PLAIN_LOGIT:
            return fine, coarse
        maps, best = np.stack([fine, coarse]), -np.inf
        for cell in suspect_cells(first, look_count(image)):
            peak = float(first[cell])
            logit = self.logit(peak, self.good.novelty(embeddings_at(image, cell)))
            best = max(best, logit)
            for revised, own in zip(maps, (fine, coarse), strict=True):
                near = _around(cell)
                rise = max(logit - peak, 0) * np.clip(1 + (own[near] - peak) / _PEAK_DEPTH, 0, 1)
                revised[near] = np.maximum(revised[near], own[near] + rise)
        np.minimum(maps, best, out=maps)
        return maps[0], maps[1]


def look_count(tile: Image) -> int:
    return _FEWEST_LOOKS + tile.shape[0] * tile.shape[1] // _PIXELS_PER_FURTHER_LOOK


def suspect_cells(logits: Floats, count: int) -> list[Cell]:
    """The highest first, by non-maximum suppression. A small map has fewer."""
    left, cells = logits.copy(), list[Cell]()
    while len(cells) < count and left.max() > -np.inf:
        cells.append(divmod(int(left.argmax()), left.shape[1]))
        left[_around(cells[-1])] = -np.inf
    return cells


def embeddings_at(image: Image, cell: Cell) -> Floats:
    """Of the patches nearest to a cell."""
    crop, place_px = square_at(image, cell, CROP_PX)
    nearest = np.argsort(((_PATCH_MIDDLES_PX - place_px) ** 2).sum(axis=1), kind="stable")[:_PATCHES]
    return patch_embeddings(crop)[nearest]


def gist(embeddings: Floats) -> Floats:
    """What kind of place it is, which a small flaw hardly changes."""
    mean = embeddings.mean(axis=0, dtype=np.float32)
    return mean / np.linalg.norm(mean)


def square_at(image: Image, cell: Cell, side_px: int) -> tuple[Image, np.ndarray]:
    """A square that stays inside the picture, or mirrors a smaller one; and the cell's row and column in it."""
    place_px = np.multiply(cell, CELL_PX) + CELL_PX // 2
    top, left = np.clip(place_px - side_px // 2, 0, np.maximum(np.subtract(image.shape[:2], side_px), 0))
    part = image[top : top + side_px, left : left + side_px]
    square = cv2.copyMakeBorder(part, 0, side_px - part.shape[0], 0, side_px - part.shape[1], cv2.BORDER_REFLECT)
    return square, place_px - (top, left)


def _around(cell: Cell) -> tuple[slice, ...]:
    return tuple(slice(max(at - _APART_CELLS, 0), at + _APART_CELLS + 1) for at in cell)
