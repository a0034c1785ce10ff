"""Finds the piece in a still picture, where a background shows beside it, and inspects it."""

from concurrent.futures import Executor
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import flat_rows, kernel
from flawline.imaging.medians import upper_median
from flawline.imaging.presence import CONTRAST, Colour, edge_points, piece_edges, piece_mask
from flawline.inspection.measuring import measure
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import InspectedFace, Inspecting, as_the_model_sees, inspect_piece
from flawline.models.card import ModelCard
from flawline.models.mirroring import Edges
from flawline.models.model import Model
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.types import Finding, Image, Mask, Scale

_SAMPLES = 32
_BLACK_LEVEL = 60
_TINT = 20  # in levels, between two colours of a pixel
_LEAST_PLAIN_SHARE = 0.8  # of one side of the picture
_MOST_SHADED_SHARE = 0.12  # of the picture
_RUN_PX, _DIMMEST_HUE = 8, 5  # a hue is told from so many pixels, of at least this level
_LEAST_TINT, _SAME_HUE = 0.04, 0.4  # the gap between a piece's hue and grey; and a share of that
_LEAST_SPAN = 0.5  # of the picture's height or width
_LEAST_FILL = 0.85  # of the piece's bounding rectangle; an oval fills 0.79
_SPECK_SHARE = 0.005  # of all that is not background
_GAP_MM, _GAP_PX = 20, 80  # a wider gap from end to end parts two pieces, and a narrower one is a split
_BORDER_PX = 48  # the soundness check may stop this short of the picture's edge


def inspect_picture(
    model: Model, pixels: Image, mm_per_px: float | Scale | None = None, pool: Executor | None = None
) -> InspectedFace:
    """Findings are in the picture's own pixels."""
    return inspect_still(pixels, Scale.of(mm_per_px) if mm_per_px else None, Inspecting(model, pool=pool))


def inspect_still(pixels: Image, scale: Scale | None, inspecting: Inspecting) -> InspectedFace:
    top_px, image = find_piece(pixels, scale, inspecting.model.card)
    face = inspect_piece(image, inspecting)
    is_in_doubt = image.mask is None and not inspecting.model.card.fills_picture
    may_show_belt = is_in_doubt and any(found.label == UNKNOWN for found in face.findings)
    if may_show_belt and (background := _background(image.pixels)):
        face = _without_background(face, image.pixels, background[0])
    return replace(face, findings=tuple(found.moved(0, top_px) for found in face.findings)) if top_px else face


def compile_kernels() -> None:
    """All that a still picture needs beside its model's own."""
    pixels = np.pad(np.full((32, 32, 3), 150, np.uint8), ((0, 0), (4, 4), (0, 0)))
    as_the_model_sees(_on_background(pixels, None, None)[1])
    measure(Finding("", 0, (0, 0, 40, 32), pixels[..., 0] > 0), Scale.of(1))


def find_piece(pixels: Image, scale: Scale | None, card: ModelCard) -> tuple[int, PieceImage]:
    """The piece's first row, and its image. In any doubt the whole picture is the piece, so nothing is left out."""
    if card.fills_picture:
        return 0, PieceImage(pixels, None, scale)
    return _on_background(pixels, scale, scale.across if scale else card.mm_per_px)


def _on_background(pixels: Image, scale: Scale | None, mm_per_px: float | None) -> tuple[int, PieceImage]:
    whole = 0, PieceImage(pixels, None, scale)
    if (background := _background(pixels := np.ascontiguousarray(pixels))) is None:
        return whole
    colour, edges = background
    span = slice(*_piece_rows(edges))
    if not span.stop or not _is_board_shaped(edges[span], pixels.shape):
        return whole
    mask = piece_mask(flat_rows(pixels[span]), colour, edges[span])
    shows_several = _widest_gap_px(mask) >= (_GAP_MM / mm_per_px if mm_per_px else _GAP_PX)
    return span.start, PieceImage(pixels[span], None if shows_several else mask, scale)


@kernel
def _piece_rows(edges: Edges) -> tuple[int, int]:
    """The first row and the one after the last, without the specks that lie on the belt beyond the piece's ends."""
    whole = 0
    for y in range(len(edges)):
        whole += edges[y, 1] - edges[y, 0]
    first, end, start, area = len(edges), 0, 0, 0
    for y in range(len(edges) + 1):
        if y < len(edges) and edges[y, 1]:
            area += edges[y, 1] - edges[y, 0]
            continue
        if area > _SPECK_SHARE * whole:
            first, end = min(first, start), y
        start, area = y + 1, 0
    return first, end


def _without_background(face: InspectedFace, pixels: Image, colour: Colour) -> InspectedFace:
    """Round several pieces, or one of an odd shape, the background is unlike sound surface but is no defect."""

    def is_background(found: Finding) -> bool:
        left, top, right, bottom = found.box_px
        if found.label != UNKNOWN or min(left, top, pixels.shape[1] - right, len(pixels) - bottom) > _BORDER_PX:
            return False
        samples = pixels[top:bottom:4, left:right:4][found.mask[::4, ::4]].astype(np.int16)
        return bool(len(samples) and (np.abs(samples - colour).max(axis=1) <= CONTRAST).mean() >= _LEAST_PLAIN_SHARE)

    kept = [not is_background(found) for found in face.findings]
    findings = tuple(compress(face.findings, kept))
    score = max((found.score for found in findings), default=0.0)
    return replace(face, findings=findings, defects=tuple(compress(face.defects, kept)), score=score)


