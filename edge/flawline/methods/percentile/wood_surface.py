"""Tells wood from the belt round it, in a picture that may show either or both."""

from collections import defaultdict

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.methods.percentile.wood_shade import signed
from flawline.types import Image, Mask

_SAMPLE_STEP_CELLS = 4
_LEAST_WARMTH = 16  # red less blue; below this the picture is taken for a grey one
_LEAST_BRIGHTNESS = 40
_SMALLEST_PIECE_CELLS = 100
_WIDEST_SPLIT = np.ones((15, 15), np.uint8)  # in cells; a wider gap parts two pieces


def find_wood(cells: Image) -> tuple[Mask, Image]:
    """Which cells lie on wood, and its usual colour.

    A piece is the convex hull of its wood-coloured cells, so a black knot belongs to it even on its edge.
    """
    colour = _wood_colour(cells)
    # Erosion drops dust, and the cells in which wood and belt mix.
    coloured = cv2.erode(_coloured_like(cells, colour), np.ones((3, 3), np.uint8))
    surface = np.zeros_like(coloured)
    for points in _pieces(coloured):
        cv2.fillConvexPoly(surface, cv2.convexHull(points), 1)
    return surface.view(bool), colour


def _pieces(coloured: Image) -> list[np.ndarray]:
    """The edge points of each piece: specks are dropped, and shapes that lie close together are joined."""
    least_cells = min(_SMALLEST_PIECE_CELLS, coloured.size // 4)
    edges, _ = cv2.findContours(coloured, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # An edge runs through the middles of cells, so Pick's theorem gives their number.
    shapes = [edge for edge in edges if cv2.contourArea(edge) + cv2.arcLength(edge, True) / 2 + 1 >= least_cells]
    if len(shapes) < 2:
        return shapes
    reach = cv2.dilate(cv2.drawContours(np.zeros_like(coloured), shapes, -1, 1), _WIDEST_SPLIT)
    _, labels = cv2.connectedComponents(reach)
    pieces = defaultdict(list)
    for edge in shapes:
        pieces[labels[edge[0, 0, 1], edge[0, 0, 0]]].append(edge)
    return [np.concatenate(edges) for edges in pieces.values()]


@kernel
def _wood_colour(cells: Image) -> Image:
    """Wood is warmer than any belt; in a grey picture it is the brighter of the two."""
    colour = _colour_of_leaders(cells, 1)
    return colour if signed(colour[2]) - signed(colour[0]) >= _LEAST_WARMTH else _colour_of_leaders(cells, 0)


@kernel
def _colour_of_leaders(cells: Image, blue_weight: int) -> Image:
    """The mean colour of the cells whose red less weighted blue is at least half its 98th percentile."""
    counts, sums = np.zeros(256, np.int64), np.zeros((256, 3), np.int64)
    for y in range(0, cells.shape[1], _SAMPLE_STEP_CELLS):
        for x in range(0, cells.shape[2], _SAMPLE_STEP_CELLS):
            lead = max(signed(cells[2, y, x]) - blue_weight * signed(cells[0, y, x]), 0)
            counts[lead] += 1
            for band in range(3):
                sums[lead, band] += cells[band, y, x]
    top, to_pass = 255, counts.sum() // 50 - counts[255]
    while to_pass >= 0:
        top -= 1
        to_pass -= counts[top]
    colour = np.empty(3, np.uint8)
    for band in range(3):
        colour[band] = sums[top // 2 :, band].sum() // counts[top // 2 :].sum()
    return colour


@kernel
def _coloured_like(cells: Image, colour: Image) -> Image:
    """1 where a cell is neither much darker than `colour`, nor green or blue, nor grey beside warm wood."""
    coloured = np.zeros(cells.shape[1:], np.uint8)
    if colour[2] < _LEAST_BRIGHTNESS:
        return coloured
    blueness = colour[0] / colour[2]
    most_blue = np.float32(0.75 + blueness / 4 if blueness < 0.9 else 1.25)
    least_red, most_green = np.float32(0.3 * colour[2]), np.float32(1.15)
    blues, greens, reds, flat = cells[0].ravel(), cells[1].ravel(), cells[2].ravel(), coloured.ravel()
    for i in range(len(flat)):
        blue, green, red = np.float32(blues[i]), np.float32(greens[i]), np.float32(reds[i])
        flat[i] = (red > least_red) & (blue <= most_blue * red) & (green <= most_green * red)
    return coloured
