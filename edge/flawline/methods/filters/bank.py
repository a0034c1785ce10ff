"""A bank of learned filters on normalised patches, after Calderón and Campoy."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.methods.filters.speck_measures import Speck
from flawline.types import Floats, Image

PATCH_PX = 30
PATCH_MM_PER_PX = 1 / 15
SHIFTS = tuple(product((0, -1, 1), repeat=2))  # down and right, at which each filter is tried

_LARGEST_PATCH_AREA_PX = 360  # a larger speck is shrunk to this, so that its edge stays in the patch


def cut_patches(grey: Image, specks: Sequence[Speck], mm_per_px: float) -> Floats:
    """N x 30 x 30, each centred on its speck at 15 px/mm, with mean 0 and deviation 1."""
    patches = np.empty((len(specks), PATCH_PX, PATCH_PX), np.float32)
    _sample_all(
        grey, np.array([speck[2:5] for speck in specks], float).reshape(-1, 3), PATCH_MM_PER_PX / mm_per_px, patches
    )
    return patches


def placed(size_px: int, down: int, right: int) -> tuple[slice, slice]:
    """Where a filter lies in a patch, at a shift from the middle."""
    rim = (PATCH_PX - size_px) // 2
    return slice(rim + down, rim + down + size_px), slice(rim + right, rim + right + size_px)


class FilterBank:
    """Square filters of even sizes up to 28 px, one for each type."""

    def __init__(self, filters: Sequence[Floats], biases: Floats) -> None:
        weights = np.zeros((len(SHIFTS), len(filters), PATCH_PX, PATCH_PX), np.float32)
        for index, taps in enumerate(filters):
            for place, shift in enumerate(SHIFTS):
                weights[(place, index, *placed(len(taps), *shift))] = taps
        self._weights = weights.reshape(-1, PATCH_PX**2)
        self._biases = biases

    def responses(self, patches: Floats) -> Floats:
        """N x types: each filter's best response near the patch's middle, as the log odds of its type."""
        shifted = self._weights @ patches.reshape(-1, PATCH_PX**2).T
        return shifted.reshape(len(SHIFTS), len(self._biases), len(patches)).max(axis=0).T + self._biases


def network_inputs(
    responses: Floats, specks: Sequence[Speck], least_depths: float | Floats, mm_per_px: float | Floats
) -> Floats:
    """The responses, and each speck's measures in terms that hold at any scale."""
    area, depth, blur, thickness, elongation, raggedness, trailing, is_cut_out = (
        np.array([speck[4:] for speck in specks], np.float32).reshape(-1, 8).T
    )
    sizes = [area * mm_per_px**2, depth, depth / least_depths, (blur + 0.1) * mm_per_px, thickness * mm_per_px]
    ratios = np.log(np.maximum([*sizes, thickness, elongation, raggedness], 1e-3))
    return np.ascontiguousarray(np.vstack([np.arcsinh(responses.T), ratios, trailing, is_cut_out]).T, np.float32)


def network_probabilities(inputs: Floats, layers: Sequence[Floats]) -> Floats:
    """N x outputs, from one hidden layer of rectifiers; `layers` is its weights and biases, then the output's."""
    hidden_weights, hidden_biases, output_weights, output_biases = layers
    logits = np.maximum(inputs @ hidden_weights + hidden_biases, 0) @ output_weights + output_biases
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@kernel
def _sample_all(grey: Image, specks: np.ndarray, least_step_px: float, patches: Floats) -> None:
    """`specks` holds each one's x, y and area."""
    line = np.empty(grey.shape[1], np.float32)
    for index in range(len(specks)):
        step_px = max(least_step_px, math.sqrt(specks[index, 2] / _LARGEST_PATCH_AREA_PX))
        _sample(grey, specks[index, 0], specks[index, 1], step_px, line, patches[index])
        _normalise(patches[index])


@kernel
def _sample(grey: Image, x: float, y: float, step_px: float, line: Floats, patch: Floats) -> None:
    """Bilinear, first between two rows; past the picture's edge its last pixels go on."""
    lefts, rights, acrosses = _sample_places(x, step_px, grey.shape[1])
    tops, bottoms, downs = _sample_places(y, step_px, grey.shape[0])
    for row in range(PATCH_PX):
        top, bottom, down = tops[row], bottoms[row], downs[row]
        for at in range(np.uintp(lefts[0]), np.uintp(rights[PATCH_PX - 1] + 1)):
            upper = np.float32(grey[top, at])
            line[at] = upper + (np.float32(grey[bottom, at]) - upper) * down
        for column in range(PATCH_PX):
            before = line[lefts[column]]
            patch[row, column] = before + (line[rights[column]] - before) * acrosses[column]


@kernel
def _normalise(patch: Floats) -> None:
    """Sums by column vectorise. Levels count from the corner's, or 32 bits would lose a faint patch's deviation."""
    sums, squares, corner = np.zeros(PATCH_PX, np.float32), np.zeros(PATCH_PX, np.float32), patch[0, 0]
    for row in range(PATCH_PX):
        for column in range(PATCH_PX):
            level = patch[row, column] - corner
            sums[column] += level
            squares[column] += level * level
    mean = square = 0.0
    for column in range(PATCH_PX):
        mean, square = mean + sums[column] / PATCH_PX**2, square + squares[column] / PATCH_PX**2
    level, gain = np.float32(corner + mean), np.float32(1 / math.sqrt(max(square - mean * mean, 1e-3)))
    for row in range(PATCH_PX):
        for column in range(PATCH_PX):
            patch[row, column] = (patch[row, column] - level) * gain


@kernel
def _sample_places(middle: float, step_px: float, size_px: int) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Along one axis, the pixels before and after each sample, and the share of the second."""
    before, after, shares = np.empty(PATCH_PX, np.uint32), np.empty(PATCH_PX, np.uint32), np.empty(PATCH_PX, np.float32)
    for index in range(PATCH_PX):
        place = min(max(middle + (index - (PATCH_PX - 1) / 2) * step_px, 0.0), size_px - 1)
        before[index], after[index], shares[index] = int(place), min(int(place) + 1, size_px - 1), place - int(place)
    return before, after, shares
