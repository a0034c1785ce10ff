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
from flawline.methods.wavelet.haar import BANDS, ROOT_PX, haar_details, haar_step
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


def log_ratios(grey: Image, surfaces: NDArray[np.uint8], tables: TreeTables) -> tuple[Ratios, ...]:
    """log p(block | defect) - log p(block | background) for the blocks of 2, 4, 8 and 16 px.

    The sides of `grey` are multiples of ROOT_PX, and `surfaces` names the pair of trees for each root block.
    """
    return leaf_ratios(grey, surfaces, tables.leaves), *branch_ratios(grey, surfaces, tables)


def branch_ratios(grey: Image, surfaces: NDArray[np.uint8], tables: TreeTables) -> tuple[Ratios, ...]:
    """All but the first of `log_ratios`, which only outlines need."""
    ratios = tuple(np.zeros((grey.shape[0] >> scale, grey.shape[1] >> scale), np.int32) for scale in (2, 3, 4))
    leaves, emissions, links = tables.leaves.ravel(), tables.emissions.reshape(3, -1), tables.links.reshape(3, -1)
    _upward(grey, surfaces, leaves, emissions, links, tables.log_sum, ratios)
    return ratios


def leaf_ratios(grey: Image, surfaces: NDArray[np.uint8], leaves: Words) -> Ratios:
    ratios = np.empty((grey.shape[0] // 2, grey.shape[1] // 2), np.int32)
    _fill_leaf_ratios(haar_step(grey)[1], surfaces, leaves.ravel(), ratios)
    return ratios


@kernel
def _fill_leaf_ratios(details: NDArray[np.int16], surfaces: NDArray[np.uint8], leaves: Words, ratios: Ratios) -> None:
    for y in range(details.shape[1]):
        for x in range(details.shape[2]):
            first, ratio = surfaces[y >> 3, x >> 3] * BANDS, 0
            for band in range(BANDS):
                ratio += _at(leaves, 2 * ((first + band) * LEAF_MAGNITUDES + abs(np.intp(details[band, y, x]))) + 1)
            ratios[y, x] = ratio


@kernel
def _upward(
    grey: Image,
    surfaces: NDArray[np.uint8],
    leaves: Words,
    emissions: Words,
    links: Words,
    log_sum: Ratios,
    ratios: tuple[Ratios, ...],
) -> None:
    """One row of roots at a time, so that all but the results stays in the processor's cache."""
    words = np.empty((4, grey.shape[1] // 4), np.int64)
    for row in range(len(surfaces)):
        details, kinds = haar_details(grey[row * ROOT_PX : (row + 1) * ROOT_PX]), surfaces[row]
        for band in range(BANDS):
            _leaf_words(details[0][band], kinds, band, leaves, words)
            for step in range(3):
                own = ratios[step][(4 >> step) * row :]
                _branches(details[step + 1][band], step, kinds, band, emissions[step], links[step], log_sum, words, own)
                _merge(words, 2 >> step, words.shape[1] >> step + 1)


@kernel
def _leaf_words(details: NDArray[np.int16], kinds: NDArray[np.uint8], band: int, leaves: Words, words: Words) -> None:
    """For each node of scale 2, the sum of the words that its four leaves hand up."""
    for y in range(len(details)):
        for x in range(details.shape[1]):
            details[y, x] = 2 * abs(details[y, x])
    for root in range(len(kinds)):
        first = 2 * (kinds[root] * BANDS + band) * LEAF_MAGNITUDES
        for y in range(4):
            for x in range(4):
                left, right = np.uintp(8 * root + 2 * x), np.uintp(8 * root + 2 * x + 1)
                upper = _at(leaves, first + details[2 * y, left]) + _at(leaves, first + details[2 * y, right])
                lower = _at(leaves, first + details[2 * y + 1, left]) + _at(leaves, first + details[2 * y + 1, right])
                words[y, np.uintp(4 * root + x)] = upper + lower


@kernel
def _merge(words: Words, rows: int, columns: int) -> None:
    """Sums each four words into their parent's place."""
    for y in range(rows):
        for x in range(columns):
            words[y, x] = (
                words[2 * y, 2 * x] + words[2 * y, 2 * x + 1] + words[2 * y + 1, 2 * x] + words[2 * y + 1, 2 * x + 1]
            )


@kernel
def _branches(
    details: NDArray[np.int16],
    step: int,
    kinds: NDArray[np.uint8],
    band: int,
    emissions: Words,
    links: Words,
    log_sum: Ratios,
    words: Words,
    ratios: Ratios,
) -> None:
    """Adds to the ratios of scale `step` + 2. A node's word from its children gives way to the one that it hands up."""
    for y in range(len(details)):
        values, own, row = details[y], words[y], ratios[y]
        for x in range(len(values)):
            values[x] = min(abs(values[x]) >> step, MAGNITUDES - 1)
        end = 0
        while end < len(kinds):
            # Neighbouring roots mostly share their trees, whose links then stay in registers.
            start, table = end, _at(kinds, end) * BANDS + band
            while end < len(kinds) and _at(kinds, end) == _at(kinds, start):
                end += 1
            upward, constant = _at(links, 5 * table), _at(links, 5 * table + 1)
            narrow, wide, alone = _at(links, 5 * table + 2), _at(links, 5 * table + 3), _at(links, 5 * table + 4)
            for x in range(np.uintp(start << 2 - step), np.uintp(end << 2 - step)):
                word = own[x] + _at(emissions, table * MAGNITUDES + values[x])
                background_narrow, defect_narrow = _log_sums(log_sum, word + narrow)
                background_wide, defect_wide = _log_sums(log_sum, word + wide)
                background, defect = _log_sums(log_sum, word + alone)
                gap = word >> GAP_SHIFT
                leans = background_narrow - background_wide + ((defect_narrow - defect_wide) << LEAN_BITS)
                own[x] = upward + leans + ((gap + defect_wide - background_wide) << GAP_SHIFT)
                row[x] += constant + gap + defect - background


@kernel
def _log_sums(log_sum: Ratios, word: int) -> tuple[int, int]:
    """Of the word's two leans."""
    background, defect = word >> LOG_SUM_SHIFT, word >> (LEAN_BITS + LOG_SUM_SHIFT)
    return _at(log_sum, background & (LOG_SUMS - 1)), _at(log_sum, defect & (LOG_SUMS - 1))


@kernel
def _at(values: NDArray[np.integer], index: int) -> int:
    """An unsigned index spares the test for counting from the end."""
    return values[np.uintp(index)]
