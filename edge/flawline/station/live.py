"""The picture that an onlooker sees. Nothing is computed for it unless someone asks."""

from dataclasses import dataclass

from flawline.clock import Clock
from flawline.tracking.view import View
from flawline.types import Finding, Frame, Image, Inspection

_INSPECTED_SHOWN_S = 2.0


@dataclass(frozen=True, eq=False)
class LivePicture:
    pixels: Image
    findings: tuple[Finding, ...]
    time_s: float


class Live:
    """Shows the stretch inspected last, with its findings; and the camera's view while no piece comes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._inspected: LivePicture | None = None
        self._camera: tuple[Frame, View, float] | None = None

    def show_inspected(self, pixels: Image, result: Inspection) -> None:
        self._inspected = LivePicture(pixels, result.findings, self._clock.now_s())

    def show_frame(self, frame: Frame, view: View, drift_gain: float) -> None:
        self._camera = frame, view, drift_gain

    def picture(self) -> LivePicture | None:
        inspected, camera = self._inspected, self._camera
        if camera is None or (inspected and self._clock.now_s() - inspected.time_s < _INSPECTED_SHOWN_S):
            return inspected
        frame, view, drift_gain = camera
        return LivePicture(view.lane[0].apply(frame.pixels, drift_gain=drift_gain), (), frame.time_s)
