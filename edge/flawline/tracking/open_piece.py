"""A piece whose end has not yet gone by: its strips, on their way to inspection."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flawline.inspection.piece import Piece
from flawline.inspection.piece_image import PieceImage, unseen_if
from flawline.inspection.pipeline import Inspecting, PieceInspection
from flawline.tracking.background import CELL_PX, Background
from flawline.tracking.events import Arrival
from flawline.tracking.joints import JointWatch
from flawline.tracking.segmentation import LARGEST_CHIP_MM, MARGIN_CELLS, Segmented
from flawline.tracking.strip import Strip
from flawline.types import Mask

_OWN_ROWS = slice(MARGIN_CELLS, -MARGIN_CELLS)
_SAMPLES = np.s_[::2, ::4]
_HELD_LENGTHS = 4  # of the largest chip
_MOST_OVERHANG_MM, _LONGEST_SHADOW_MM = 10.0, 20.0
_BEYOND_THE_SIDE = "it reaches beyond the side of the view; guide it, or set the profile's lane"
_DARK_END = "one end is too like the belt in colour to be judged"
_BUTTED = "two pieces seem to touch end to end; leave space between them"
_TOUCHING = "two pieces touch; leave space between them"


class OpenPiece:
    """Its first strips are held back, until it is known to be no debris and no leg of another piece."""

    def __init__(
        self, inspecting: Inspecting, background: Background, shortest_mm: float, first: Strip, unseen: str | None
    ) -> None:
        self.top_px = self.bottom_px = first.top_px
        self.unseen = unseen
        self.arrival: Arrival | None = None  # set when its first row goes to inspection
        self._background, view = background, background.view
        self._view, self._least_length_px = view, shortest_mm / view.mm_per_px
        self._chip_px = min(shortest_mm, LARGEST_CHIP_MM) / view.mm_per_px
        self._inspection = PieceInspection(inspecting, view.scale)
        self._joints = JointWatch(round(self._chip_px / CELL_PX)) if inspecting.is_rectangle else None
        self._held: dict[Segmented, Mask] = {}
        self._stands_out: bool | None = None  # then its faint cells are shadow or a dark band, and no material
        self._blank: list[PieceImage] = []  # rows without material, which count only if more follows
        self._last: Strip | None = None
        self._slid_px = 0.0
        self._overhang_px = self._touching_px = self._faint_px = 0

    def add(self, segmented: Segmented, cells: Mask) -> None:
        self._held[segmented] = cells
        self.bottom_px = segmented.strip.bottom_px
        self.unseen = self.unseen or (segmented.strip.unseen if cells[_OWN_ROWS].any() else None)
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
            self._feed(PieceImage.missing(row_count, self._view.lane_width_px, self._view.scale, reason))

    def close(self, reason: str | None = None) -> Piece | None:
        """None for debris. With a reason, its end was not seen."""
        self.unseen = self.unseen or reason
        if not self.arrival and self._is_debris():
            return None
        self._release()
        if not self.arrival:
            return None
        self._check_end(self._faint_px)
        if not self.unseen and self._joints and self._joints.has_joint():
            self.unseen = _BUTTED
        piece = self.arrival.piece(self._inspection.finish(self.unseen))
        return replace(piece, booked_mm=self._inspection.fed_px * self._view.mm_per_px)

    def _is_debris(self) -> bool:
        """Too short, or a few chips that touch. A little of something large counts if the rest went by unseen."""
        cells = np.concatenate([cells[_OWN_ROWS] for cells in self._held.values()] or [np.zeros((1, 1), bool)])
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
            material = segmented.without_faint(cells) if self._stands_out else cells
            self._take(segmented, material, cells[_OWN_ROWS].any(axis=1).repeat(CELL_PX))

    def _is_clear_of_the_belt(self, held: dict[Segmented, Mask]) -> bool:
        colours = np.concatenate([each.colours[_SAMPLES][cells[_SAMPLES]] for each, cells in held.items()])
        faint = sum(_count(each.faint[_SAMPLES] & cells[_SAMPLES]) for each, cells in held.items())
        return 2 * faint < len(colours) and self._background.stands_out(np.sort(colours, axis=0)[len(colours) // 2])

    def _take(self, segmented: Segmented, cells: Mask, is_occupied: Mask) -> None:
        strip, mask = segmented.strip, segmented.mask_of(cells)
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        if self._last and height:
            self._slid_px += strip.slide_px(self._last, slice(left, left + width))
        self._last = strip
        if self._joints:
            self._joints.add(segmented.colours[_OWN_ROWS], cells[_OWN_ROWS])

        def band(start: int, end: int) -> PieceImage:
            unseen = unseen_if(strip.unseen, end - start)
            return PieceImage(
                strip.pixels[start:end], mask[start:end], self._view.scale, "front", unseen, self._slid_px
            )

        if not height:
            self._faint_px += _count(is_occupied)
            self._blank += [band(0, len(mask))] if self.arrival else []
            return
        if not self.arrival:
            self._check_end(self._faint_px + _count(is_occupied[:top]))
            self.arrival = Arrival((strip.top_px + top) * self._view.mm_per_px, strip.time_s)
        self._feed(band(0 if self._inspection.fed_px else top, top + height))
        self._blank = [band(top + height, len(mask))] if top + height < len(mask) else []
        self._faint_px = _count(is_occupied[top + height :])
        self._check_sides(mask)

    def _feed(self, band: PieceImage) -> None:
        for each in (*self._blank, band):
            self._inspection.feed(each)
        self._blank = []

    def _check_end(self, faint_px: int) -> None:
        """A short faint span beyond an end is its shadow."""
        if faint_px >= max(self._chip_px, _LONGEST_SHADOW_MM / self._view.mm_per_px):
            self.unseen = self.unseen or _DARK_END

    def _check_sides(self, mask: Mask) -> None:
        """The side of a lane inside the frame is a fence, which pieces may touch."""
        (left, right), frame_width = self._view.lane_px, self._view.frame_correction.size_px[0]
        self._overhang_px += _count((mask[:, 0] & (left == 0)) | (mask[:, -1] & (right == frame_width)))
        if self._overhang_px * self._view.mm_per_px >= _MOST_OVERHANG_MM:
            self.unseen = self.unseen or _BEYOND_THE_SIDE


def _count(cells: ArrayLike) -> int:
    return int(np.count_nonzero(cells))
