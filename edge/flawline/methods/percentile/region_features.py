"""What tells a defect from dark grain once its region is known: its shape, its tone and the wood beside it."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.regions import BOTTOM, END, LEFT, LEVEL, MAP, RIGHT, START, TOP, Members, Regions
from flawline.methods.percentile.wood_shade import CELL_PX, CLEAR_SHADE, STRIP_CELLS, signed
from flawline.types import Image, Mask

REGION_FEATURE_COUNT = 34
_RIM_CELLS = 4
_LEAST_ODDS, _MOST_ODDS = -15.0, 30.0  # a block that was too even to classify gets the least
_USUAL_ROUGHNESS = 0.03


@kernel
def region_features(
    regions: Regions,
    members: Members,
    cells: Image,
    surface: Mask,
    shades: Image,
    surround: Image,
    blocks: NDArray[np.int64],
    odds: NDArray[np.float64],
    block_px: int,
) -> NDArray[np.float64]:
    """N x REGION_FEATURE_COUNT. Every tone is taken over the wood round the region, so the lamp cancels out."""
    block_cells = block_px // CELL_PX
    block_odds = np.full((surface.shape[0] // block_cells + 1, surface.shape[1] // block_cells + 1), _LEAST_ODDS)
    for index in range(len(blocks)):
        block_odds[blocks[index, 0], blocks[index, 1]] = min(max(odds[index], _LEAST_ODDS), _MOST_ODDS)
    features = np.empty((len(regions), REGION_FEATURE_COUNT))
    for index in range(len(regions)):
        region = regions[index]
        own = members[region[START] : region[END]]
        strip, column = (region[TOP] + region[BOTTOM]) // 2 // STRIP_CELLS, (region[LEFT] + region[RIGHT]) // 2
        wood = (surround[0, strip, column] + 1.0, surround[1, strip, column] + 1.0, surround[2, strip, column] + 1.0)
        tone, colour = _colour(own, cells, wood)
        values = (
            _shape(region, own, surface)
            + _depth(region, own, shades)
            + colour
            + _texture(own, cells[1], wood[1], tone)
            + _rim(region, cells[1], surface, wood[1], tone)
            + _suspicion(own, block_odds, block_cells)
        )
        for place in range(REGION_FEATURE_COUNT):
            features[index, place] = values[place]
    return features


@kernel
def _shape(region: Regions, own: Members, surface: Mask) -> tuple[float, ...]:
    """Size, slenderness and fill, and position: on the board's edge, as a split is, or cut off by the picture's."""
    rows, columns = surface.shape
    on_edge = 0
    for index in range(len(own)):
        y, x = own[index, 0], own[index, 1]
        inner = surface[y, max(x - 1, 0)] and surface[y, min(x + 1, columns - 1)]
        on_edge += not (inner and surface[max(y - 1, 0), x] and surface[min(y + 1, rows - 1), x])
    area, width, height = len(own), region[RIGHT] - region[LEFT], region[BOTTOM] - region[TOP]
    cut_off = 1.0 if region[TOP] == 0 or region[BOTTOM] == rows else 0.0
    sizes = (np.log(area), np.log(width / 1), np.log(height / 1), np.log(height / width), np.log(area / height))
    return sizes + (area / (width * height), on_edge / area, cut_off)  # noqa: RUF005  (numba cannot unpack here)


@kernel
def _depth(region: Regions, own: Members, shades: Image) -> tuple[float, ...]:
    """The mean and darkest shade on each map, and how far the region sinks below the level that cut it out."""
    sum_0 = sum_1 = 0.0
    least_0 = least_1 = 255.0
    for index in range(len(own)):
        shade_0, shade_1 = shades[0, own[index, 0], own[index, 1]], shades[1, own[index, 0], own[index, 1]]
        sum_0, sum_1 = sum_0 + shade_0, sum_1 + shade_1
        least_0, least_1 = min(least_0, shade_0), min(least_1, shade_1)
    level = np.float64(region[LEVEL])
    sinks = (level - (least_1 if region[MAP] else least_0)) / (CLEAR_SHADE - level)
    return level, np.float64(region[MAP]), sum_0 / len(own), sum_1 / len(own), least_0, least_1, sinks


@kernel
def _colour(own: Members, cells: Image, wood: tuple[float, float, float]) -> tuple[float, tuple[float, ...]]:
    """The green tone; and blue and red beside it, as a live knot is redder than a dead one."""
    blue = green = red = 1.0
    for index in range(len(own)):
        y, x = own[index, 0], own[index, 1]
        blue, green, red = blue + cells[0, y, x], green + cells[1, y, x], red + cells[2, y, x]
    blue, green, red = blue / len(own) / wood[0], green / len(own) / wood[1], red / len(own) / wood[2]
    return green, (np.log(blue / green), np.log(red / green), (red - green) / max(1 - green, 0.05))


@kernel
def _texture(own: Members, green: Image, wood: float, tone: float) -> tuple[float, ...]:
    """Grain changes only across the board; a knot changes along it too."""
    along = across = 1.0
    squares, darkest = 0.0, 255.0
    for index in range(len(own)):
        y, x = own[index, 0], own[index, 1]
        value = np.float64(green[y, x])
        along, across = along + abs(value - green[max(y - 1, 0), x]), across + abs(value - green[y, max(x - 1, 0)])
        squares, darkest = squares + value * value, min(darkest, value)
    total, spread = tone * wood * len(own), np.sqrt(max(squares / len(own) / wood**2 - tone**2, 0.0))
    return along / total, across / total, np.log(along / across), spread, darkest / wood


@kernel
def _rim(region: Regions, green: Image, surface: Mask, wood: float, tone: float) -> tuple[float, ...]:
    """How sharply the region ends, and how rough the wood is there: first at its two ends, then at its two sides."""
    left, top, right, bottom = signed(region[LEFT]), signed(region[TOP]), signed(region[RIGHT]), signed(region[BOTTOM])
    a = _patch(green, surface, (left, top - _RIM_CELLS, right, top), wood)
    b = _patch(green, surface, (left, bottom, right, bottom + _RIM_CELLS), wood)
    c = _patch(green, surface, (left - _RIM_CELLS, top, left, bottom), wood)
    d = _patch(green, surface, (right, top, right + _RIM_CELLS, bottom), wood)
    ends = (min(a[0], b[0]) - tone, max(a[0], b[0]) - tone, a[1] + b[1], a[2] + b[2])
    sides = (min(c[0], d[0]) - tone, max(c[0], d[0]) - tone, c[1] + d[1], c[2] + d[2])
    return ends + sides + (a[0] + b[0] + c[0] + d[0],)


@kernel
def _patch(green: Image, surface: Mask, box: tuple[int, int, int, int], wood: float) -> tuple[float, float, float]:
    """Tone, and roughness along and across. Where there is only belt, ordinary wood stands in."""
    count = total = along = across = 0
    for y in range(max(box[1], 1), min(box[3], green.shape[0])):
        for x in range(max(box[0], 1), min(box[2], green.shape[1])):
            if surface[y, x]:
                value = signed(green[y, x])
                count, total = count + 1, total + value
                along += abs(value - signed(green[y - 1, x]))
                across += abs(value - signed(green[y, x - 1]))
    if count == 0:
        return 1.0, _USUAL_ROUGHNESS, _USUAL_ROUGHNESS
    return total / count / wood, along / count / wood, across / count / wood


@kernel
def _suspicion(own: Members, block_odds: NDArray[np.float64], block_cells: int) -> tuple[float, ...]:
    """The highest and the mean of what the percentile classifier said of the region's blocks."""
    highest, total = -np.inf, 0.0
    for index in range(len(own)):
        odds = block_odds[own[index, 0] // block_cells, own[index, 1] // block_cells]
        highest, total = max(highest, odds), total + odds
    return highest, total / len(own)
