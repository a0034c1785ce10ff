"""Cuts labelled pictures into labelled blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from flawline.methods.percentile.stages import Wood
from flawline.methods.percentile.wood_shade import CELL_PX
from flawline_tools.datasets import Label

_COVERED = 0.6  # a block belongs to a defect if it holds this much of what a block can hold of it
_CLEAR_STUDY_SHARE = 187 / 492  # as in the paper's sample


@dataclass(frozen=True, eq=False)
class Blocks:
    """One row for each block."""

    codes: np.ndarray
    classes: np.ndarray  # 0 for clear wood, then 1 + the class's index
    folds: np.ndarray
    defects: np.ndarray  # a number for each defect; -1 for clear wood
    dark: np.ndarray  # the inspector classifies only these
    typical: np.ndarray  # the block that shows its defect best, or clear wood picked at random
    weights: np.ndarray  # how many blocks it stands for

    def where(self, chosen: np.ndarray) -> "Blocks":
        return Blocks(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Blocks"]) -> "Blocks":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def study_sample(self, random: np.random.Generator) -> "Blocks":
        """A sample like the paper's, in which blocks are independent: one for each defect, and 38% clear wood."""
        defective = np.flatnonzero(self.typical & (self.classes > 0))
        clear = random.permutation(np.flatnonzero(self.typical & (self.classes == 0)))
        wanted = round(len(defective) * _CLEAR_STUDY_SHARE / (1 - _CLEAR_STUDY_SHARE))
        return self.where(np.concatenate([defective, clear[:wanted]]))


def cut_blocks(
    wood: Wood,
    labels: Sequence[Label],
    classes: Sequence[str],
    block_px: int,
    fold: int,
    first_defect: int,
    most_clear: int,
    random: np.random.Generator,
) -> Blocks:
    """The defects' blocks and a sample of clear ones. Blocks that a box only grazes are neither."""
    step = block_px // CELL_PX
    on_wood = np.add.reduceat(wood.surface, np.arange(0, wood.surface.shape[0], step), axis=0)
    on_wood = np.add.reduceat(on_wood, np.arange(0, wood.surface.shape[1], step), axis=1) > 0
    dark_grid = np.zeros_like(on_wood)
    dark_grid[tuple(wood.dark_blocks(block_px).T)] = True
    blocks, dark = np.argwhere(on_wood), dark_grid[on_wood]
    owners, typical, touched = _owners(blocks, block_px, labels)
    clear, dark_clear = (random.permutation(np.flatnonzero(kind)) for kind in (~touched, ~touched & dark))
    typical[clear[: 2 * len(labels) + 2]] = True
    sampled = np.zeros(len(blocks), bool)
    sampled[dark_clear[:most_clear]] = True
    kept = typical | sampled | (owners >= 0)
    class_of = np.array([classes.index(label.name) + 1 for label in labels] + [0])
    return Blocks(
        wood.block_codes(np.ascontiguousarray(blocks[kept]), block_px),
        class_of[owners[kept]],
        np.full(kept.sum(), fold),
        np.where(owners >= 0, owners + first_defect, -1)[kept],
        (sampled | (dark & touched))[kept],
        typical[kept],
        np.where(sampled, max(len(dark_clear) / most_clear, 1), 1)[kept],
    )


def _owners(blocks: np.ndarray, block_px: int, labels: Sequence[Label]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each block: the label that it shows or -1, whether it shows it best, and whether any box touches it."""
    corners = blocks[:, ::-1] * block_px
    owners, best, touched = np.full(len(blocks), -1), np.zeros(len(blocks), bool), np.zeros(len(blocks), bool)
    for index, label in enumerate(labels):
        start, end = np.reshape(label.box_px, (2, 2))
        shared = np.maximum(np.minimum(corners + block_px, end) - np.maximum(corners, start), 0)
        cover = (shared / np.minimum(block_px, end - start)).prod(axis=1)
        if cover.any():
            touched |= cover > 0
            owners[cover >= min(_COVERED, cover.max())] = index
            off_centre = np.abs(corners + block_px / 2 - (start + end) / 2).sum(axis=1)
            best[np.lexsort((off_centre, -cover.round(6)))[0]] = True
    return owners, best, touched
