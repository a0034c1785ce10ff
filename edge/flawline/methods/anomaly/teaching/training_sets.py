"""Collects good and flawed cells for a head, as many from few pictures as from many."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from flawline.methods.anomaly.features import CELL_PX, cell_features
from flawline.methods.anomaly.heads import FEATURE_SETS, Head
from flawline.methods.anomaly.teaching.flaws import KINDS, add_flaws, augment
from flawline.types import Floats, Image

_PIXELS = 30_000_000  # for each head, over all pictures
_GOOD_CELLS = 230_000  # less those near a flaw
_CUT_SIDES_PX = (384, 512)
_LEAST_CUT_COST_PX = 128 * 128  # a smaller cut takes about as long
_CELLS_PER_FLAW = 8
_INSIDE_SHARE = 0.05  # deep inside a large flaw, a cell may look like any other


@dataclass
class TrainingSet:
    """Rows of features, by the fold of the picture that they came from."""

    head: str
    good: list[tuple[int, Floats]] = field(default_factory=list)
    flawed: list[tuple[int, Floats]] = field(default_factory=list)
    pixels_due: float = 0

    def add(self, random: np.random.Generator, picture: Image, fold: int, share: float) -> None:
        """`share` is this picture's part of the training set. Where it is less than one cut, later ones go short."""
        self.pixels_due += _PIXELS * share
        side_px = int(np.clip((_PIXELS * share) ** 0.5, *_CUT_SIDES_PX))
        while self.pixels_due > 0:
            cut = augment(random, random_cut(random, picture, side_px))
            self.pixels_due -= max(cut.shape[0] * cut.shape[1], _LEAST_CUT_COST_PX)
            flawed_copy, numbers = add_flaws(random, cut, KINDS[self.head])
            features = cell_features(flawed_copy)[FEATURE_SETS[self.head].planes]
            good, flawed = _choose_cells(random, numbers, features.shape[1:])
            rows = features.reshape(len(features), -1).T
            self.good.append((fold, rows[good].astype(np.float16)))
            self.flawed.append((fold, rows[flawed].astype(np.float16)))

    def faint_level(self, heads: Sequence[Head]) -> float:
        """What the faint flaws reach, each under the head that did not learn from it."""
        values = [heads[fold].values(rows.T.astype(np.float32)) for fold, rows in self.flawed if len(rows)]
        return float(np.quantile(np.concatenate(values), KINDS[self.head].faint_share))

    def without(self, fold: int) -> tuple[Floats, Floats]:
        good, flawed = (
            np.concatenate([rows for own, rows in parts if own != fold], dtype=np.float32)
            for parts in (self.good, self.flawed)
        )
        return good, flawed


def random_cut(random: np.random.Generator, picture: Image, side_px: int) -> Image:
    """A part of a large picture, which is at its rim as often as anywhere else; mirrored at random."""
    top, left = (
        np.clip(random.integers(-side_px // 2, max(side - side_px // 2, 1)), 0, max(side - side_px, 0))
        for side in picture.shape[:2]
    )
    cut = picture[top : top + side_px, left : left + side_px]
    flip = int(random.integers(-1, 3))
    return cut if flip == 2 else cv2.flip(cut, flip)


def _choose_cells(random: np.random.Generator, numbers: Image, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Indices of cells well clear of any flaw, and of a few cells of each flaw."""
    numbers = cv2.copyMakeBorder(
        numbers, 0, -numbers.shape[0] % CELL_PX, 0, -numbers.shape[1] % CELL_PX, cv2.BORDER_REFLECT
    )
    cover = cv2.resize((numbers > 0).astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
    owners = cv2.dilate(numbers, np.ones((CELL_PX, CELL_PX), np.uint8), anchor=(0, 0))[::CELL_PX, ::CELL_PX].copy()
    clear = cv2.dilate(owners, np.ones((5, 5), np.uint8)) == 0
    good = np.flatnonzero(clear & (random.random(shape) < _GOOD_CELLS * CELL_PX**2 / _PIXELS))
    telling = (cv2.erode(owners, np.ones((3, 3), np.uint8)) == 0) | (random.random(shape) < _INSIDE_SHARE)
    flawed = [np.empty(0, int)]
    for number in np.unique(owners[owners > 0]):
        own = owners == number
        if len(cells := np.flatnonzero(own & telling & (cover >= 0.3 * cover[own].max()))):
            flawed.append(random.choice(cells, _CELLS_PER_FLAW * (1 + (len(cells) > 12) + (len(cells) > 100))))
    return good, np.concatenate(flawed)
