"""A piece whose end has not yet gone by: its strips, on their way to inspection."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from flawline.inspection.piece import Piece
from flawline.inspection.pipeline import Inspecting
from flawline.tracking.background import CELL_PX, Background
from flawline.tracking.events import Arrival
from flawline.tracking.outlining import Outlining
from flawline.tracking.segmentation import LARGEST_CHIP_MM, OWN_ROWS, Segmented
from flawline.tracking.strip import Strip
from flawline.types import Mask

_SAMPLES = np.s_[::2, ::4]
_HELD_LENGTHS = 4  # of the largest chip
_MOST_QUEUED_STRIPS = 4
_TOUCHING = "two pieces touch; leave space between them"


class OpenPiece:
    """Its first strips are held back, until it is known to be no debris and no leg of another piece."""

    def __init__(
        self, inspecting: Inspecting, background: Background, shortest_mm: float, first: Strip, unseen: str | None
    ) -> None:
        self.top_px = self.bottom_px = first.top_px
        self.unseen = unseen
        self._background, view = background, background.view
        self._least_length_px = shortest_mm / view.mm_per_px
        self._chip_px = min(shortest_mm, LARGEST_CHIP_MM) / view.mm_per_px
        self._outlining, self._thread = Outlining(inspecting, view, self._chip_px), inspecting.outline_thread
        self._queued: deque[Future[None]] = deque()
        self._held: dict[Segmented, Mask] = {}
        self._stands_out: bool | None = None
        self._touching_px = 0

    @property
    def arrival(self) -> Arrival | None:
        return self._outlining.arrival

    def add(self, segmented: Segmented, cells: Mask) -> None:
        self._held[segmented] = cells
        self.bottom_px = segmented.strip.bottom_px
        self.unseen = self.unseen or (segmented.strip.unseen if cells[OWN_ROWS].any() else None)
        if self.arrival or self.bottom_px - self.top_px >= max(
            _HELD_LENGTHS * self._chip_px, 2 * self._least_length_px
        ):
            self._release()

    def absorb(self, other: "OpenPiece") -> None:
        """`other` has no arrival yet."""
        if self.arrival and not other._is_debris():
            self.unseen = self.unseen or _TOUCHING
        elif not self.arrival:
            held = self._held | other._held
            for each in self._held.keys() & other._held.keys():
                held[each] = self._held[each] | other._held[each]
            self._held = dict(sorted(held.items(), key=lambda item: item[0].strip.top_px))
            self.top_px, self.unseen = min(self.top_px, other.top_px), self.unseen or other.unseen

    def touches(self, row_count: int) -> None:
        """A chip or a shadow may join two pieces for a moment."""
        self._touching_px += row_count
        if self._touching_px > 3 * self._chip_px:
            self.unseen = self.unseen or _TOUCHING

    def skip(self, row_count: int, reason: str) -> None:
        self.unseen = self.unseen or reason
        self._release()
        self.bottom_px += row_count
        if self.arrival and row_count:
            self._in_turn(partial(self._outlining.skip, row_count, reason))

    def close(self, reason: str | None = None) -> Piece | Future[Piece] | None:
        """None for debris. With a reason, its end was not seen."""
        self.unseen = self.unseen or reason
        if not self.arrival and self._is_debris():
            return None
        self._release()
        if not self.arrival:
            return None
        return self._thread.submit(self._finish) if self._thread else self._finish()

    def _finish(self) -> Piece:
        for done in self._queued:
            done.result()
        return self._outlining.finish(self.unseen)

    def _in_turn(self, work: Callable[[], None]) -> None:
        """Until the arrival is known, tracking needs the result at once."""
        if not (self._thread and self.arrival):
            work()
            return
        self._queued.append(self._thread.submit(work))
        while self._queued and (len(self._queued) > _MOST_QUEUED_STRIPS or self._queued[0].done()):
            self._queued.popleft().result()

    def _is_debris(self) -> bool:
        """Too short, or a few chips that touch. A little of something large counts if the rest went by unseen."""
        cells = np.concatenate([cells[OWN_ROWS] for cells in self._held.values()] or [np.zeros((1, 1), bool)])
        chip = self._chip_px / CELL_PX
        length, area = _count(cells.any(axis=1)), _count(cells)
        if self.unseen and _count(cells.any(axis=0)) >= chip:
            return False
        return length * CELL_PX < self._least_length_px or (length < 3 * chip and area < 0.6 * chip**2)

    def _release(self) -> None:
        held, self._held = self._held, {}
        if held and self._stands_out is None:
            self._stands_out = self._is_clear_of_the_belt(held)
        for segmented, cells in held.items():
            self._in_turn(partial(self._outlining.add, segmented, cells, bool(self._stands_out)))

    def _is_clear_of_the_belt(self, held: dict[Segmented, Mask]) -> bool:
        colours = np.concatenate(
            [each.colours[_SAMPLES][cells[_SAMPLES] > each.off_colour[_SAMPLES]] for each, cells in held.items()]
        )
        faint = sum(_count(each.faint[_SAMPLES] & cells[_SAMPLES]) for each, cells in held.items())
        return 2 * faint < len(colours) and self._background.stands_out(np.sort(colours, axis=0)[len(colours) // 2])


def _count(cells: ArrayLike) -> int:
    return int(np.count_nonzero(cells))
