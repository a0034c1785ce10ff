"""What tells a defect from harmless streaks and rough ground, once the trees have marked its region."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.wavelet.haar import BANDS, ROOT_PX, SCALES, haar_details
from flawline.methods.wavelet.markov_tree import UNITS_PER_NAT, Ratios
from flawline.types import Image

_BLOCK_PX = ROOT_PX // 2
_WINDOWS_INSIDE = 20
_SURROUND_PX, _FLANK_PX, _NEIGHBOURHOOD_BLOCKS = 24, 12, 8
_SUBBANDS = SCALES * BANDS
# What is measured in a window: the subbands' magnitudes, then these.
_MEAN, _SPREAD, _SKEW, _PEAKS, _DARKEST, _BRIGHTEST, _ACROSS, _ALONG, _RATIOS = range(_SUBBANDS, _SUBBANDS + 9)
_MEASURES = _RATIOS + 2
FEATURE_COUNT = 2 * _MEASURES + 30


@kernel
def region_features(
    grey: Image,
    ratios: tuple[Ratios, ...],
    regions: NDArray[np.int32],
    chosen: NDArray[np.int64],
    boxes: NDArray[np.int64],
    evidence_nats: NDArray[np.int64],
) -> NDArray[np.float64]:
    """A row for each `chosen` region: its texture, that less the texture round it, its extremes and its shape.

    `grey` is padded to root blocks. `regions` numbers the blocks of scale 3, and `boxes` are in those blocks.
    """
    features = np.empty((len(chosen), FEATURE_COUNT))
    for index, region in enumerate(chosen):
        left, top, right, bottom = boxes[region]
        blocks = _members(regions, region, boxes[region])
        inside = np.empty((min(len(blocks), _WINDOWS_INSIDE), _MEASURES))
        for window in range(len(inside)):
            y, x = blocks[(2 * window + 1) * len(blocks) // (2 * len(inside))] * _BLOCK_PX + _BLOCK_PX // 2
            _measure(grey, ratios, y, x, inside[window])
        around, count = np.empty((8, _MEASURES)), 0
        for row, y in enumerate(_ends_and_middle(top, bottom)):
            for column, x in enumerate(_ends_and_middle(left, right)):
                if row != 1 or column != 1:
                    _measure(grey, ratios, y, x, around[count])
                    count += 1
        own, other, row_of = inside.sum(axis=0) / len(inside), around.sum(axis=0) / count, features[index]
        for measure in range(_MEASURES):
            row_of[measure], row_of[_MEASURES + measure] = own[measure], own[measure] - other[measure]
        area, width, height = len(blocks), right - left, bottom - top
        shape = (area / 1, width / 1, height / 1, height / width, area / (width * height), area / max(width, height))
        evidence = (evidence_nats[region] / 1, evidence_nats[region] / area)
        evidence_around = _neighbourhood(regions, ratios[SCALES - 2], region, boxes[region])
        for place, value in enumerate(
            shape + evidence + evidence_around + _extremes(inside, other) + _proportions(own)
        ):
            row_of[2 * _MEASURES + place] = value
    return features


@kernel
def _members(regions: NDArray[np.int32], region: int, box: NDArray[np.int64]) -> NDArray[np.int64]:
    blocks, count = np.empty(((box[3] - box[1]) * (box[2] - box[0]), 2), np.int64), 0
    for y in range(box[1], box[3]):
        for x in range(box[0], box[2]):
            if regions[y, x] == region:
                blocks[count, 0], blocks[count, 1] = y, x
                count += 1
    return blocks[:count]


@kernel
def _ends_and_middle(first: int, end: int) -> tuple[int, int, int]:
    return first * _BLOCK_PX - _SURROUND_PX, (first + end) * _BLOCK_PX // 2, end * _BLOCK_PX + _SURROUND_PX


@kernel
def _measure(grey: Image, ratios: tuple[Ratios, ...], y: int, x: int, measures: NDArray[np.float64]) -> None:
    """Of the window of 16 x 16 px that is centred as near to y, x as the picture allows."""
    top, left = min(max(y - _BLOCK_PX, 0), grey.shape[0] - ROOT_PX), min(max(x - _BLOCK_PX, 0), grey.shape[1] - ROOT_PX)
    window = grey[top : top + ROOT_PX, left : left + ROOT_PX].copy()
    for scale, details in enumerate(haar_details(window)):
        for band in range(BANDS):
            total = 0
            for value in details[band].ravel():
                total += abs(value)
            measures[scale * BANDS + band] = np.log(total / details[band].size / 2 ** (scale + 1) + 0.3)
    pixels = window.ravel()
    mean, squares, cubes, fourths = pixels.sum() // len(pixels), len(pixels), 0, 0
    for pixel in pixels:
        offset = int(np.int64(pixel) - np.int64(mean))
        squares, cubes, fourths = squares + offset**2, cubes + offset**3, fourths + offset**4
    variance = squares / len(pixels)
    measures[_MEAN], measures[_SPREAD] = np.log(mean + 8), np.log(variance) / 2
    measures[_SKEW], measures[_PEAKS] = cubes / len(pixels) / variance**1.5, fourths / len(pixels) / variance**2
    measures[_DARKEST], measures[_BRIGHTEST] = np.log(pixels.min() + 8), np.log(np.int64(pixels.max()) + 8)
    core = 2 * _tone(grey, y, x)
    measures[_ACROSS] = core - _tone(grey, y, x - _FLANK_PX) - _tone(grey, y, x + _FLANK_PX)
    measures[_ALONG] = core - _tone(grey, y - _FLANK_PX, x) - _tone(grey, y + _FLANK_PX, x)
    for place, scale in enumerate((SCALES - 1, SCALES)):
        ratio = ratios[scale - 1][(top + _BLOCK_PX) >> scale, (left + _BLOCK_PX) >> scale]
        measures[_RATIOS + place] = np.arcsinh(ratio / UNITS_PER_NAT)


@kernel
def _tone(grey: Image, y: int, x: int) -> float:
    """The logarithm of the mean of the block that is centred as near to y, x as the picture allows."""
    top = min(max(y - _BLOCK_PX // 2, 0), grey.shape[0] - _BLOCK_PX)
    left = min(max(x - _BLOCK_PX // 2, 0), grey.shape[1] - _BLOCK_PX)
    return np.log(grey[top : top + _BLOCK_PX, left : left + _BLOCK_PX].sum() / _BLOCK_PX**2 + 8)


@kernel
def _neighbourhood(
    regions: NDArray[np.int32], ratios: Ratios, region: int, box: NDArray[np.int64]
) -> tuple[float, float]:
    """Of the other blocks near it, the share in regions and the share with a positive ratio: crazing is a field."""
    count = marked = positive = 0
    for y in range(max(box[1] - _NEIGHBOURHOOD_BLOCKS, 0), min(box[3] + _NEIGHBOURHOOD_BLOCKS, regions.shape[0])):
        for x in range(max(box[0] - _NEIGHBOURHOOD_BLOCKS, 0), min(box[2] + _NEIGHBOURHOOD_BLOCKS, regions.shape[1])):
            if regions[y, x] != region:
                count, marked, positive = count + 1, marked + (regions[y, x] > 0), positive + (ratios[y, x] > 0)
    return marked / max(count, 1), positive / max(count, 1)


@kernel
def _extremes(inside: NDArray[np.float64], other: NDArray[np.float64]) -> tuple[float, ...]:
    ground, means = other[_MEAN], inside[:, _MEAN]
    tones = (
        inside[:, _DARKEST].min() - ground,
        inside[:, _BRIGHTEST].max() - ground,
        means.min() - ground,
        means.max() - ground,
    )
    spreads, skews = inside[:, _SPREAD], inside[:, _SKEW]
    lines = (inside[:, _ACROSS].min(), inside[:, _ACROSS].max(), inside[:, _ALONG].min(), inside[:, _ALONG].max())
    return tones + lines + (spreads.max() - other[_SPREAD], spreads.max() - ground, skews.min(), skews.max())


@kernel
def _proportions(own: NDArray[np.float64]) -> tuple[float, ...]:
    """Between the directions at each scale, and between the scales."""
    directions = (own[0] - own[1], own[3] - own[4], own[6] - own[7], own[9] - own[10])
    return directions + (own[5] - own[2], own[8] - own[2], own[6] - own[0], own[_SPREAD] - own[2])  # noqa: RUF005
