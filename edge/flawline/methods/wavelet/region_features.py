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

    `grey` is padded to root blocks, and `ratios` are of scales 3 and 4. `regions` numbers the blocks of scale 3, and
    `boxes` are in those blocks.
    """
    features = np.empty((len(chosen), FEATURE_COUNT))
    for index, region in enumerate(chosen):
        left, top, right, bottom = boxes[region]
        blocks = _members(regions, region, boxes[region])
        count = min(len(blocks), _WINDOWS_INSIDE)
        centres = np.empty((count + 8, 2), np.int64)
        for window in range(count):
            for axis in range(2):
                block = blocks[(2 * window + 1) * len(blocks) // (2 * count), axis]
                centres[window, axis] = block * _BLOCK_PX + _BLOCK_PX // 2
        rows, columns = _ends_and_middle(top, bottom), _ends_and_middle(left, right)
        for window in range(8):
            place = window + (window > 3)  # of 3 x 3, but for the middle
            centres[count + window, 0], centres[count + window, 1] = rows[place // 3], columns[place % 3]
        measures = _measure(grey, ratios, centres)
        inside, row_of = measures[:count], features[index]
        own, other = _means(inside), _means(measures[count:])
        for measure in range(_MEASURES):
            row_of[measure], row_of[_MEASURES + measure] = own[measure], own[measure] - other[measure]
        area, width, height = len(blocks), right - left, bottom - top
        shape = (area / 1, width / 1, height / 1, height / width, area / (width * height), area / max(width, height))
        evidence = (evidence_nats[region] / 1, evidence_nats[region] / area)
        evidence_around = _neighbourhood(regions, ratios[0], region, boxes[region])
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
def _means(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    means = np.zeros(rows.shape[1])
    for row in range(len(rows)):
        for column in range(len(means)):
            means[column] += rows[row, column] / len(rows)
    return means


@kernel
def _measure(grey: Image, ratios: tuple[Ratios, ...], centres: NDArray[np.int64]) -> NDArray[np.float64]:
    """A row for each window of 16 x 16 px, which is centred as near to its y and x as the picture allows.

    The windows are stacked, so that each one's pixels, and its details of a subband, lie in one run.
    """
    windows, measures = np.empty((len(centres) * ROOT_PX, ROOT_PX), np.uint8), np.empty((len(centres), _MEASURES))
    for index in range(len(centres)):
        y, x, own = centres[index, 0], centres[index, 1], measures[index]
        top, left = _corner(grey, y, x, ROOT_PX)
        for row in range(ROOT_PX):
            for column in range(ROOT_PX):
                windows[np.uintp(index * ROOT_PX + row), column] = grey[np.uintp(top + row), np.uintp(left + column)]
        _measure_levels(windows[index * ROOT_PX : (index + 1) * ROOT_PX].reshape(ROOT_PX * ROOT_PX), own)
        core = _tone(grey, y, x)
        own[_ACROSS] = np.log(core * core / _tone(grey, y, x - _FLANK_PX) / _tone(grey, y, x + _FLANK_PX))
        own[_ALONG] = np.log(core * core / _tone(grey, y - _FLANK_PX, x) / _tone(grey, y + _FLANK_PX, x))
        for place in range(2):
            scale = SCALES - 1 + place
            ratio = ratios[place][(top + _BLOCK_PX) >> scale, (left + _BLOCK_PX) >> scale]
            own[_RATIOS + place] = np.arcsinh(ratio / UNITS_PER_NAT)
    for scale, details in enumerate(haar_details(windows)):
        count = 64 >> 2 * scale
        runs = details.reshape(BANDS, len(centres), count)
        for band in range(BANDS):
            for index in range(len(centres)):
                total = np.int32(0)
                for place in range(count):
                    total = np.int32(total + abs(runs[band, index, place]))
                measures[index, scale * BANDS + band] = np.log(total / (count << scale + 1) + 0.3)
    return measures


@kernel
def _measure_levels(pixels: Image, measures: NDArray[np.float64]) -> None:
    total, darkest, brightest = 0, pixels[0], pixels[0]
    for place in range(len(pixels)):
        total, darkest, brightest = total + pixels[place], min(darkest, pixels[place]), max(brightest, pixels[place])
    mean, squares, cubes, fourths = total // len(pixels), len(pixels), 0, 0
    for place in range(len(pixels)):
        offset = pixels[place] - mean
        square = offset * offset
        squares, cubes, fourths = squares + square, cubes + square * offset, fourths + square * square
    variance = squares / len(pixels)
    measures[_MEAN], measures[_SPREAD] = np.log(mean + 8), np.log(variance) / 2
    measures[_SKEW], measures[_PEAKS] = cubes / squares / np.sqrt(variance), fourths / squares / variance
    measures[_DARKEST], measures[_BRIGHTEST] = np.log(darkest + 8), np.log(brightest + 8)


@kernel
def _corner(grey: Image, y: int, x: int, side: int) -> tuple[int, int]:
    """Of the square that is centred as near to y, x as the picture allows."""
    return min(max(y - side // 2, 0), grey.shape[0] - side), min(max(x - side // 2, 0), grey.shape[1] - side)


@kernel
def _tone(grey: Image, y: int, x: int) -> float:
    """The mean of a block, and a little more, which keeps the ratios of dark ones steady."""
    (top, left), total = _corner(grey, y, x, _BLOCK_PX), 0
    for row in range(_BLOCK_PX):
        for column in range(_BLOCK_PX):
            total += grey[np.uintp(top + row), np.uintp(left + column)]
    return total / _BLOCK_PX**2 + 8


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
