"""Context-adaptive fusion of the trees' labels, from coarse to fine (the CAHMT of Xu et al. 2013).

A block's context is its parent's fused label, how many of the parent's neighbours are fused defects, and how many of
its own neighbours the trees call defects. Each context has its own prior, kept as the log-likelihood ratio that a
block needs there.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.wavelet.markov_tree import Ratios

COUNTS = 9  # 0 to 8 neighbours
CONTEXTS = 2 * COUNTS * COUNTS  # parent's label x parent's neighbours x own neighbours
REACH_PX = 48  # one block at the coarsest scale for its own context, one for its children's, and half as far each step

Labels = NDArray[np.uint8]


def raw_labels(ratios: Ratios) -> Labels:
    """1 where the defect tree is the likelier one."""
    return (ratios > 0).view(np.uint8)


def fuse(ratios: Sequence[Ratios], needed: Ratios, neighbours: int) -> list[Labels]:
    """The fused labels of each scale. Like `ratios` and `needed` (scale x context), they go from fine to coarse."""
    fused: list[Labels] = []
    for scale in reversed(range(len(ratios))):
        around = contexts(ratios[scale], fused[0] if fused else None, neighbours)
        fused.insert(0, decide(ratios[scale], around, needed[scale]))
    return fused


def contexts(ratios: Ratios, parents: Labels | None, neighbours: int) -> Labels:
    """Each block's context, below CONTEXTS. `parents` are the next coarser fused labels; `neighbours` is 4 or 8."""
    around = _count_neighbours(raw_labels(ratios), neighbours == 8)
    if parents is not None:
        _add_parents(around, parents, _count_neighbours(parents, neighbours == 8))
    return around


@kernel
def decide(ratios: Ratios, around: Labels, needed: Ratios) -> Labels:
    labels = np.empty(ratios.shape, np.uint8)
    for y in range(ratios.shape[0]):
        for x in range(ratios.shape[1]):
            labels[y, x] = ratios[y, x] > needed[around[y, x]]
    return labels


@kernel
def _count_neighbours(labels: Labels, diagonals: bool) -> Labels:
    """Beyond the picture's edge, the edge's labels go on."""
    height, width = labels.shape
    counts = np.empty((height, width), np.uint8)
    beside = np.empty(width + 2, np.uint8)
    for y in range(height):
        above, row, below, count = labels[max(y - 1, 0)], labels[y], labels[min(y + 1, height - 1)], counts[y]
        for x in range(width):
            count[x] = above[x] + below[x]
        for x in range(width):
            beside[x + 1] = row[x] + (count[x] if diagonals else 0)
        beside[0], beside[width + 1] = beside[1], beside[width]
        for x in range(width):
            count[x] += beside[x] + beside[x + 2]
    return counts


@kernel
def _add_parents(around: Labels, parents: Labels, counts: Labels) -> None:
    for y in range(around.shape[0]):
        row, parent, count = around[y], parents[y >> 1], counts[y >> 1]
        for x in range(len(parent)):
            inherited = (parent[x] * COUNTS + count[x]) * COUNTS
            row[2 * x] += inherited
            row[2 * x + 1] += inherited
