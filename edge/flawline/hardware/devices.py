"""What the station asks of its devices. Drivers and their simulated twins both keep to this."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Protocol

from flawline.tracking.travel import Encoder
from flawline.types import Face, Frame


@dataclass(frozen=True)
class CameraControls:
    """None stands for a control that is not asked for or, when read back, that the camera lacks."""

    exposure_us: float | None = None
    gain: float | None = None
    white_balance: tuple[float, ...] | None = None  # red and blue gains, or one temperature in kelvin
    focus: float | None = None


class EndOfFrames(Exception):
    """A recording has no more frames."""


class Camera(Protocol):
    """Gives B, G, R frames, turned so that the belt moves towards the top. Failures are `DeviceError`s."""

    live: bool
    """False if frames wait for the reader, as a file's do; then none are ever dropped."""

    def open(self) -> None:
        """Also after `close`, to recover from a fault."""

    def apply(self, controls: CameraControls) -> CameraControls:
        """Lock the controls and read them back. No frame exposed before this call is given after it."""
        ...

    def read(self, timeout_s: float) -> Frame | None:
        """The next frame, whose pixels the caller may keep, or None if none came in time."""

    def close(self) -> None: ...


class Lamp(Protocol):
    flash_us: float | None
    """How long a strobe is lit at full level; None for a steady lamp."""

    def set_level(self, level: float) -> None:
        """From 0, off, to 1."""

    def close(self) -> None:
        """Switch off."""


class Output(Protocol):
    def set(self, active: bool) -> None: ...

    def close(self) -> None:
        """Go to rest."""


class Trigger(Protocol):
    """A photo-eye or a button."""

    def presses(self) -> list[float]:
        """The monotonic times at which it became active since the last call."""
        ...

    def close(self) -> None: ...


class EncoderDevice(Encoder, Protocol):
    def close(self) -> None: ...


@dataclass(frozen=True)
class Devices:
    camera: Camera
    lamps: Mapping[str, Lamp] = field(default_factory=dict)
    encoder: EncoderDevice | None = None
    trigger: Trigger | None = None
    gate: Output | None = None  # active diverts
    stack_lamp: Mapping[str, Output] = field(default_factory=dict)  # by colour: green, amber, red
    healthy: Output | None = None  # active lets the belt run
    gates: Mapping[str, Output] = field(default_factory=dict)  # the sorting gates, by name
    back: "Devices | None" = None  # the second camera, with its own lamps

    def by_face(self) -> dict[Face, "Devices"]:
        return {"front": self, "back": self.back} if self.back else {"front": self}

    def close(self) -> None:
        """Outputs first, since closing a camera can hang; one failure does not keep the others on."""
        with ExitStack() as stack:
            for device in (
                self.camera,
                self.back,
                self.encoder,
                self.trigger,
                *self.lamps.values(),
                *self.stack_lamp.values(),
                self.healthy,
                *self.gates.values(),
                self.gate,
            ):
                if device is not None:
                    stack.callback(device.close)
