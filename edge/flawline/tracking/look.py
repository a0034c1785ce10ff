"""A frame, reduced to what its travel is measured from: a coarse map of the faces, and a few tracks along them."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from flawline.imaging.shift import Signature, row_changes, shift_px
from flawline.tracking.background import BELT, STRONG, Background, Labels, like
from flawline.tracking.view import View
from flawline.types import Floats, Frame, Image

_TEXTURE_LIMIT, _NO_LIMIT = 8, 255
_FEW_TRACKS = 8
_MAP_ROWS = 64
_SHORTEST_FACE_MM = 28.0  # shorter things lie on the belt, or are part of it


@dataclass(frozen=True)
class _Tracks:
    """Which columns of the overview to compare, and how."""

    columns: range
    on_face: bool
    limit: float = _TEXTURE_LIMIT

    def fewer(self) -> "_Tracks":
        step = -(-len(self.columns) // _FEW_TRACKS)
        return _Tracks(self.columns[step // 2 :: step], self.on_face)


@dataclass(frozen=True, eq=False)
class Look:
    """Nothing is worked out before it is asked for."""

    frame: Frame
    background: Background
    drift_gain: float = 1.0
    _signatures: dict[_Tracks, Signature] = field(default_factory=dict)
    _shifts_px: dict[tuple[float, _Tracks, float], float | None] = field(default_factory=dict)  # from earlier frames

    @property
    def view(self) -> View:
        return self.background.view

    @property
    def unnoticed_px(self) -> int:
        """A piece that has come no further into the view has no face yet."""
        gap = self.view.gap_rows
        return (self._shortest_rows // 2 + 2) * self._row_step + (self.view.height_px - gap.stop if gap else 0)

    @cached_property
    def face_rows(self) -> np.ndarray:
        """Those of the sampled rows that cross a piece."""
        return np.flatnonzero(self._face.any(axis=1)) * self._row_step

    @property
    def entered_px(self) -> int:
        """How far a piece reaches into the view from the bottom."""
        if not self._face[-1].any():
            return 0
        empty = np.flatnonzero(~self._face.any(axis=1))
        return int(len(self._face) - 1 - empty[-1]) * self._row_step if empty.size else self.view.height_px

    @property
    def into_gap_px(self) -> int:
        """How far, at the most, a piece has come into the gap between rollers, where its rows are taken."""
        gap = self.view.gap_rows
        into_px = self.entered_px - (self.view.height_px - gap.stop) if gap else 0
        return into_px + 3 * self._row_step if into_px > 0 else 0

    @property
    def may_show_chips_only(self) -> bool:
        return self.face_rows.size < 1.5 * self._shortest_rows

    def shares_a_piece_with(self, after: "Look") -> bool:
        """Not so if all that it shows is about to leave, and all that `after` shows has just come."""
        if not (self.face_rows.size and after.face_rows.size):
            return False
        return bool(self.face_rows[-1] >= min(after.face_rows[0], self.view.height_px / 2))

    def face_step_px(self, after: "Look", expected_px: float) -> float | None:
        """A face is nearer to the camera than the belt, so it moves faster; only its own step gives its length."""
        left, _, width, _ = cv2.boundingRect(self._face | after._face)
        tracks = _Tracks(range(left, left + width), on_face=True)
        moved_px = self._step_px(after, tracks, expected_px)
        return self._shift_px(after, _Tracks(tracks.columns, True, _NO_LIMIT), 0) if moved_px is None else moved_px

    def belt_step_px(self, after: "Look", expected_px: float) -> float | None:
        """From the middle only, since rails stand still."""
        width = self._face.shape[1]
        return self._step_px(after, _Tracks(range(width // 4, width - width // 4), on_face=False), expected_px)

    def _step_px(self, after: "Look", tracks: _Tracks, expected_px: float) -> float | None:
        """A few tracks are enough to confirm that the belt runs on steadily. Anything else takes them all."""
        moved_px = self._shift_px(after, tracks.fewer(), expected_px)
        if moved_px is not None and abs(moved_px - expected_px) < 1 + abs(expected_px) / 10:
            return moved_px
        return self._shift_px(after, tracks, expected_px)

    def _shift_px(self, after: "Look", tracks: _Tracks, expected_px: float) -> float | None:
        if (key := (self.frame.time_s, tracks, expected_px)) not in after._shifts_px:
            after._shifts_px[key] = shift_px(self._signature(tracks), after._signature(tracks), expected_px)
        return after._shifts_px[key]

    def _signature(self, tracks: _Tracks) -> Signature:
        if tracks not in self._signatures:
            self._signatures[tracks] = Signature.of(self._changes(tracks))
        return self._signatures[tracks]

    def _changes(self, tracks: _Tracks) -> Floats:
        columns = np.array(tracks.columns)
        changes = row_changes(self.view.tracks.sample(self.frame.pixels, columns), tracks.limit)
        if tracks.on_face and not self._face[:, columns].all():
            with_ends = cv2.dilate(self._face[:, columns], np.ones((3, 1), np.uint8))
            changes *= cv2.resize(cv2.transpose(with_ends), changes.shape[::-1], interpolation=cv2.INTER_NEAREST)
        elif self.view.has_rollers and not tracks.on_face:  # their rims stand still
            changes -= changes.mean(axis=0)
        return changes

    @property
    def _row_step(self) -> int:
        return max(self.view.height_px // _MAP_ROWS, 4)

    @property
    def _shortest_rows(self) -> int:
        return int(min(_SHORTEST_FACE_MM / self.view.mm_per_px, self.view.height_px / 4) / self._row_step) // 2 * 2 + 1

    @cached_property
    def _face(self) -> Labels:
        """Sampled rows x overview columns: what is clearly unlike the belt or, failing that, unlike it at all."""
        (correction, belt), rows = self.view.overview, slice(self._row_step // 2, self.view.height_px, self._row_step)
        samples = correction.apply(self.frame.pixels, rows, self.drift_gain)
        labels = self.background.classify(samples, np.arange(rows.start, rows.stop, rows.step), belt)
        if gap := self.view.gap_rows:
            self._mark_over_rollers(samples, labels, slice(gap.start // rows.step + 1, gap.stop // rows.step))
        body = np.ones((self._shortest_rows, 3), np.uint8)
        strong, any_unlike = (
            cv2.morphologyEx(cv2.medianBlur(cells.view(np.uint8), 3), cv2.MORPH_OPEN, body)
            for cells in (labels == STRONG, labels > 0)
        )
        return strong if 4 * cv2.countNonZero(strong) >= cv2.countNonZero(any_unlike) else any_unlike

    def _mark_over_rollers(self, samples: Image, labels: Labels, gap: slice) -> None:
        """Dusty rollers can be of almost any colour, so over them a piece is known by the colours it has in the gap."""
        if self.background.is_dusty:
            labels[: gap.start] = labels[gap.stop :] = BELT
        is_piece = labels[gap] == STRONG
        columns = np.count_nonzero(is_piece, axis=0) >= 2
        if np.count_nonzero(columns) * self.view.lane_width_px / len(columns) < _SHORTEST_FACE_MM / self.view.mm_per_px:
            return
        labels[(like(samples, samples[gap][is_piece]) == BELT) & columns] = STRONG
