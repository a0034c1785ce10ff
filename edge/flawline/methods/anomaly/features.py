"""Describes each 8 x 8 cell of any surface by the contrasts in it and round it, at four scales.

All is worked out on the logarithm of the light, so a contrast is the same under a bright lamp and a dim one.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.imaging.zoom import halved
from flawline.types import Image

Planes = NDArray[np.float32]

CELL_PX = 8
REACH_PX = 64
"""How far from a cell a pixel can still change its features much."""
OCTAVES = 4

# The planes of `cell_features`.
PEAKS = slice(0, 8)  # by octave: how far the brightest and the darkest spot stand out from their surroundings
GRAIN = slice(8, 28)  # by octave: the strength of five derivatives
TINT = slice(28, 30)  # red and blue, against their surroundings
RIM = slice(30, 32)  # nearness to the picture's sides, and to its ends
LIGHT = slice(32, 33)
COLOUR = slice(33, 35)
STREAKS = slice(35, 43)  # long straight steps and lines, across and along
PEAKS_AROUND = slice(43, 51)
GRAIN_AROUND = slice(51, 71)
FEATURE_COUNT = 71

_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 10)  # the offset keeps noise in the dark from counting
_KNEE = np.float32(0.1)  # stronger contrasts count by their logarithm
_FLOOR = np.float32(0.01)
_SURROUND = (9, 9)
_AROUND = (5, 5)
_STREAK_OCTAVES = (1, 2)


def cell_features(image: Image) -> Planes:
    """FEATURE_COUNT x rows x columns; a part of a cell at the right or the bottom counts as one."""
    image = cv2.copyMakeBorder(image, 0, -image.shape[0] % CELL_PX, 0, -image.shape[1] % CELL_PX, cv2.BORDER_REFLECT)
    features = np.zeros((FEATURE_COUNT, image.shape[0] // CELL_PX, image.shape[1] // CELL_PX), np.float32)
    _fill_contrasts(log_light(image), features)
    _fill_colours(image, features)
    for rim in features[RIM.start], features[RIM.start + 1].T:
        rim[:, :2] = rim[:, -2:] = 0.5
        rim[:, 0] = rim[:, -1] = 1
    for contrasts in features[PEAKS], features[TINT]:
        np.arcsinh(contrasts / _KNEE, out=contrasts)
    for strengths in features[GRAIN], features[STREAKS]:
        np.log(strengths + _FLOOR, out=strengths)
    for plane, around in zip(features[: GRAIN.stop], features[PEAKS_AROUND.start :], strict=True):
        cv2.blur(plane, _AROUND, around)
    return features


def log_light(image: Image) -> Planes:
    return cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), _LOG_LEVELS)


def _fill_contrasts(light: Planes, features: Planes) -> None:
    peaks, grain = (features[planes].reshape(OCTAVES, -1, *features.shape[1:]) for planes in (PEAKS, GRAIN))
    streaks = iter(features[STREAKS])
    for octave in range(OCTAVES):
        smooth = cv2.GaussianBlur(light, (5, 5), 1)
        _pool_peaks(cv2.subtract(smooth, cv2.blur(light, _SURROUND)), peaks[octave])
        _pool_grain(cv2.copyMakeBorder(light, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), grain[octave])
        if octave in _STREAK_OCTAVES:
            length = (REACH_PX >> octave) + 1
            for (across, along), stretch in ((0, 1), (length, 1)), ((1, 0), (1, length)):
                step = cv2.Sobel(smooth, -1, across, along, ksize=1)
                line = cv2.Sobel(light, -1, 2 * across, 2 * along, ksize=1)
                for response in step, line:
                    extremes = np.empty_like(peaks[0])
                    _pool_peaks(cv2.blur(response, stretch), extremes)
                    extremes.max(axis=0, out=next(streaks))
        light = halved(smooth)


def _fill_colours(image: Image, features: Planes) -> None:
    blue, green, red = cv2.split(cv2.LUT(halved(image, 3), _LOG_LEVELS))
    features[LIGHT] = cv2.blur(green, (3, 3))
    for index, colour in enumerate((red - green, blue - green)):
        features[COLOUR][index] = cv2.blur(colour, (7, 7))
        features[TINT][index] = colour - features[COLOUR][index]


@kernel
def _pool_peaks(contrast: Planes, peaks: Planes) -> None:
    """Each cell's highest value, and its lowest with the sign turned."""
    size = len(contrast) // peaks.shape[1]
    highest, lowest = np.empty(contrast.shape[1], np.float32), np.empty(contrast.shape[1], np.float32)
    for row in range(peaks.shape[1]):
        for y in range(size):
            line = contrast[row * size + y]
            for x in range(len(line)):
                highest[x] = max(highest[x], line[x]) if y else line[x]
                lowest[x] = min(lowest[x], line[x]) if y else line[x]
        for column in range(peaks.shape[2]):
            high, low = highest[column * size], lowest[column * size]
            for x in range(column * size, (column + 1) * size):
                high, low = max(high, highest[x]), min(low, lowest[x])
            peaks[0, row, column], peaks[1, row, column] = high, -low


@kernel
def _pool_grain(padded: Planes, grain: Planes) -> None:
    """Each cell's mean size of the Sobel derivatives xx, yy, xy, x and y. `padded` has a rim of one pixel."""
    size, width = (len(padded) - 2) // grain.shape[1], padded.shape[1] - 2
    sums = np.zeros((5, width), np.float32)
    bend, slope, level = np.empty((3, width + 2), np.float32)
    for row in range(grain.shape[1]):
        for y in range(row * size, (row + 1) * size):
            above, here, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(width + 2):
                bend[x] = above[x] + below[x] - here[x] - here[x]
                slope[x] = below[x] - above[x]
                level[x] = above[x] + below[x] + here[x] + here[x]
            _add_size(level, 1, -2, 1, sums[0])
            _add_size(bend, 1, 2, 1, sums[1])
            _add_size(slope, -1, 0, 1, sums[2])
            _add_size(level, -1, 0, 1, sums[3])
            _add_size(slope, 1, 2, 1, sums[4])
        for index in range(5):
            for column in range(grain.shape[2]):
                total = np.float32(0)
                for x in range(column * size, (column + 1) * size):
                    total += sums[index, x]
                    sums[index, x] = 0
                grain[index, row, column] = total * np.float32(0.25 / (size * size))


@kernel
def _add_size(line: Planes, left: float, middle: float, right: float, sums: Planes) -> None:
    for x in range(len(sums)):
        sums[x] += abs(np.float32(left) * line[x] + np.float32(middle) * line[x + 1] + np.float32(right) * line[x + 2])
