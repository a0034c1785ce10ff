"""Follows each piece from strip to strip by connected components, so that pieces may lie side by side."""

import numpy as np

from flawline.imaging.outlines import shapes
from flawline.inspection.pipeline import Inspecting
from flawline.tracking.background import CELL_PX, Background
from flawline.tracking.events import LineEvent
from flawline.tracking.open_piece import OpenPiece
from flawline.tracking.segmentation import MARGIN_CELLS, Segmented, Segmenter
from flawline.tracking.settings import PieceSettings
from flawline.tracking.strip import Strip
from flawline.types import Mask

_SHARED_ROWS = 2 * MARGIN_CELLS  # of cells, between one strip and the next


class SeparatePieces:
    def __init__(self, settings: PieceSettings, inspecting: Inspecting, background: Background) -> None:
        self._settings, self._inspecting, self._view = settings, inspecting, background.view
        self._background = background
        self._shortest_mm = settings.shortest_piece_mm(inspecting.is_rectangle)
        self._spacing_px = settings.least_spacing_mm / self._view.mm_per_px
        self._segmenter = Segmenter(background, self._shortest_mm, settings.least_spacing_mm, inspecting.is_rectangle)
        self._open: dict[OpenPiece, Mask] = {}  # with where each lies in the rows that the next strip shares
        self._announced: set[OpenPiece] = set()
        self._just_cut = False  # an endless piece runs on into the next strip
        self._blind_until: tuple[int, str] | None = None

    @property
    def between_pieces(self) -> bool:
        return not self._open and not self._just_cut

    @property
    def just_blind(self) -> bool:
        return self._blind_until is not None

    @property
    def saw_something_faint(self) -> bool:
        return self._segmenter.saw_something_faint

    @property
    def verdict_lag_px(self) -> int:
        """So much belt must be seen after a piece before it is judged."""
        return self._segmenter.lookahead_px

    def known_until_px(self, frontier_px: int) -> int:
        """Every piece above this has been announced."""
        tops = [piece.top_px for piece in self._open if piece not in self._announced]
        return min([*tops, *(strip.top_px for strip in self._segmenter.waiting), frontier_px])

    def bare_until_px(self, frontier_px: int) -> float:
        """Where the belt that is dealt with and holds no open piece ends."""
        return min([*(piece.top_px for piece in self._open), frontier_px])

    def withdraw(self) -> list[Strip]:
        """The strips that no piece has yet been looked for in."""
        return self._segmenter.withdraw()

    def feed(self, strip: Strip) -> list[LineEvent]:
        return [event for segmented in self._segmenter.feed(strip) for event in self._follow(segmented)]

    def skip(self, top_px: int, row_count: int, time_s: float, reason: str) -> list[LineEvent]:
        events = self._flush()
        self._blind_until = top_px + row_count, reason
        if row_count > 2 * self._view.height_px:  # what comes after so long is hardly the same piece
            return events + self.finish(reason)
        for piece in self._open:
            piece.skip(row_count, reason)
        return events + self._arrivals()

    def finish(self, reason: str) -> list[LineEvent]:
        """The ends of the pieces that are still open were not seen."""
        events = self._flush()
        return events + self._close(list(self._open), reason)

    def _flush(self) -> list[LineEvent]:
        return [event for segmented in self._segmenter.flush() for event in self._follow(segmented)]

    def _follow(self, segmented: Segmented) -> list[LineEvent]:
        strip, owned = segmented.strip, self._share_out(segmented)
        for piece, joined in owned.items():
            piece.add(segmented, joined & segmented.things)
            self._open[piece] = joined[-_SHARED_ROWS:]
        ended = [piece for piece in self._open if piece not in owned or not owned[piece][-MARGIN_CELLS:].any()]
        endless = [piece for piece in owned if piece not in ended and self._is_endless(piece)]
        events = self._arrivals() + self._close(ended, None)
        self._just_cut = bool(endless)
        if endless:
            reason = f"no end after {self._settings.longest_mm:g} mm; leave space between pieces, or clean the belt"
            events += self._close(endless, reason)
            self._blind_until = strip.bottom_px, reason
        elif strip.unseen:
            self._blind_until = strip.bottom_px, strip.unseen
        elif self._blind_until and strip.bottom_px - self._blind_until[0] >= self._spacing_px:
            self._blind_until = None
        return events

    def _share_out(self, segmented: Segmented) -> dict[OpenPiece, Mask]:
        """The cells of each piece in this strip. What joins on to no open piece begins a new one."""
        owned: dict[OpenPiece, Mask] = {}
        for (left, top, right, bottom), shape in sorted(shapes(segmented.joined), key=lambda each: each[0][1::-1]):
            cells = np.zeros_like(segmented.joined)
            cells[top:bottom, left:right] = shape
            owners = [piece for piece, shared in self._open.items() if (shared & cells[:_SHARED_ROWS]).any()]
            if not owners and cells[MARGIN_CELLS:].any():
                owners = [self._begin(segmented.strip, cells)]
            owners.sort(key=lambda piece: piece.arrival is None)
            while len(owners) > 1 and not owners[-1].arrival:
                leg = owners.pop()
                owners[0].absorb(leg)
                self._open[owners[0]] = self._open[owners[0]] | self._open.pop(leg)
                cells |= owned.pop(leg, False)
            for piece, part in zip(owners, self._divide(cells, owners), strict=True):
                owned[piece] = owned.get(piece, False) | part
        return owned

    def _divide(self, cells: Mask, owners: list[OpenPiece]) -> list[Mask]:
        """Where pieces under inspection touch, each column goes to the one that lay nearest to it."""
        if len(owners) < 2:
            return [cells] * len(owners)
        columns = np.arange(cells.shape[1])
        spans = [columns[self._open[piece].any(axis=0)][[0, -1]] for piece in owners]
        nearest = np.argmin([np.maximum(left - columns, columns - right) for left, right in spans], axis=0)
        for piece in owners:
            piece.touches((len(cells) - _SHARED_ROWS) * CELL_PX)
        return [cells & (nearest == index) for index in range(len(owners))]

    def _begin(self, strip: Strip, cells: Mask) -> OpenPiece:
        unseen = None
        if self._blind_until:
            top_px = strip.top_px + (int(cells.any(axis=1).argmax()) - MARGIN_CELLS) * CELL_PX
            unseen = self._blind_until[1] if top_px - self._blind_until[0] < self._spacing_px else None
        return OpenPiece(self._inspecting, self._background, self._shortest_mm, strip, unseen)

    def _is_endless(self, piece: OpenPiece) -> bool:
        start_mm = piece.arrival.belt_mm if piece.arrival else piece.top_px * self._view.mm_per_px
        return piece.bottom_px * self._view.mm_per_px - start_mm > self._settings.longest_mm

    def _arrivals(self) -> list[LineEvent]:
        new = [piece for piece in self._open if piece.arrival and piece not in self._announced]
        self._announced.update(new)
        return [piece.arrival for piece in new if piece.arrival]

    def _close(self, pieces: list[OpenPiece], reason: str | None) -> list[LineEvent]:
        events: list[LineEvent] = []
        for piece in pieces:
            del self._open[piece]
            if (record := piece.close(reason)) and piece.arrival:
                events += [record] if piece in self._announced else [piece.arrival, record]
            self._announced.discard(piece)
        return events
