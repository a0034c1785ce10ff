"""The steps of the percentile method, which its inspector and its trainer share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flawline.methods.percentile.line_features import LINE_FEATURE_COUNT, line_features
from flawline.methods.percentile.percentiles import FEATURE_NAMES, block_features, block_percentiles
from flawline.methods.percentile.region_features import REGION_FEATURE_COUNT, region_features
from flawline.methods.percentile.regions import Members, Regions, dark_blocks, grow_regions
from flawline.methods.percentile.ridges import ridge_shade
from flawline.methods.percentile.score_tables import (
    ONE,
    expand_tables,
    odds_against_first,
    quadratic_scores,
    quantised,
    table_sums,
)
from flawline.methods.percentile.wood_shade import Background, cell_means, estimate_background, shade_maps
from flawline.methods.percentile.wood_surface import find_wood
from flawline.models.boosted_tables import BoostedTables
from flawline.types import Image, Mask

_SHADE_LEVELS = np.array([[116, 106, 92, 72], [112, 100, 84, 64], [121, 118, 114, 106]])  # knots, streaks, ridges
_DARK_LEVELS = np.array([110, 104, 116])
MAP_COUNT = len(_SHADE_LEVELS)
FEATURE_COUNT = REGION_FEATURE_COUNT + LINE_FEATURE_COUNT
ODDS, MARGINS, CLASSES = 0, slice(1, 3), slice(3, None)  # the outputs of the region tables
HOPELESS_ODDS = -6.0  # by the curves alone; the trees are not asked about such a region
_FEWEST_CELLS = 6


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
        shades = shade_maps(cells[1], surface, background.grain[1], background.surround[1])
        ridges = ridge_shade(image, surface, background.surround[1])
        return cls(image, cells, surface, background, np.concatenate([shades, ridges[None]]))

    def dark_blocks(self, block_px: int, maps: int = MAP_COUNT) -> NDArray[np.int64]:
        return dark_blocks(self.shades[:maps], _DARK_LEVELS, block_px)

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
        return odds_against_first(self.scores(codes))


@dataclass(frozen=True, eq=False)
class Candidates:
    regions: Regions
    members: Members
    features: NDArray[np.float64]


def find_candidates(
    wood: Wood, classifier: BlockClassifier, block_px: int, suspect_odds: float, maps: int = MAP_COUNT
) -> Candidates:
    """Classify the blocks, and follow the dark shapes that run through the suspect ones."""
    blocks = wood.dark_blocks(block_px, maps)
    odds = classifier.odds(wood.block_codes(blocks, block_px))
    suspects = blocks[odds >= suspect_odds]
    regions, members = grow_regions(wood.shades[:maps], wood.surface, _SHADE_LEVELS, suspects, block_px, _FEWEST_CELLS)
    features = region_features(
        regions, members, wood.cells, wood.surface, wood.shades, wood.background.surround, blocks, odds, block_px
    )
    if maps < MAP_COUNT:
        return Candidates(regions, members, features)
    lines = line_features(regions, members, wood.image, wood.surface, wood.shades)
    return Candidates(regions, members, np.hstack([features, lines]))


class RegionClassifier:
    """A second look at each candidate, by tables that hold a curve for each feature, then by boosted trees.

    Models saved before there were ridges have no trees, and curves for the first features only.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._ranges = arrays["region_ranges"].astype(np.float64, order="C")
        self._tables = arrays["region_tables"].astype(np.int32, order="C")
        self._features = np.arange(count := len(self._tables))
        if self._ranges.shape != (2, count) or count not in (REGION_FEATURE_COUNT, FEATURE_COUNT):
            raise ValueError("its region tables are for other features")
        self._trees = BoostedTables.unpack(arrays, count + 1)
        self.maps = MAP_COUNT if count == FEATURE_COUNT else MAP_COUNT - 1

    def outputs(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        codes = quantised(features, self._ranges, self._tables.shape[1])
        outputs = table_sums(codes, self._features, self._tables) / ONE
        if self._trees:
            hopeful = outputs[:, ODDS] > HOPELESS_ODDS
            outputs[hopeful, ODDS] += self._trees.odds(np.column_stack([features, outputs[:, ODDS]])[hopeful])
        return outputs
