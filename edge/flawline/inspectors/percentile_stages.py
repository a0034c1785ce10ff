"""The steps of the percentile method, which its inspector and its trainer share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flawline.types import Image, Mask
from flawline.vision.percentiles import FEATURE_NAMES, block_features, block_percentiles
from flawline.vision.region_features import REGION_FEATURE_COUNT, region_features
from flawline.vision.regions import Members, Regions, dark_blocks, grow_regions
from flawline.vision.score_tables import CODE_COUNT, ONE, expand_tables, quadratic_scores, table_sums
from flawline.vision.wood_shade import CELL_PX, Background, cell_means, estimate_background, shade_maps
from flawline.vision.wood_surface import find_wood

SHADE_LEVELS = np.array([[116, 106, 92, 72], [112, 100, 84, 64]])
MOST_MARGIN_PX = 16
ODDS, MARGINS, CLASSES = 0, slice(1, 3), slice(3, None)  # the outputs of the region tables
_FEWEST_CELLS = 6
_ODDS_RANGE = (-15.0, 30.0)


@dataclass(frozen=True, eq=False)
class Wood:
    """A picture, where in it the wood lies, and how dark each place is beside clear wood."""

    image: Image
    cells: Image
    surface: Mask
    background: Background
    shades: Image

    @classmethod
    def seen_in(cls, image: Image) -> "Wood":
        cells = cell_means(image)
        surface, colour = find_wood(cells)
        background = estimate_background(cells, surface, colour)
        return cls(image, cells, surface, background, shade_maps(cells, surface, background))

    def dark_blocks(self, block_px: int) -> NDArray[np.int64]:
        return dark_blocks(self.shades, SHADE_LEVELS, block_px)

    def block_codes(self, blocks: NDArray[np.int64], block_px: int) -> NDArray[np.uint16]:
        percentiles = block_percentiles(self.image, blocks, block_px, self.surface)
        return block_features(percentiles, blocks, block_px, self.background.surround, self.background.grain)


class BlockClassifier:
    """A discriminant in integers. Its tables give the classes' scores if it is linear, and its variables if not."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._features = arrays["block_features"].astype(np.int64)
        self._tables = expand_tables(arrays["block_tables"])
        self._quadratic = [
            arrays[name].astype(np.int64) for name in ("means", "whiteners", "constants") if name in arrays
        ]
        # The kernels check no index.
        fits = self._features.shape == self._tables.shape[:1] and set(self._features) <= set(range(len(FEATURE_NAMES)))
        if self._quadratic:
            groups, variables = len(self._quadratic[0]), self._tables.shape[2]
            shapes = [(groups, variables), (groups, variables, variables), (groups,)]
            fits &= [array.shape for array in self._quadratic] == shapes
        if not fits:
            raise ValueError("its block tables do not fit together")

    def scores(self, codes: NDArray[np.uint16]) -> NDArray[np.int64]:
        """N x groups of classes, clear wood first, as log-probabilities times ONE, each row up to a constant."""
        sums = table_sums(codes, self._features, self._tables)
        return quadratic_scores(sums, *self._quadratic) if self._quadratic else sums

    def odds(self, codes: NDArray[np.uint16]) -> NDArray[np.float64]:
        """The log-odds of the likeliest defect against clear wood."""
        scores = self.scores(codes)
        return (scores[:, 1:].max(axis=1) - scores[:, 0]) / ONE


@dataclass(frozen=True, eq=False)
class Candidates:
    regions: Regions
    members: Members
    features: NDArray[np.float64]


def find_candidates(wood: Wood, classifier: BlockClassifier, block_px: int, suspect_odds: float) -> Candidates:
    """Classify the blocks, and follow the dark shapes that run through the suspect ones."""
    blocks = wood.dark_blocks(block_px)
    odds = classifier.odds(wood.block_codes(blocks, block_px))
    suspects = blocks[odds >= suspect_odds]
    regions, members = grow_regions(wood.shades, wood.surface, SHADE_LEVELS, suspects, block_px, _FEWEST_CELLS)
    grid = np.empty([-(-side // block_px) for side in wood.image.shape[:2]])  # regions lie only in dark blocks
    grid[blocks[:, 0], blocks[:, 1]] = np.minimum(np.maximum(odds, _ODDS_RANGE[0]), _ODDS_RANGE[1])
    features = region_features(
        regions, members, wood.cells, wood.surface, wood.shades, wood.background.surround, grid, block_px
    )
    return Candidates(regions, members, features)


class RegionClassifier:
    """A second look at each candidate, by tables that hold a curve for each of its features."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._lows, self._gains = arrays["region_ranges"]
        self._tables = expand_tables(arrays["region_tables"])
        self._features = np.arange(REGION_FEATURE_COUNT)
        if not len(self._tables) == len(self._lows) == REGION_FEATURE_COUNT:
            raise ValueError("its region tables are for other features")

    def outputs(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        return table_sums(region_codes(features, self._lows, self._gains), self._features, self._tables) / ONE


def region_codes(features: NDArray[np.float64], lows: np.ndarray, gains: np.ndarray) -> NDArray[np.uint16]:
    return np.fmin(np.fmax((features - lows) * gains, 0), CODE_COUNT - 1).astype(np.uint16)


def boxes_px(regions: Regions, margins_px: np.ndarray, size_px: tuple[int, int] | np.ndarray) -> NDArray[np.int64]:
    """People draw a box with room to spare; the margins that they leave are learnt, and touch no measured size."""
    margins = np.minimum(np.maximum(margins_px + 0.5, 0), MOST_MARGIN_PX).astype(np.int64)
    corners = regions[:, :4] * CELL_PX
    return np.concatenate([np.maximum(corners[:, :2] - margins, 0), np.minimum(corners[:, 2:] + margins, size_px)], 1)
