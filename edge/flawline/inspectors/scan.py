"""Cuts a surface of any size into windows as its rows arrive, so that each row is inspected once."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from itertools import pairwise

import numpy as np

from flawline.inspectors.seams import Seams, Window
from flawline.types import Finding, Image, Inspection
from flawline.vision.visibility import blankness, clipped_share

_GRID_PX = 32  # windows start on this grid, so that a method's blocks fall alike in each
_BAND_PX = 1024
_WIDEST_PX = 2048
_MOST_IN_FLIGHT = 8


class Scan:
    """`inspect` feeds it a whole picture, the line a few rows of each frame; both get the same windows."""

    def __init__(
        self,
        inspect: Callable[[Image], Inspection],
        context_px: int | None,
        clipped_limit: float,
        pool: Executor | None,
    ) -> None:
        self._inspect, self._clipped_limit, self._pool = inspect, clipped_limit, pool
        self._whole = context_px is None
        self._context_px = _on_grid(context_px or 0)
        self._band_px = max(_BAND_PX, 8 * self._context_px)
        self._chunks: deque[tuple[int, Image, tuple[int, int]]] = deque()
        self._in_flight: deque[tuple[Window, Future[Inspection]]] = deque()
        self._seams = Seams()
        self._fed_px = self._cut_px = 0
        self._score = 0.0
        self._label: str | None = None
        self._unseen: str | None = None
        self._blank: str | None = None
        self._saw_something = False

    @property
    def findings(self) -> list[Finding]:
        """All found so far; those near the newest rows may still grow."""
        return self._seams.findings

    def feed(self, rows: Image, columns: tuple[int, int] | None = None) -> None:
        """Add the next rows. Only `columns`, from and to, hold the surface."""
        self._chunks.append((self._fed_px, rows, columns or (0, rows.shape[1])))
        self._fed_px += len(rows)
        # The spare quarter keeps the last band from being a sliver.
        while not self._whole and self._fed_px - self._cut_px >= self._band_px * 5 // 4 + self._context_px:
            self._cut_band(self._cut_px + self._band_px)

    def finish(self) -> Inspection:
        if self._fed_px > self._cut_px:
            self._cut_band(self._fed_px)
        self._collect(0)
        unseen = self._unseen or (None if self._saw_something else self._blank or "there was no picture")
        findings = sorted(self._seams.findings, key=lambda finding: finding.box_px[1::-1])
        return Inspection(tuple(findings), self._score, self._label, unseen)

    def _cut_band(self, end_px: int) -> None:
        top, bottom = max(self._cut_px - self._context_px, 0), min(end_px + self._context_px, self._fed_px)
        band, left = self._rows(top, bottom)
        self._check_visibility(band)
        for start, end in pairwise(self._column_cuts(band.shape[1])):
            first, last = max(start - self._context_px, 0), min(end + self._context_px, band.shape[1])
            window = Window((left + first, top, left + last, bottom), (left + start, self._cut_px, left + end, end_px))
            self._submit(window, band[:, first:last])
        self._cut_px = end_px
        while self._chunks and self._chunks[0][0] + len(self._chunks[0][1]) <= end_px - self._context_px:
            self._chunks.popleft()

    def _rows(self, top: int, bottom: int) -> tuple[Image, int]:
        chunks = [chunk for chunk in self._chunks if chunk[0] < bottom]
        left, right = min(columns[0] for *_, columns in chunks), max(columns[1] for *_, columns in chunks)
        parts = [rows[max(top - start, 0) : bottom - start, left:right] for start, rows, _ in chunks]
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)), left

    def _column_cuts(self, width_px: int) -> list[int]:
        count = 1 if self._whole else math.ceil(width_px / max(_WIDEST_PX, self._band_px))
        return [_on_grid(width_px * index / count) for index in range(count)] + [width_px]

    def _check_visibility(self, band: Image) -> None:
        # A dark band may be the belt around a piece; glare always hides something.
        self._blank = blankness(band)
        self._saw_something |= self._blank is None
        if (clipped := clipped_share(band)) > self._clipped_limit:
            self._unseen = f"{clipped:.0%} of the surface is burnt out; shorten the exposure or dim the lamp"

    def _submit(self, window: Window, pixels: Image) -> None:
        if self._pool is None:
            self._take(window, self._inspect(pixels))
        else:
            self._in_flight.append((window, self._pool.submit(self._inspect, pixels)))
            self._collect(_MOST_IN_FLIGHT)

    def _collect(self, may_remain: int) -> None:
        while self._in_flight and (len(self._in_flight) > may_remain or self._in_flight[0][1].done()):
            window, future = self._in_flight.popleft()
            self._take(window, future.result())

    def _take(self, window: Window, result: Inspection) -> None:
        self._seams.add(window, result.findings)
        self._score = max(self._score, result.score)
        self._label = result.label
        self._unseen = self._unseen or result.unseen


def _on_grid(length_px: float) -> int:
    return math.ceil(length_px / _GRID_PX) * _GRID_PX
