"""Cuts a surface of any size into tiles as its rows arrive, so that each row is inspected once."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from flawline.imaging.visibility import visibility
from flawline.models.mirroring import Edges, hide_belt, outline_of, within_outline
from flawline.models.tile_merge import Tile, TileMerge
from flawline.types import Image, Inspection

_GRID_PX = 32  # tiles start on this grid, so that a method's blocks fall alike in each
_BAND_PX = 1024
_WIDEST_PX = 9216  # whole rows need no copy and no margin at the sides
_MOST_IN_FLIGHT = 8

TileListener = Callable[[Tile, Image, Inspection], None]


@dataclass(frozen=True)
class _Note:
    """What is known of a stretch of rows, apart from its findings."""

    top_px: int
    bottom_px: int
    score: float = 0.0
    label: str | None = None
    unseen: str | None = None
    blank: str | None = None


class Tiler:
    """`inspect` feeds it a whole picture, the line a few rows of each frame; both get the same tiles."""

    def __init__(
        self,
        inspect: Callable[[Image], Inspection],
        context_px: int | None,
        clipped_limit: float,
        pool: Executor | None = None,
        on_tile: TileListener | None = None,
    ) -> None:
        self.needs_whole = context_px is None
        self.fed_px = 0
        self.cut_px = 0  # rows above this have gone to the inspector
        self._inspect, self._clipped_limit, self._pool, self._on_tile = inspect, clipped_limit, pool, on_tile
        self._context_px = _on_grid(context_px or 0)
        self._band_px = max(_BAND_PX, 8 * self._context_px)
        self._chunks: deque[tuple[int, Image, Edges | None]] = deque()
        self._in_flight: deque[tuple[Tile, Image, Future[Inspection]]] = deque()
        self._merge = TileMerge()
        self._notes: list[_Note] = []

    def feed(self, rows: Image, edges: Edges | None = None) -> None:
        """Add the next rows. With `edges`, which then come with all rows, the belt around the piece is left out."""
        self._chunks.append((self.fed_px, rows, edges))
        self.fed_px += len(rows)
        # The spare quarter keeps the last band from being a sliver.
        while not self.needs_whole and self.fed_px - self.cut_px >= self._band_px * 5 // 4 + self._context_px:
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

    def result(self, top_px: int, bottom_px: int, may_show_belt: bool = False) -> Inspection:
        """All that touches some rows that have been cut. Where belt may show, a dark stretch is taken for it."""
        self._collect(0)
        notes = [note for note in self._notes if note.top_px < bottom_px and note.bottom_px > top_px]
        reasons = [note.unseen for note in notes]
        if not may_show_belt or all(note.blank for note in notes):
            reasons += [note.blank for note in notes]
        findings = [found for found in self._merge.findings if found.box_px[1] < bottom_px and found.box_px[3] > top_px]
        return Inspection(
            tuple(sorted(findings, key=lambda finding: finding.box_px[1::-1])),
            max(note.score for note in notes),
            notes[-1].label,
            next(filter(None, reasons), None),
        )

    def forget_above(self, row_px: int) -> None:
        """Keeps an endless web in bounded memory."""
        self._notes = [note for note in self._notes if note.bottom_px > row_px]
        self._merge.forget_above(row_px)

    def _cut_band(self, end_px: int) -> None:
        top = max(self.cut_px - self._context_px, self._chunks[0][0])
        bottom = min(end_px + self._context_px, self.fed_px)
        band, left, outline = self._rows(top, bottom)
        for start, end in pairwise(self._column_cuts(band.shape[1])):
            first, last = max(start - self._context_px, 0), min(end + self._context_px, band.shape[1])
            tile = Tile((left + first, top, left + last, bottom), (left + start, self.cut_px, left + end, end_px))
            self._submit(tile, band[:, first:last], None if outline is None else outline - first)
        self.cut_px = end_px
        while self._chunks and self._chunks[0][0] + len(self._chunks[0][1]) <= end_px - self._context_px:
            self._chunks.popleft()

    def _rows(self, top: int, bottom: int) -> tuple[Image, int, Edges | None]:
        """The pixels, the column at which they begin, and the piece's outline in them."""
        spans = [
            (slice(max(top - start, 0), bottom - start), rows, edges)
            for start, rows, edges in self._chunks
            if start < bottom
        ]
        parts = [rows[span] for span, rows, _ in spans]
        edge_parts = [edges[span] for span, _, edges in spans if edges is not None]
        if not edge_parts:
            return (parts[0] if len(parts) == 1 else np.concatenate(parts)), 0, None
        outline = outline_of(np.concatenate(edge_parts), parts)
        left, right = int(outline[:, 0].min()), int(outline[:, 1].max())
        band = np.concatenate([part[:, left:right] for part in parts])
        hide_belt(band, outline - left)
        return band, left, outline - left

    def _column_cuts(self, width_px: int) -> list[int]:
        count = 1 if self.needs_whole else math.ceil(width_px / max(_WIDEST_PX, self._band_px))
        return [_on_grid(width_px * index / count) for index in range(count)] + [width_px]

    def _submit(self, tile: Tile, pixels: Image, outline: Edges | None) -> None:
        if self._pool is None:
            self._take(tile, pixels, self._inspect_piece(pixels, outline))
        else:
            self._in_flight.append((tile, pixels, self._pool.submit(self._inspect_piece, pixels, outline)))
            self._collect(_MOST_IN_FLIGHT)

    def _inspect_piece(self, pixels: Image, outline: Edges | None) -> Inspection:
        result = self._inspect(pixels)
        if outline is None:
            return result
        return replace(result, findings=tuple(filter(None, (within_outline(f, outline) for f in result.findings))))

    def _collect(self, may_remain: int) -> None:
        while self._in_flight and (len(self._in_flight) > may_remain or self._in_flight[0][2].done()):
            tile, pixels, future = self._in_flight.popleft()
            self._take(tile, pixels, future.result())

    def _take(self, tile: Tile, pixels: Image, result: Inspection) -> None:
        unseen, sight = result.unseen, visibility(pixels)
        if sight.clipped_share > self._clipped_limit:
            unseen = f"{sight.clipped_share:.0%} of the surface is burnt out; shorten the exposure or dim the lamp"
        blank = sight.blank or result.blank
        self._notes.append(_Note(tile.core[1], tile.core[3], result.score, result.label, unseen, blank))
        self._merge.add(tile, result.findings)
        if self._on_tile:
            self._on_tile(tile, pixels, result)


def _on_grid(length_px: float) -> int:
    return math.ceil(length_px / _GRID_PX) * _GRID_PX
