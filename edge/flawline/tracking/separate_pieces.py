"""Finds where each piece begins and ends, by the belt that shows between them."""

from itertools import pairwise

import numpy as np

from flawline.imaging.presence import NARROWEST_PX, piece_edges, piece_mask
from flawline.inspection.piece_image import PieceImage, unseen_if
from flawline.inspection.pipeline import Inspecting, PieceInspection
from flawline.tracking.events import Arrival, Event
from flawline.tracking.faint_things import FaintThings
from flawline.tracking.settings import PieceSettings
from flawline.tracking.view import View
from flawline.types import Image


class _OpenPiece:
    def __init__(self, inspection: PieceInspection, arrival: Arrival, unseen: str | None) -> None:
        self.inspection = inspection
        self.arrival = arrival
        self.unseen = unseen
        self.announced = False
        self.overhang_px = 0
        self.held: list[PieceImage] = []  # rows of belt, or of a dark band if the piece goes on

    def take_in_held(self) -> None:
        for band in self.held:
            self.inspection.feed(band)
        self.held.clear()


class SeparatePieces:
    def __init__(self, settings: PieceSettings, inspecting: Inspecting, view: View) -> None:
        self._settings, self._inspecting, self._view = settings, inspecting, view
        self._spacing_px = max(round(settings.least_spacing_mm / view.mm_per_px), 1)
        self._open: _OpenPiece | None = None
        self._faint = FaintThings(settings.longest_mm / view.mm_per_px)
        self._bare_px = 0
        self.saw_something_faint = False
        self._blind_until: tuple[int, str] | None = None

    @property
    def between_pieces(self) -> bool:
        return self._open is None

    @property
    def just_blind(self) -> bool:
        return self._blind_until is not None

    def bare_until_px(self, frontier_px: int) -> int:
        """Where the belt that is dealt with and holds no open piece ends."""
        return round(self._open.arrival.belt_mm / self._view.mm_per_px) if self._open else frontier_px

    def feed(self, top_px: int, rows: Image, time_s: float, unseen: str | None) -> list[Event]:
        edges = piece_edges(rows, self._view.lane[1], NARROWEST_PX)
        present = edges[:, 1] > 0
        events: list[Event] = []
        self._bare_px = 0 if present.any() else self._bare_px + len(rows)
        # Next to a piece lies its shadow.
        is_bare = not unseen and self._bare_px >= len(rows) + 2 * self._spacing_px
        self.saw_something_faint = is_bare and self._faint.are_in(rows)
        for start, end in pairwise([0, *(np.flatnonzero(present[1:] != present[:-1]) + 1).tolist(), len(rows)]):
            if not (present[start] or self._open):
                continue
            mask = piece_mask(rows[start:end], self._view.lane[1], edges[start:end])
            band = PieceImage(rows[start:end], mask, self._view.scale, unseen=unseen_if(unseen, end - start))
            if present[start]:
                events += self._extend(top_px + start, band, edges[start:end], time_s)
            elif self._open:
                held = self._open.held
                held.append(band)
                if sum(len(each.pixels) for each in held) >= self._spacing_px:
                    events += self.finish(next((span.reason for each in held for span in each.unseen), None))
        if unseen:
            self._blind_until = top_px + len(rows), unseen
        elif self._blind_until and top_px + len(rows) - self._blind_until[0] >= self._spacing_px:
            self._blind_until = None
        return events

    def skip(self, top_px: int, row_count: int, time_s: float, reason: str) -> list[Event]:
        self._blind_until = top_px + row_count, reason
        if self._open is None:
            return []
        if row_count > 2 * self._view.height_px:  # what comes after so long is hardly the same piece
            return self.finish(reason)
        self._open.unseen = self._open.unseen or reason
        self._open.take_in_held()
        if row_count:
            self._open.inspection.feed(
                PieceImage.missing(row_count, self._view.lane_width_px, self._view.scale, reason)
            )
        return []

    def finish(self, reason: str | None) -> list[Event]:
        """Close the open piece; with a reason, its end was not seen."""
        piece, self._open = self._open, None
        if piece is None or not (piece.announced or piece.unseen or reason):
            return []
        record = piece.arrival.piece(piece.inspection.finish(piece.unseen or reason))
        return [record] if piece.announced else [piece.arrival, record]

    def _extend(self, top_px: int, band: PieceImage, edges: np.ndarray, time_s: float) -> list[Event]:
        piece = self._open = self._open or self._begin(top_px, time_s)
        piece.take_in_held()
        piece.inspection.feed(band)
        piece.overhang_px += self._rows_at_the_frame_edge(edges)
        if piece.overhang_px >= self._spacing_px:
            piece.unseen = piece.unseen or "it reaches beyond the side of the view; guide it, or set the profile's lane"
        length_mm = piece.inspection.fed_px * self._view.mm_per_px
        if length_mm > self._settings.longest_mm:
            reason = f"no end after {self._settings.longest_mm:g} mm; leave space between pieces, or calibrate the belt"
            self._blind_until = top_px + len(edges), reason
            return self.finish(reason)
        if piece.announced or length_mm < self._settings.shortest_mm:
            return []
        piece.announced = True
        return [piece.arrival]

    def _rows_at_the_frame_edge(self, edges: np.ndarray) -> int:
        """The edge of a lane inside the frame is a fence, which pieces may touch."""
        lane_left = self._view.lane_px[0]
        frame_width = self._view.frame_correction.size_px[0]
        return int(((edges[:, 0] + lane_left == 0) | (edges[:, 1] + lane_left == frame_width)).sum())

    def _begin(self, top_px: int, time_s: float) -> _OpenPiece:
        began_unseen = self._blind_until and top_px - self._blind_until[0] < self._spacing_px
        reason = self._blind_until[1] if self._blind_until and began_unseen else None
        arrival = Arrival(top_px * self._view.mm_per_px, time_s)
        return _OpenPiece(PieceInspection(self._inspecting, self._view.scale), arrival, reason)
