"""Separates pieces from the belt, its dirt and their shadows, in the strips of new rows that frames bring."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.imaging.correction import Correction
from flawline.tracking.background import CELL_PX, STRONG, Background, Labels, spans_lane, to_cells
from flawline.tracking.bare_belt import BLOCK_ROWS
from flawline.tracking.debris import erase_seams, without_debris
from flawline.tracking.edge_rules import FAINT, bridge_dark_bands, settle
from flawline.tracking.faint_things import FaintThings
from flawline.tracking.look import Look
from flawline.tracking.soft_sides import soft_side_cells
from flawline.tracking.strip import Strip
from flawline.tracking.view import View
from flawline.types import Frame, Image, Mask

MARGIN_CELLS = 2
OWN_ROWS = slice(MARGIN_CELLS, -MARGIN_CELLS)
LARGEST_CHIP_MM = 60.0
_LONGEST_PART_MM, _LEAST_PART_ROWS = 50.0, 16
_THIN, _NEAR = np.ones((5, 1), np.uint8), np.ones((3, 3), np.uint8)
_LEAST_CONTRAST = 10.0  # across an outline, for it to be placed to the pixel


@dataclass(frozen=True, eq=False)
class Segmented:
    """A strip in cells, with MARGIN_CELLS more rows above and below."""

    strip: Strip
    colours: Image
    things: Mask  # neither belt nor debris
    faint: Mask  # close to the belt or its shadow in colour
    off_colour: Mask  # debris, or a stain like the belt: its colour does not tell where a piece ends
    joined: Mask  # `things`, with gaps closed that are too short to end a piece

    def without_faint(self, cells: Mask) -> Mask:
        """Also without the specks that this leaves of a shadow."""
        if not (cells & self.faint).any():
            return cells
        return cv2.morphologyEx((cells & ~self.faint).view(np.uint8), cv2.MORPH_OPEN, _NEAR).view(bool)

    def mask_of(self, cells: Mask) -> Mask:
        """The pixels of some of the things."""
        left, _, width, _ = cv2.boundingRect(cells.view(np.uint8))
        mask = _refine(self.strip.pixels, self.colours, cells, self.off_colour, left, left + width)
        if abs(np.count_nonzero(cells[0]) - np.count_nonzero(cells[-1])) <= MARGIN_CELLS:
            return mask
        # One stray pixel beyond an end would put the belt up to it inside the outline.
        return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _NEAR).view(bool)


class Segmenter:
    """A strip is held until enough belt has followed it to tell a chip or a seam from the start of a piece."""

    def __init__(self, background: Background, shortest_mm: float, spacing_mm: float, trim: bool) -> None:
        cell_mm = CELL_PX * background.view.mm_per_px
        self._background, self._trim = background, trim
        self._shortest = max(round(min(shortest_mm, LARGEST_CHIP_MM) / cell_mm), 3)
        self._gap = np.ones((max(round(spacing_mm / cell_mm / 2), 1) * 2 - 1, 1), np.uint8)
        self._context = max(self._shortest, len(self._gap)) + MARGIN_CELLS + 1
        self._part_rows = max(_LONGEST_PART_MM / cell_mm, _LEAST_PART_ROWS)
        self.waiting: deque[Strip] = deque()
        self._colours = np.empty((0, background.view.lane_width_px // CELL_PX, 3), np.uint8)
        self._labels = np.empty(self._colours.shape[:2], np.uint8)
        self._spans = np.empty(0, bool)
        self._recent = np.zeros(self._labels.shape[1], np.uint8)
        self._faint = FaintThings(self._labels.shape[1], self._shortest)
        self.saw_something_faint = False
        self._done = 0  # rows of cells that are kept only as context

    @property
    def lookahead_px(self) -> int:
        return (2 * self._context + MARGIN_CELLS) * CELL_PX

    def feed(self, strip: Strip) -> list[Segmented]:
        cells, self.saw_something_faint = to_cells(strip.pixels), False
        frame_rows = np.arange(len(cells)) * CELL_PX + strip.frame_row + CELL_PX // 2
        # The belt is learnt from where it is empty, so a long strip is taken in parts that fit between pieces.
        step = math.ceil(len(cells) / math.ceil(len(cells) / self._part_rows) / BLOCK_ROWS) * BLOCK_ROWS
        parts = [
            self._label(cells[top : top + step], frame_rows[top : top + step], is_seen=not strip.unseen)
            for top in range(0, len(cells), step)
        ]
        self.waiting.append(strip)
        self._colours = np.concatenate([self._colours, cells])
        self._labels = np.concatenate([self._labels, *(labels for labels, _ in parts)])
        self._spans = np.concatenate([self._spans, *(spans for _, spans in parts)])
        # The maps cost the same for a thin strip as for a thick one, so strips are released some at a time.
        return self._release(self._context) if len(self._labels) - self._done >= 2 * self._context else []

    def flush(self) -> list[Segmented]:
        """For when the next rows will not join on."""
        released = self._release(0)
        self._forget(self._done)
        self._recent[:] = 0
        return released

    def withdraw(self) -> list[Strip]:
        strips = list(self.waiting)
        self.waiting.clear()
        self._forget(len(self._labels))
        self._done = 0
        return strips

    def _label(self, cells: Image, frame_rows: np.ndarray, is_seen: bool) -> tuple[Labels, Mask]:
        """Also gives the rows that may be a seam, and learns the belt."""
        background = self._background
        classes = background.classify(cells, frame_rows)
        spans = spans_lane(classes)
        if is_seen and background.learn(cells, frame_rows, classes, spans):
            classes = background.classify(cells, frame_rows)
            spans = spans_lane(classes)
        labels = settle(cells, classes, background.least_edge, self._shortest // 2)
        bridge_dark_bands(cells, labels, self._recent, background.least_edge, self._shortest // 2)
        tracks = background.learn_tracks(cells, frame_rows) if is_seen and not cv2.countNonZero(labels) else None
        self.saw_something_faint |= self._faint.are_in(tracks, len(cells), max(background.least_edge, _LEAST_CONTRAST))
        return labels, spans

    def _release(self, lookahead: int) -> list[Segmented]:
        ends = self._done + np.cumsum([len(strip.pixels) // CELL_PX for strip in self.waiting], dtype=int)
        ready = ends[ends + lookahead <= len(self._labels)].tolist()
        if not ready:
            return []
        released, maps = [], self._maps(min(ready[-1] + self._context, len(self._labels)))
        for end in ready:
            rows = np.arange(self._done - MARGIN_CELLS, end + MARGIN_CELLS).clip(0, len(self._labels) - 1)
            released.append(
                Segmented(self.waiting.popleft(), self._colours[rows], *np.take(maps, rows, axis=1).view(bool))
            )
            self._done = end
        self._forget(max(self._done - self._context, 0))
        return released

    def _forget(self, rows: int) -> None:
        self._colours, self._labels, self._spans = self._colours[rows:], self._labels[rows:], self._spans[rows:]
        self._done -= rows

    def _maps(self, row_count: int) -> np.ndarray:
        """Those of `Segmented`, one above the other."""
        maps = np.zeros((4, row_count, self._labels.shape[1]), np.uint8)
        erase_seams(self._colours, self._labels, self._spans, self._shortest)
        left, _, width, _ = cv2.boundingRect(self._labels[:row_count])
        if not width:
            return maps
        columns = slice(max(left - 2, 0), left + width + 2)
        labels = self._labels[:row_count, columns]
        unlike, strong = np.minimum(labels, 1), (labels == STRONG).view(np.uint8)
        # A thin faint line is the rim of a shadow, and would join pieces that lie side by side.
        solid = cv2.morphologyEx(unlike, cv2.MORPH_OPEN, _THIN) | strong
        solid = cv2.morphologyEx(cv2.medianBlur(solid, 3), cv2.MORPH_CLOSE, _NEAR)
        things = without_debris(solid, self._shortest, self._trim)
        maps[0, :, columns] = things & cv2.morphologyEx(unlike, cv2.MORPH_CLOSE, _THIN)  # keeps thin splits open
        faint = ((labels == FAINT) > cv2.morphologyEx(strong, cv2.MORPH_CLOSE, _THIN)).view(np.uint8)
        if cv2.countNonZero(faint & things):  # a chip that a shadow joins to a piece goes with the shadow
            plain = cv2.subtract(things, faint)
            faint |= plain ^ without_debris(plain, self._shortest, self._trim)
        maps[1, :, columns] = faint
        maps[2, :, columns] = (solid & strong) > things
        maps[3, :, columns] = cv2.morphologyEx(things, cv2.MORPH_CLOSE, self._gap)
        if self._trim:
            stain = soft_side_cells(
                self._colours[:row_count], self._background.columns, maps[0] > maps[1], self._shortest // 2
            )
            if stain is not None:
                maps[:, stain] = [[1], [0], [1], [1]]
        return maps


def compile_kernels() -> None:
    """Segments a piece beside a fence."""
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:, :8] = 200
    view = View(Correction.build((128, 64)), 1.0, pixels[0].copy(), (0, 128), np.ones((64, 1), np.float32))
    background = Background(view)
    segmenter = Segmenter(background, 15, 10, trim=True)
    segmenter.feed(Strip(0, 0, pixels.copy(), 0.0))
    pixels[:, 24:] = 100
    look = Look(Frame(pixels, 0.0), background)
    look.belt_step_px(look, 0)
    for segmented in segmenter.feed(Strip(64, 0, pixels, 0.0)) + segmenter.flush():
        segmented.mask_of(segmented.things)


@kernel
def _refine(pixels: Image, colours: Image, cells: Mask, off_colour: Mask, first: int, last: int) -> Mask:
    """Along the outline, each pixel goes to the side whose nearby colour it is more like."""
    mask = np.zeros(pixels.shape[:2], np.bool_)
    width = cells.shape[1]
    first, last = max(first - 1, 0), min(last + 1, width)
    inside, outside = np.empty(3, np.float32), np.empty(3, np.float32)
    for y in range(MARGIN_CELLS, len(cells) - MARGIN_CELLS):
        top, line = (y - MARGIN_CELLS) * CELL_PX, cells[y]
        _enlarge(line, mask[top : top + CELL_PX], first, last)
        for x in range(first, last):
            at, before, after = np.uintp(x), np.uintp(max(x - 1, 0)), np.uintp(min(x + 1, width - 1))
            own = line[at]
            is_plain = off_colour[y, at] or own == cells[y - 1, at] == cells[y + 1, at] == line[before] == line[after]
            if own and is_plain:  # an end's shadow and its blur can fill a row of cells
                is_plain = cells[y - 2, at] and cells[y + 2, at]
            if is_plain or not _sides(colours, cells, y, x, inside, outside):
                continue
            left, right = x * CELL_PX, (x + 1) * CELL_PX if x < width - 1 else pixels.shape[1]
            for row in range(top, top + CELL_PX):
                for column in range(left, right):
                    lean = 0.0
                    for band in range(3):
                        middle = (inside[band] + outside[band]) / 2
                        lean += (pixels[row, column, band] - middle) * (inside[band] - outside[band])
                    mask[row, column] = lean > 0
    return mask


@kernel
def _enlarge(cells: Mask, rows: Mask, first: int, last: int) -> None:
    """Unsigned indices spare the checks for negative ones, so these loops vectorise."""
    line = rows[0]
    for x in range(np.uintp(first), np.uintp(last)):
        for column in range(CELL_PX):
            line[x * np.uintp(CELL_PX) + np.uintp(column)] = cells[x]
    for column in range(len(cells) * CELL_PX, len(line)):
        line[column] = cells[-1]
    for y in range(1, len(rows)):
        row = rows[y]
        for column in range(len(line)):
            row[column] = line[column]


@kernel
def _sides(colours: Image, cells: Mask, y: int, x: int, inside: np.ndarray, outside: np.ndarray) -> bool:
    """The mean colours two cells away, which no blur reaches. False if they are too alike to tell apart."""
    inside[:], outside[:] = 0, 0
    count = 0
    for down in range(-2, 3, 2):
        for across in range(-2, 3, 2):
            if down or across:
                column = min(max(x + across, 0), cells.shape[1] - 1)
                side = inside if cells[y + down, column] else outside
                count += cells[y + down, column]
                for band in range(3):
                    side[band] += colours[y + down, column, band]
    contrast = 0.0
    for band in range(3):
        inside[band] /= max(count, 1)
        outside[band] /= max(8 - count, 1)
        contrast = max(contrast, abs(inside[band] - outside[band]))
    return 0 < count < 8 and contrast >= _LEAST_CONTRAST
