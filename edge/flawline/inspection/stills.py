"""Finds the piece in a still picture, where a background shows beside it, and inspects it."""

from concurrent.futures import Executor
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np

from flawline.imaging.presence import CONTRAST, NARROWEST_PX, piece_edges, piece_mask
from flawline.inspection.measuring import measure
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import InspectedFace, Inspecting, as_the_model_sees, inspect_piece
from flawline.models.card import ModelCard
from flawline.models.model import Model
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.types import Finding, Image, Mask, Scale

_SAMPLES = 32
_BLACK_LEVEL = 60
_TINT = 20  # in levels, between two colours of a pixel
_LEAST_PLAIN_SHARE = 0.8  # of one side of the picture
_LEAST_SPAN = 0.5  # of the picture's height or width
_LEAST_FILL = 0.85  # of the piece's bounding rectangle; an oval fills 0.79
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
    if may_show_belt and (colour := _background_colour(pixels)) is not None:
        face = _without_background(face, image.pixels, colour)
    return replace(face, findings=tuple(found.moved(0, top_px) for found in face.findings)) if top_px else face


def compile_kernels() -> None:
    """All that a still picture needs beside its model's own."""
    pixels = np.pad(np.full((32, 32, 3), 150, np.uint8), ((0, 0), (4, 4), (0, 0)))
    background = np.zeros((40, 3), np.uint8)
    mask = piece_mask(pixels, background, piece_edges(pixels, background, NARROWEST_PX))
    as_the_model_sees(PieceImage(pixels, mask))
    measure(Finding("", 0, (0, 0, 40, 32), mask), Scale.of(1))


def find_piece(pixels: Image, scale: Scale | None, card: ModelCard) -> tuple[int, PieceImage]:
    """The piece's first row, and its image. In any doubt the whole picture is the piece, so nothing is left out."""
    whole = 0, PieceImage(pixels, None, scale)
    if card.fills_picture or (colour := _background_colour(pixels)) is None:
        return whole
    pixels, background = np.ascontiguousarray(pixels), np.tile(colour, (pixels.shape[1], 1))
    edges = piece_edges(pixels, background, NARROWEST_PX)
    rows = np.flatnonzero(edges[:, 1])
    if not rows.size or not _is_board_shaped(rows, edges, pixels.shape):
        return whole
    span = slice(int(rows[0]), int(rows[-1]) + 1)
    mask = piece_mask(pixels[span], background, edges[span])
    mm_per_px = scale.across if scale else card.mm_per_px
    shows_several = _widest_gap_px(mask) >= (_GAP_MM / mm_per_px if mm_per_px else _GAP_PX)
    return span.start, PieceImage(pixels[span], None if shows_several else mask, scale)


def _without_background(face: InspectedFace, pixels: Image, colour: Image) -> InspectedFace:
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


def _background_colour(pixels: Image) -> Image | None:
    """Of the plainest side of the picture that looks like a belt or a table."""
    steps = np.arange(_SAMPLES) * 2 + 1
    ys, xs = (steps * side // (2 * _SAMPLES) for side in pixels.shape[:2])
    sides = np.array((pixels[ys, 0], pixels[ys, -1], pixels[0, xs], pixels[-1, xs]), np.int16)
    colours = np.sort(sides, axis=1)[:, _SAMPLES // 2]
    plain_shares = (np.abs(sides - colours[:, None]).max(axis=2) <= CONTRAST // 2).mean(axis=1).tolist()
    grid = pixels[ys[::2, None], xs[::2]].reshape(-1, 3)
    for share, colour in sorted(zip(plain_shares, colours.tolist(), strict=True), reverse=True):
        if share >= _LEAST_PLAIN_SHARE and _is_background(colour, grid):
            return np.array(colour, np.uint8)
    return None


def _is_background(colour: list[int], samples: Image) -> bool:
    """Black, green or blue; or grey or white beside a coloured piece. Else pale wood round a stain would count."""
    others = samples[np.abs(samples - np.array(colour)).max(axis=1) > 1.5 * CONTRAST]
    if not len(others):
        return False
    blue, green, red = colour
    if max(colour) < _BLACK_LEVEL or max(blue, green) > red + _TINT:
        return True
    return max(colour) - min(colour) < _TINT < np.median(np.ptp(others, axis=1)) / 2


def _is_board_shaped(rows: np.ndarray, edges: np.ndarray, shape: tuple[int, ...]) -> bool:
    rows = rows[np.linspace(0, len(rows) - 1, 2 * _SAMPLES).astype(int)]
    hull = cv2.convexHull(np.column_stack([edges[rows].ravel(), rows.repeat(2)]).astype(np.int32))
    sides = cv2.minAreaRect(hull)[1]
    is_large = max(sides) >= _LEAST_SPAN * min(shape[:2])
    return is_large and cv2.contourArea(hull) >= _LEAST_FILL * sides[0] * sides[1] > 0


def _widest_gap_px(mask: Mask) -> int:
    occupied = np.flatnonzero(mask[:: max(len(mask) // _SAMPLES, 1)].any(axis=0))
    return int(np.diff(occupied).max(initial=1)) - 1
