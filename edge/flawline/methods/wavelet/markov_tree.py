"""The upward pass of two wavelet hidden Markov trees, background and defect, in integers (Xu et al. 2013).

Each detail coefficient is drawn from a narrow or a wide Gaussian; which one depends on the state of its parent.
All values are logarithms, UNITS_PER_NAT to the nat. Three of them say all about a subtree:

- for each of the two trees, its *lean*: log p(subtree | narrow) - log p(subtree | wide);
- the *gap*: log p(subtree | wide) under the defect tree, less that under the background tree.

The three share one 64-bit *word*, so the product over a node's children is four additions. A sum over the two states
is log(a + b e^lean) = log a + log(1 + e^(lean + log b/a)): a constant, and one table read at an offset.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.wavelet.haar import BANDS, ROOT_PX, haar_details
from flawline.types import Image

UNITS_PER_NAT = 1024
LEAN_BITS = 17  # a word is background lean + (defect lean << LEAN_BITS) + (gap << GAP_SHIFT)
GAP_SHIFT = 2 * LEAN_BITS
LARGEST_GAP = 2**20  # of one coefficient; the 255 in a root block then fit the 30 bits that are left
LOG_SUM_SHIFT = 2
LOG_SUMS = 2**LEAN_BITS >> LOG_SUM_SHIFT
LEAF_MAGNITUDES = 511  # all that scale 1 can hold
MAGNITUDES = 2048  # a coefficient of scale j > 1 finds its entry at |value| >> (j - 2); larger ones share the last

Words = NDArray[np.int64]
Ratios = NDArray[np.int32]


class TreeTables(NamedTuple):
    """One pair of trees for each kind of surface. A *result* is the word to hand up, then a log-likelihood ratio."""

    leaves: Words
    """Surface x band x magnitude x result, for scale 1."""
    emissions: Words
    """Scale (2 to 4) x surface x band x magnitude: a coefficient's word, raised so that no node's lean is negative."""
    links: Words
    """Scale (2 to 4) x surface x band x 5: the constants of a result's log-sums, then the offsets for the sums under
    a narrow parent, under a wide one and under none, each as a word."""
    log_sum: Ratios
    """log(1 + e^lean), by the lean's upper bits."""


@kernel
def log_ratios(grey: Image, surfaces: NDArray[np.uint8], tables: TreeTables) -> tuple[Ratios, ...]:
    """log p(block | defect) - log p(block | background) for the blocks of 2, 4, 8 and 16 px.

    The sides of `grey` are multiples of ROOT_PX, and `surfaces` names the pair of trees for each root block.
    """
    height, width = grey.shape
    ratios = (
        np.empty((height // 2, width // 2), np.int32),
        np.empty((height // 4, width // 4), np.int32),
        np.empty((height // 8, width // 8), np.int32),
        np.empty((height // 16, width // 16), np.int32),
    )
    # One row of roots at a time, so that all but the results stays in the processor's cache.
    for row in range(height // ROOT_PX):
        details = haar_details(grey[row * ROOT_PX : (row + 1) * ROOT_PX])
        words = _leaves(details[0], surfaces[row], tables.leaves, ratios[0][8 * row : 8 * row + 8])
        for step in range(3):
            side = 4 >> step
            rows = ratios[step + 1][side * row : side * row + side]
            words = _branches(details[step + 1], step, words, surfaces[row], tables, rows)
    return ratios


@kernel
def _leaves(details: NDArray[np.int16], surfaces: NDArray[np.uint8], table: Words, ratios: Ratios) -> Words:
    """Fill in the ratios of scale 1, and return the word that each node hands up."""
    words = np.empty(details.shape, np.int64)
    results = table.reshape(-1)
    for y in range(details.shape[1]):
        for x in range(details.shape[2]):
            first, ratio = surfaces[x >> 3] * BANDS, 0
            for band in range(BANDS):
                entry = 2 * ((first + band) * LEAF_MAGNITUDES + abs(np.intp(details[band, y, x])))
                words[band, y, x] = _at(results, entry)
                ratio += _at(results, entry + 1)
            ratios[y, x] = ratio
    return words


@kernel
def _branches(
    details: NDArray[np.int16],
    step: int,
    children: Words,
    surfaces: NDArray[np.uint8],
    tables: TreeTables,
    ratios: Ratios,
) -> Words:
    """Fill in the ratios of scale `step` + 2, and return the word that each node hands up."""
    words = np.empty(details.shape, np.int64)
    emissions, links, log_sum = tables.emissions[step].reshape(-1), tables.links[step].reshape(-1), tables.log_sum
    ratios[:] = 0
    for band in range(BANDS):
        for y in range(details.shape[1]):
            upper, lower = children[band, 2 * y], children[band, 2 * y + 1]
            values, handed_up, row = details[band, y], words[band, y], ratios[y]
            for x in range(len(values)):
                table = _at(surfaces, x >> (2 - step)) * BANDS + band
                word = _at(emissions, table * MAGNITUDES + min(abs(int(values[x])) >> step, MAGNITUDES - 1))
                word += upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                background_narrow, defect_narrow = _log_sums(log_sum, word + _at(links, 5 * table + 2))
                background_wide, defect_wide = _log_sums(log_sum, word + _at(links, 5 * table + 3))
                background, defect = _log_sums(log_sum, word + _at(links, 5 * table + 4))
                gap = word >> GAP_SHIFT
                leans = background_narrow - background_wide + ((defect_narrow - defect_wide) << LEAN_BITS)
                handed_up[x] = _at(links, 5 * table) + leans + ((gap + defect_wide - background_wide) << GAP_SHIFT)
                row[x] += _at(links, 5 * table + 1) + gap + defect - background
    return words


@kernel
def _log_sums(log_sum: Ratios, word: int) -> tuple[int, int]:
    """Of the word's two leans."""
    background, defect = word >> LOG_SUM_SHIFT, word >> (LEAN_BITS + LOG_SUM_SHIFT)
    return _at(log_sum, background & (LOG_SUMS - 1)), _at(log_sum, defect & (LOG_SUMS - 1))


@kernel
def _at(values: NDArray[np.integer], index: int) -> int:
    """An unsigned index spares the test for counting from the end."""
    return values[np.uintp(index)]
