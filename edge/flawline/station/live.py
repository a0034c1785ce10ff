"""The picture and the verdicts that an onlooker sees. Nothing is computed for them unless someone asks."""

import math
from dataclasses import dataclass
from datetime import datetime

from flawline.clock import Clock
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Piece
from flawline.tracking.view import View
from flawline.types import Finding, Frame, Image, Inspection

_INSPECTED_SHOWN_S = 2.0
_VERDICTS_KEPT = 24


@dataclass(frozen=True, eq=False)
class LivePicture:
    pixels: Image
    findings: tuple[Finding, ...]
    time_s: float


@dataclass(frozen=True)
class Decided:
    id: str
    time: datetime
    length_mm: float
    width_mm: float
    defect_count: int
    judgement: Judgement


class Verdicts:
    """The latest since the start. They do not pass through the store, which may fail."""

    def __init__(self) -> None:
        self.newest_first: tuple[Decided, ...] = ()
        self.is_current = False  # False once belt may have gone by unseen after the newest

    def add(self, piece: Piece, judgement: Judgement, time: datetime) -> None:
        decided = Decided(piece.id, time, piece.length_mm, piece.width_mm, len(piece.defects), judgement)
        self.newest_first, self.is_current = (decided, *self.newest_first[: _VERDICTS_KEPT - 1]), True


class Live:
    """Shows the stretch inspected last, with its findings; and the camera's view while no piece comes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._inspected: LivePicture | None = None
        self._camera: tuple[Frame, View, float] | None = None
        self._frame_s = -math.inf

    @property
    def age_s(self) -> float:
        """Since the camera's last frame."""
        return self._clock.now_s() - self._frame_s

    def show_inspected(self, pixels: Image, result: Inspection) -> None:
        self._inspected = LivePicture(pixels, result.findings, self._clock.now_s())

    def show_frame(self, frame: Frame, view: View, drift_gain: float) -> None:
        self._camera, self._frame_s = (frame, view, drift_gain), self._clock.now_s()

    def picture(self) -> LivePicture | None:
        inspected, camera = self._inspected, self._camera
        if camera is None or (inspected and self._clock.now_s() - inspected.time_s < _INSPECTED_SHOWN_S):
            return inspected
        frame, view, drift_gain = camera
        return LivePicture(view.lane[0].apply(frame.pixels, drift_gain=drift_gain), (), frame.time_s)
