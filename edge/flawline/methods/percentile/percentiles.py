"""Colour percentiles of blocks, read from histograms, and the features made of them (Khoury et al., 2005)."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.score_tables import CODE_COUNT
from flawline.methods.percentile.wood_shade import CELL_PX, STRIP_PX, signed
from flawline.types import Image, Mask

PERCENTS = (2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95)
FEATURE_NAMES = tuple(
    f"{band}{percent}/{divisor}" for divisor in ("range", "surround", "grain") for band in "BGR" for percent in PERCENTS
)
PAPER_FEATURE_COUNT = 3 * len(PERCENTS)
_STEPS_PER_RANGE = 64
_STEPS_PER_BACKGROUND = 256


@kernel
def block_percentiles(image: Image, blocks: NDArray[np.int64], block_px: int, surface: Mask) -> NDArray[np.uint8]:
    """N x 3 x 12 percentiles, equal to `np.percentile(method="inverted_cdf")` of each block's pixels on the surface.

    `blocks` is N x 2, row and column on the grid of blocks. `surface` has one value for each cell.
    """
    rows = image.reshape(image.shape[0], -1)
    percentiles = np.zeros((len(blocks), 3, len(PERCENTS)), np.uint8)
    counts = np.empty((3, 256), np.uint32)
    for index in range(len(blocks)):
        counts[:] = 0
        total = _count_block(rows, blocks[index, 0] * block_px, blocks[index, 1] * block_px, block_px, surface, counts)
        for band in range(3 if total else 0):
            read_percentiles(counts[band], total, percentiles[index, band])
    return percentiles


@kernel
def read_percentiles(counts: NDArray[np.uint32], total: int, percentiles: NDArray[np.uint8]) -> None:
    """Walk up a histogram of `total` values once, noting the level at which it passes each of PERCENTS."""
    level, below = np.uint64(0), 0
    for index in range(len(PERCENTS)):
        rank = int(np.ceil(total * (PERCENTS[index] / 100) - 1))
        while below + counts[level] <= rank:
            below += counts[level]
            level += np.uint64(1)
        percentiles[index] = level


@kernel
def block_features(
    percentiles: NDArray[np.uint8], blocks: NDArray[np.int64], block_px: int, surround: Image, grain: Image
) -> NDArray[np.uint16]:
    """N x 108 fixed-point codes, in the order of FEATURE_NAMES; none changes with exposure or the lamp's colour.

    Each percentile is divided by its band's P95 - P2 as in the paper, by the wood round the block, and by the
    darkest line of grain that runs through it. `surround` and `grain` are those of `Background`.
    """
    codes = np.empty((len(blocks), 3, 3, len(PERCENTS)), np.uint16)
    cells = block_px // CELL_PX
    for index in range(len(blocks)):
        strip, left = blocks[index, 0] * block_px // STRIP_PX, blocks[index, 1] * cells
        middle = min(left + cells // 2, surround.shape[2] - 1)
        for band in range(3):
            values = percentiles[index, band]
            _divide(values, values[-1] - values[0], _STEPS_PER_RANGE, codes[index, 0, band])
            _divide(values, surround[band, strip, middle], _STEPS_PER_BACKGROUND, codes[index, 1, band])
            _divide(values, grain[band, strip, left : left + cells].min(), _STEPS_PER_BACKGROUND, codes[index, 2, band])
    return codes.reshape(len(blocks), 9 * len(PERCENTS))


@kernel
def _divide(values: NDArray[np.uint8], divisor: int, steps: int, codes: NDArray[np.uint16]) -> None:
    reciprocal = (steps << 16) // max(signed(divisor), 1)  # a flat block has no range
    for index in range(len(values)):
        codes[index] = min((values[index] * reciprocal + (1 << 15)) >> 16, CODE_COUNT - 1)


@kernel
def _count_block(rows: Image, top: int, left: int, block_px: int, surface: Mask, counts: NDArray[np.uint32]) -> int:
    """Counts each run of cells on the surface in one go; most blocks have one run in each row of cells."""
    total = 0
    right, bottom = min(left + block_px, rows.shape[1] // 3), min(top + block_px, len(rows))
    for y in range(top, bottom, CELL_PX):
        start = left
        while start < right:
            end = start
            while end < right and surface[y // CELL_PX, end // CELL_PX]:
                end = min(end + CELL_PX, right)
            for row in range(y, min(y + CELL_PX, bottom)):
                pixels = rows[row, 3 * start : 3 * end]
                for x in range(end - start):
                    counts[0, pixels[3 * x]] += 1
                    counts[1, pixels[3 * x + 1]] += 1
                    counts[2, pixels[3 * x + 2]] += 1
                total += end - start
            start = end + CELL_PX
    return total
