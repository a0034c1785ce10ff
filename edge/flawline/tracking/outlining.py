"""Places a piece's outline to the pixel, strip by strip, and feeds the bands to its inspection."""

from dataclasses import replace

import cv2
import numpy as np

from flawline.inspection.piece import Piece
from flawline.inspection.piece_image import PieceImage, unseen_if
from flawline.inspection.pipeline import Inspecting, PieceInspection
from flawline.tracking.background import CELL_PX
from flawline.tracking.events import Arrival
from flawline.tracking.joints import JointWatch
from flawline.tracking.segmentation import OWN_ROWS, Segmented
from flawline.tracking.strip import Strip
from flawline.tracking.view import View
from flawline.types import Mask

_MOST_OVERHANG_MM, _LONGEST_SHADOW_MM = 10.0, 20.0
_BEYOND_THE_SIDE = "it reaches beyond the side of the view; guide it, or set the profile's lane"
_DARK_END = "one end is too like the belt in colour to be judged"
_BUTTED = "two pieces seem to touch end to end; leave space between them"


class Outlining:
    """It shares no state with tracking, so it may run on another thread, one call after another."""

    def __init__(self, inspecting: Inspecting, view: View, chip_px: float) -> None:
        self.arrival: Arrival | None = None  # set when the first row goes to inspection
        self._view, self._chip_px = view, chip_px
        self._inspection = PieceInspection(inspecting, view.scale)
        self._joints = JointWatch(round(chip_px / CELL_PX)) if inspecting.is_rectangle else None
        self._unseen: str | None = None
        self._blank: list[PieceImage] = []  # rows without material, which count only if more follows
        self._last: Strip | None = None
        self._slid_px = 0.0
        self._overhang_px = self._faint_px = 0

    def add(self, segmented: Segmented, occupied: Mask, stands_out: bool) -> None:
        """The faint cells of a piece that `stands_out` from the belt are shadow or a dark band, and no material."""
        cells = segmented.without_faint(occupied) if stands_out else occupied
        strip, mask = segmented.strip, segmented.mask_of(cells)
        is_occupied = occupied[OWN_ROWS].any(axis=1).repeat(CELL_PX)
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        if self._last and height:
            self._slid_px += strip.slide_px(self._last, slice(left, left + width))
        self._last = strip
        if self._joints:
            self._joints.add(segmented.colours[OWN_ROWS], cells[OWN_ROWS])

        def band(start: int, end: int) -> PieceImage:
            unseen = unseen_if(strip.unseen, end - start)
            return PieceImage(
                strip.pixels[start:end], mask[start:end], self._view.scale, "front", unseen, self._slid_px
            )

        if not height:
            self._faint_px += int(is_occupied.sum())
            self._blank += [band(0, len(mask))] if self.arrival else []
            return
        if not self.arrival:
            self._check_end(self._faint_px + int(is_occupied[:top].sum()))
            self.arrival = Arrival((strip.top_px + top) * self._view.mm_per_px, strip.time_s)
        self._feed(band(0 if self._inspection.fed_px else top, top + height))
        self._blank = [band(top + height, len(mask))] if top + height < len(mask) else []
        self._faint_px = int(is_occupied[top + height :].sum())
        if left == 0 or left + width == mask.shape[1]:
            self._check_sides(mask)

    def skip(self, row_count: int, reason: str) -> None:
        self._feed(PieceImage.missing(row_count, self._view.lane_width_px, self._view.scale, reason))

    def finish(self, unseen: str | None) -> Piece:
        assert self.arrival
        self._check_end(self._faint_px)
        self._inspection.flush()  # so that the last tile is inspected while the joints are looked for
        unseen = unseen or self._unseen or (_BUTTED if self._joints and self._joints.has_joint() else None)
        piece = self.arrival.piece(self._inspection.finish(unseen))
        return replace(piece, booked_mm=self._inspection.fed_px * self._view.mm_per_px)

    def _feed(self, band: PieceImage) -> None:
        for each in (*self._blank, band):
            self._inspection.feed(each)
        self._blank = []

    def _check_end(self, faint_px: int) -> None:
        """A short faint span beyond an end is its shadow."""
        if faint_px >= max(self._chip_px, _LONGEST_SHADOW_MM / self._view.mm_per_px):
            self._unseen = self._unseen or _DARK_END

    def _check_sides(self, mask: Mask) -> None:
        """The side of a lane inside the frame is a fence, which pieces may touch."""
        (left, right), frame_width = self._view.lane_px, self._view.frame_correction.size_px[0]
        self._overhang_px += int(((mask[:, 0] & (left == 0)) | (mask[:, -1] & (right == frame_width))).sum())
        if self._overhang_px * self._view.mm_per_px >= _MOST_OVERHANG_MM:
            self._unseen = self._unseen or _BEYOND_THE_SIDE
