"""A frame, reduced to what its travel is measured from."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from flawline.imaging.shift import Signature, row_changes, shift_px
from flawline.tracking.background import STRONG, Background, Labels
from flawline.tracking.view import View
from flawline.types import Frame, Image

_TEXTURE_LIMIT, _NO_LIMIT = 10, 255
_BLOCK_PX = 8
_SHORTEST_FACE_MM = 28.0  # shorter things lie on the belt, or are part of it


@dataclass(frozen=True, eq=False)
class Look:
    """Nothing is worked out before it is asked for."""

    frame: Frame
    background: Background
    drift_gain: float = 1.0

    @property
    def view(self) -> View:
        return self.background.view

    @property
    def unnoticed_px(self) -> int:
        """A piece that has come no further into the view has no face yet."""
        return (self._shortest_blocks // 2 + 2) * _BLOCK_PX

    @cached_property
    def face_rows(self) -> np.ndarray:
        """Every eighth row that crosses a piece."""
        return np.flatnonzero(self._face.any(axis=1)) * _BLOCK_PX

    @property
    def entered_px(self) -> int:
        """How far a piece reaches into the view from the bottom."""
        empty = np.flatnonzero(~self._face.any(axis=1))
        return int(len(self._face) - 1 - empty[-1]) * _BLOCK_PX if empty.size else self.view.height_px

    @property
    def may_show_chips_only(self) -> bool:
        return self.face_rows.size < 1.5 * self._shortest_blocks

    def face_step_px(self, after: "Look", expected_px: float) -> float | None:
        """A face is nearer to the camera than the belt, so it moves faster; only its own step gives its length."""
        moved_px = shift_px(self._texture, after._texture, expected_px)
        if moved_px is None:
            moved_px = shift_px(self._broad_texture, after._broad_texture, expected_px)
        return shift_px(self._ends, after._ends) if moved_px is None else moved_px

    def belt_step_px(self, after: "Look", expected_px: float) -> float | None:
        return shift_px(self._belt, after._belt, expected_px)

    def shares_a_piece_with(self, after: "Look") -> bool:
        """Not so if all that it shows is about to leave, and all that `after` shows has just come."""
        if not (self.face_rows.size and after.face_rows.size):
            return False
        return bool(self.face_rows[-1] >= min(after.face_rows[0], self.view.height_px / 2))

    @cached_property
    def _overview(self) -> Image:
        return self.view.overview[0].apply(self.frame.pixels, drift_gain=self.drift_gain)

    @cached_property
    def _grey(self) -> np.ndarray:
        return cv2.cvtColor(self._overview, cv2.COLOR_BGR2GRAY)

    @property
    def _shortest_blocks(self) -> int:
        return int(min(_SHORTEST_FACE_MM / self.view.mm_per_px, self.view.height_px / 4) / _BLOCK_PX) // 2 * 2 + 1

    @cached_property
    def _face(self) -> Labels:
        """Blocks x columns. What is clearly unlike the belt or, where little is, all that is unlike it."""
        count = self.view.height_px // _BLOCK_PX
        blocks = cv2.resize(
            self._overview[: count * _BLOCK_PX], None, fx=1, fy=1 / _BLOCK_PX, interpolation=cv2.INTER_AREA
        )
        labels = self.background.classify(blocks, np.arange(count) * _BLOCK_PX + 4, self.view.overview[1])
        body = np.ones((self._shortest_blocks, 3), np.uint8)
        strong, any_unlike = (
            cv2.morphologyEx(cv2.medianBlur(cells.view(np.uint8), 3), cv2.MORPH_OPEN, body)
            for cells in (labels == STRONG, labels > 0)
        )
        return strong if 4 * cv2.countNonZero(strong) >= cv2.countNonZero(any_unlike) else any_unlike

    @cached_property
    def _texture(self) -> Signature:
        return self._of_face(self._grey, _TEXTURE_LIMIT)

    @cached_property
    def _broad_texture(self) -> Signature:
        """Ten times the work, but it bears a piece that slides sideways, and noise."""
        grey = cv2.cvtColor(self.view.lane[0].apply(self.frame.pixels, drift_gain=self.drift_gain), cv2.COLOR_BGR2GRAY)
        return self._of_face(cv2.resize(grey, self._grey.shape[::-1], interpolation=cv2.INTER_AREA), _TEXTURE_LIMIT)

    @cached_property
    def _ends(self) -> Signature:
        return self._of_face(self._grey, _NO_LIMIT)

    def _of_face(self, grey: np.ndarray, limit: float) -> Signature:
        left, _, width, _ = cv2.boundingRect(self._face)
        changes = row_changes(grey[:, left : left + width], limit)
        with_ends = cv2.dilate(self._face[:, left : left + width], np.ones((3, 1), np.uint8))
        changes *= cv2.resize(cv2.transpose(with_ends), changes.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return Signature.of(changes, left)

    @cached_property
    def _belt(self) -> Signature:
        """Of the middle only, and without the rims of rollers: both they and the rails stand still."""
        width = self._grey.shape[1]
        changes = row_changes(self._grey[:, width // 4 : width - width // 4], _TEXTURE_LIMIT)
        if self.view.has_rollers:
            changes -= changes.mean(axis=0)
        return Signature.of(changes)
