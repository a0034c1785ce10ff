"""The things that a person puts before the camera when asked, and that a simulated camera can put there itself."""

from typing import Literal, Protocol, runtime_checkable

from flawline.hardware.devices import Camera

Target = Literal["target", "card", "cap", "empty", "material", "red"]

RULER_PITCHES = 30
"""The line on the dot target is this many dot pitches long, so measuring it undoes any scaling by the printer."""
TARGET_PITCH_MM = 5.0


@runtime_checkable
class Stage(Protocol):
    def show(self, target: Target | None) -> None:
        """None goes back to the belt."""


def stage(camera: Camera, target: Target | None) -> None:
    if isinstance(camera, Stage):
        camera.show(target)
