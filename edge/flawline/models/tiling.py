"""Cuts a surface of any size into tiles as its rows arrive, so that each row is inspected once."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from flawline.models.mirroring import Edges, outline_of
from flawline.models.tile_merge import Tile, TileMerge
from flawline.types import Image, Inspection, Mask

_GRID_PX = 32  # tiles start on this grid, so that a method's blocks fall alike in each
_BAND_PX = 1024
_WIDEST_PX = 9216  # whole rows need no copy and no margin at the sides
_MOST_IN_FLIGHT = 8
_MARGIN_PX = 16  # of background beside a piece, by which debris is told from the piece


@dataclass(frozen=True, eq=False)
class Rows:
    """Consecutive rows of a surface. `mask` and `edges` come with all the rows of a piece, or with none."""

    pixels: Image
    mask: Mask | None = None
    edges: Edges | None = None

    def cut(self, rows: slice = slice(None), columns: slice = slice(0, None)) -> "Rows":
        if self.mask is None or self.edges is None:
            return Rows(self.pixels[rows, columns])
        return Rows(self.pixels[rows, columns], self.mask[rows, columns], self.edges[rows] - columns.start)


TileListener = Callable[[Tile, Rows, Inspection], None]
"""Called on the thread that inspected the tile, so not always in order."""


@dataclass(frozen=True)
class _Note:
    """What is known of a span of rows, apart from its findings."""

    top_px: int
    bottom_px: int
    score: float = 0.0
    label: str | None = None
    unseen: str | None = None


class Tiler:
    """The tiles do not depend on how many rows come at a time."""

    def __init__(
        self,
        inspect: Callable[[Image, Edges | None], Inspection],
        context_px: int | None,
        pool: Executor | None = None,
        on_tile: TileListener | None = None,
    ) -> None:
        """`inspect` gets a tile's pixels, and the piece's outline in them."""
        self.needs_whole = context_px is None
        self.fed_px = 0
        self.cut_px = 0  # rows above this have gone to the inspector
        self._inspect, self._pool, self._on_tile = inspect, pool, on_tile
        self._context_px = _on_grid(context_px or 0)
        self._band_px = max(_BAND_PX, 8 * self._context_px)
        self._chunks: deque[tuple[int, Rows]] = deque()
        self._in_flight: deque[tuple[Tile, Future[Inspection]]] = deque()
        self._merge = TileMerge()
        self._notes: list[_Note] = []

    @property
    def longest_wait_px(self) -> int:
        """So many rows may have to follow one before it is inspected. The spare quarter keeps the last band whole."""
        return self._band_px * 5 // 4 + self._context_px

    def feed(self, rows: Rows) -> None:
        self._chunks.append((self.fed_px, rows))
        self.fed_px += len(rows.pixels)
        while not self.needs_whole and self.fed_px - self.cut_px >= self.longest_wait_px:
            self._cut_band(self.cut_px + self._band_px)
        self._collect(_MOST_IN_FLIGHT)

    def skip(self, row_count: int, reason: str) -> None:
        """Pass over rows that nobody saw."""
        self.flush()
        self._chunks.clear()
        self._notes.append(_Note(self.fed_px, self.fed_px + row_count, unseen=reason))
        self.fed_px = self.cut_px = self.fed_px + row_count

    def flush(self) -> None:
        """Inspect the rows that still wait for more."""
        if self.fed_px > self.cut_px:
            self._cut_band(self.fed_px)

    def result(self, top_px: int, bottom_px: int) -> Inspection:
        """All that touches some rows that have been cut."""
        self._collect(0)
        notes = [note for note in self._notes if note.top_px < bottom_px and note.bottom_px > top_px]
        findings = [found for found in self._merge.findings if found.box_px[1] < bottom_px and found.box_px[3] > top_px]
        return Inspection(
            tuple(sorted(findings, key=lambda finding: finding.box_px[1::-1])),
            max(note.score for note in notes),
            notes[-1].label,
            next((note.unseen for note in notes if note.unseen), None),
        )

    def forget_above(self, row_px: int) -> None:
        """Keeps an endless web in bounded memory."""
        self._notes = [note for note in self._notes if note.bottom_px > row_px]
        self._merge.forget_above(row_px)

    def _cut_band(self, end_px: int) -> None:
        top = max(self.cut_px - self._context_px, self._chunks[0][0])
        bottom = min(end_px + self._context_px, self.fed_px)
        left, band = self._rows(top, bottom)
        width = band.pixels.shape[1]
        outline = None if band.edges is None else outline_of(band.edges, band.pixels)
        for start, end in pairwise(self._column_cuts(width)):
            first, last = max(start - self._context_px, 0), min(end + self._context_px, width)
            tile = Tile((left + first, top, left + last, bottom), (left + start, self.cut_px, left + end, end_px))
            own_outline = None if outline is None else np.clip(outline - first, 0, last - first)
            self._submit(tile, band.cut(columns=slice(first, last)), own_outline)
        self.cut_px = end_px
        while self._chunks and self._chunks[0][0] + len(self._chunks[0][1].pixels) <= end_px - self._context_px:
            self._chunks.popleft()

    def _rows(self, top: int, bottom: int) -> tuple[int, Rows]:
        """The column at which the piece and its margin begin, and those columns of some rows."""
        parts = [rows.cut(slice(max(top - start, 0), bottom - start)) for start, rows in self._chunks if start < bottom]
        left = 0
        if edge_parts := [part.edges for part in parts if part.edges is not None]:
            edges = np.concatenate(edge_parts)
            left = max(int(edges[:, 0].min()) - _MARGIN_PX, 0)
            parts = [part.cut(columns=slice(left, int(edges[:, 1].max()) + _MARGIN_PX)) for part in parts]
        if len(parts) == 1:
            return left, parts[0]
        pixels, masks = np.concatenate([part.pixels for part in parts]), [p.mask for p in parts if p.mask is not None]
        return left, Rows(pixels, np.concatenate(masks), edges - left) if masks else Rows(pixels)

    def _column_cuts(self, width_px: int) -> list[int]:
        count = 1 if self.needs_whole else math.ceil(width_px / max(_WIDEST_PX, self._band_px))
        return [_on_grid(width_px * index / count) for index in range(count)] + [width_px]

    def _submit(self, tile: Tile, rows: Rows, outline: Edges | None) -> None:
        if self._pool is None:
            self._take(tile, self._inspect_tile(tile, rows, outline))
        else:
            self._in_flight.append((tile, self._pool.submit(self._inspect_tile, tile, rows, outline)))
            self._collect(_MOST_IN_FLIGHT)

    def _inspect_tile(self, tile: Tile, rows: Rows, outline: Edges | None) -> Inspection:
        result = self._inspect(rows.pixels, outline)
        if self._on_tile:
            self._on_tile(tile, rows, result)
        return result

    def _collect(self, may_remain: int) -> None:
        while self._in_flight and (len(self._in_flight) > may_remain or self._in_flight[0][1].done()):
            tile, future = self._in_flight.popleft()
            self._take(tile, future.result())

    def _take(self, tile: Tile, result: Inspection) -> None:
        self._notes.append(_Note(tile.core[1], tile.core[3], result.score, result.label, result.unseen))
        self._merge.add(tile, result.findings)


def _on_grid(length_px: float) -> int:
    return math.ceil(length_px / _GRID_PX) * _GRID_PX