def _background(pixels: Image) -> tuple[Colour, Edges] | None:
    """The colour of the picture's plainest side that looks like a belt or a table, and the edges of what lies on it."""
    for share, blue, green, red in sorted(_side_colours(pixels).tolist(), reverse=True):
        if share >= _LEAST_PLAIN_SHARE and _is_background(colour := (int(blue), int(green), int(red)), pixels):
            edges = piece_edges(flat_rows(pixels), colour)
            return (colour, edges) if _shaded_share(pixels, edges) <= _MOST_SHADED_SHARE else None
    return None


@kernel
def _side_colours(pixels: Image) -> NDArray[np.float64]:
    """For the left, right, top and bottom side: the share of it that is near its median colour, and that colour."""
    height, width, _ = pixels.shape
    samples, sides = np.empty((3, _SAMPLES)), np.zeros((4, 4))
    for side in range(4):
        for step in range(_SAMPLES):
            y = _sampled(step, height) if side < 2 else (height - 1) * (side % 2)
            x = (width - 1) * (side % 2) if side < 2 else _sampled(step, width)
            for band in range(3):
                samples[band, step] = pixels[y, x, band]
        for band in range(3):
            sides[side, 1 + band] = upper_median(samples[band].copy())
        for step in range(_SAMPLES):
            is_near = True
            for band in range(3):
                is_near &= abs(samples[band, step] - sides[side, 1 + band]) <= CONTRAST // 2
            sides[side, 0] += is_near / _SAMPLES
    return sides


def _is_background(colour: Colour, pixels: Image) -> bool:
    """Black, green or blue; or grey or white beside a coloured piece. Else pale wood round a stain would count."""
    if (tint := _tint_unlike(pixels, colour)) < 0:
        return False
    blue, green, red = colour
    if max(colour) < _BLACK_LEVEL or max(blue, green) > red + _TINT:
        return True
    return max(colour) - min(colour) < _TINT < tint / 2


@kernel
def _shaded_share(pixels: Image, edges: Edges) -> float:
    """Of the picture, what lies dark outside the edges but has the hue of what is within: the piece, in shadow."""
    side = _SAMPLES // 2
    outside, piece, count = np.zeros((side * side, 3)), np.zeros(3), 0
    for index in range(len(outside)):
        y, left = _sampled(index // side * 2, pixels.shape[0]), _sampled(index % side * 2, pixels.shape[1])
        colour = piece if edges[y, 0] <= left < edges[y, 1] else outside[index]
        for x in range(left, min(left + _RUN_PX, pixels.shape[1])):
            for band in range(3):
                colour[band] += pixels[y, x, band] / _RUN_PX
    tint = _hue_gap(piece, np.ones(3))
    for colour in outside:
        is_dark = _DIMMEST_HUE < max(colour[0], colour[1], colour[2]) < _BLACK_LEVEL
        count += is_dark and tint > _LEAST_TINT and _hue_gap(colour, piece) < _SAME_HUE * tint
    return count / len(outside)


@kernel
def _hue_gap(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    """The largest difference between their bands' shares."""
    gap = 0.0
    for band in range(3):
        gap = max(gap, abs(a[band] / (a[0] + a[1] + a[2]) - b[band] / (b[0] + b[1] + b[2])))
    return gap


@kernel
def _tint_unlike(pixels: Image, colour: Colour) -> float:
    """On a coarse grid, the median range of the three bands of the pixels that are unlike `colour`; -1 if none is."""
    tints, count = np.empty(_SAMPLES**2 // 4), 0
    for row in range(0, _SAMPLES, 2):
        for column in range(0, _SAMPLES, 2):
            y, x = _sampled(row, pixels.shape[0]), _sampled(column, pixels.shape[1])
            blue, green, red = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            if max(abs(blue - colour[0]), abs(green - colour[1]), abs(red - colour[2])) > 1.5 * CONTRAST:
                tints[count], count = max(blue, green, red) - min(blue, green, red), count + 1
    return upper_median(tints[:count]) if count else -1.0


@kernel
def _sampled(step: int, length: int) -> int:
    return (2 * step + 1) * length // (2 * _SAMPLES)


def _is_board_shaped(edges: Edges, shape: tuple[int, ...]) -> bool:
    hull = cv2.convexHull(edge_points(edges, 1.0, 1.0))
    sides = cv2.minAreaRect(hull)[1]
    is_large = max(sides) >= _LEAST_SPAN * min(shape[:2])
    return is_large and cv2.contourArea(hull) >= _LEAST_FILL * sides[0] * sides[1] > 0


@kernel
def _widest_gap_px(mask: Mask) -> int:
    """Between columns that hold material."""
    widest, last = 0, -1
    for x in range(mask.shape[1]):
        for step in range(_SAMPLES):
            if mask[_sampled(step, len(mask)), x]:
                widest, last = max(widest, x - last - 1) if last >= 0 else 0, x
                break
    return widest
