"""What tells a crack or a resin streak from a line of latewood: its cross-section, its course and its neighbours."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.regions import BOTTOM, END, LEFT, RIGHT, START, TOP, Members, Regions
from flawline.methods.percentile.wood_shade import CELL_PX, CLEAR_SHADE, signed
from flawline.types import Image, Mask

LINE_FEATURE_COUNT = 23
_CUTS = 16  # cross-sections measured in each region
_OFFSETS_PX = (1, 2, 4, 8)
_BESIDE_CELLS, _BEYOND_CELLS = 10, 8


@kernel
def line_features(
    regions: Regions, members: Members, image: Image, surface: Mask, shades: Image
) -> NDArray[np.float64]:
    """N x LINE_FEATURE_COUNT. `shades` holds the maps for knots, for streaks and for ridges."""
    features = np.empty((len(regions), LINE_FEATURE_COUNT))
    for index in range(len(regions)):
        region = regions[index]
        own = members[region[START] : region[END]]
        values = _cross_section(own, image) + _course(own, shades[2]) + _surroundings(region, surface, shades)
        for place in range(LINE_FEATURE_COUNT):
            features[index, place] = values[place]
    return features


@kernel
def _cross_section(own: Members, image: Image) -> tuple[float, ...]:
    """How the green rises on each side of the darkest pixel of some cells, and that pixel's relative colour."""
    last_row, last = image.shape[0] - 1, image.shape[1] - 1
    lower, higher, middle, beside = np.zeros(4), np.zeros(4), np.ones(3), np.ones(3)
    squares, cuts = 0.0, min(_CUTS, len(own))
    for cut in range(cuts):
        cell = (2 * cut + 1) * len(own) // (2 * cuts)
        y, first = min(own[cell, 0] * CELL_PX + CELL_PX // 2, last_row), signed(own[cell, 1]) * CELL_PX
        x = first
        for column in range(first + 1, min(first + CELL_PX, last + 1)):
            x = column if image[y, column, 1] < image[y, x, 1] else x
        darkest = signed(image[y, x, 1])
        for place, offset in enumerate(_OFFSETS_PX):
            left, right = signed(image[y, max(x - offset, 0), 1]), signed(image[y, min(x + offset, last), 1])
            lower[place] += min(left, right) - darkest
            higher[place] += max(left, right) - darkest
            squares += (place == 2) * (min(left, right) - darkest) ** 2
        for band in range(3):
            middle[band] += image[y, x, band]
            beside[band] += (signed(image[y, max(x - 5, 0), band]) + signed(image[y, min(x + 5, last), band])) / 2
    wood, depth = beside[1], max(lower[2], 1.0)
    blue, green, red = 1 - middle[0] / beside[0], 1 - middle[1] / wood, 1 - middle[2] / beside[2]
    rises = (lower[0] / wood, lower[1] / wood, lower[2] / wood, lower[3] / wood)
    form = (lower[0] / depth, lower[1] / depth, (higher[1] - lower[1]) / depth, (higher[3] - lower[3]) / depth)
    return rises + form + (np.sqrt(squares * cuts) / depth, blue / max(green, 0.02), red / max(green, 0.02))


@kernel
def _course(own: Members, ridges: Image) -> tuple[float, ...]:
    """The mean and the greatest depth of its ridge, its slant, and how far it strays from a straight line."""
    depth = deepest = x = y = xx = xy = yy = 0.0
    for index in range(len(own)):
        row, column = np.float64(own[index, 0]), np.float64(own[index, 1])
        here = CLEAR_SHADE - np.float64(ridges[own[index, 0], own[index, 1]])
        depth, deepest = depth + here, max(deepest, here)
        x, y, xx, xy, yy = x + column, y + row, xx + column * column, xy + column * row, yy + row * row
    count = len(own)
    xx, xy, yy = xx - x * x / count, xy - x * y / count, yy - y * y / count + 1e-6
    return depth / count, deepest, min(abs(xy / yy), 2.0), np.sqrt(max(xx - xy * xy / yy, 0.0) / count)


@kernel
def _surroundings(region: Regions, surface: Mask, shades: Image) -> tuple[float, ...]:
    """Latewood has its like beside it and goes on at both ends. Last, how far off the piece's edges are."""
    left, top, right, bottom = signed(region[LEFT]), signed(region[TOP]), signed(region[RIGHT]), signed(region[BOTTOM])
    a = _darkest(shades, (left - _BESIDE_CELLS, top, left - 1, bottom))
    b = _darkest(shades, (right + 1, top, right + _BESIDE_CELLS, bottom))
    c = _darkest(shades, (left - 1, top - _BEYOND_CELLS, right + 1, top))
    d = _darkest(shades, (left - 1, bottom, right + 1, bottom + _BEYOND_CELLS))
    row, first, end = surface[(top + bottom) // 2], left, right
    while first > 0 and row[first - 1]:
        first -= 1
    while end < len(row) and row[end]:
        end += 1
    beside = (min(a[0], b[0]), max(a[0], b[0]), min(a[1], b[1]), max(a[1], b[1]))
    return beside + (max(c[0], d[0]), min(c[1], d[1]), max(c[1], d[1]), np.float64(min(left - first, end - right)))  # noqa: RUF005


@kernel
def _darkest(shades: Image, box: tuple[int, int, int, int]) -> tuple[float, float]:
    """The deepest ridge and the darkest streak in a row of the box, averaged over a few of its rows."""
    top, bottom = max(box[1], 0), min(box[3], shades.shape[1])
    ridges = streaks = count = 0
    for y in range(top, bottom, max((bottom - top) // 6, 2)):
        ridge = streak = CLEAR_SHADE
        for x in range(max(box[0], 0), min(box[2], shades.shape[2])):
            ridge, streak = min(ridge, signed(shades[2, y, x])), min(streak, signed(shades[1, y, x]))
        ridges, streaks, count = ridges + CLEAR_SHADE - ridge, streaks + CLEAR_SHADE - streak, count + 1
    return ridges / max(count, 1), streaks / max(count, 1)
