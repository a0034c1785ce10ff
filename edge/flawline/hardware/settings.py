"""The devices of a station, as its file names them."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, SecretStr, field_validator, model_validator

from flawline.files.raw import Bayer
from flawline.files.settings import RelativePath, Settings
from flawline.types import Face, Verdict

MAX_STROBE_DUTY = 0.1
MAX_GATES = 16
_RECORDINGS = ("video", "folder")

Gate = TypeVar("Gate")
Side = Annotated[int, Field(ge=64, le=16_384)]
FrameRate = Annotated[float, Field(gt=0, le=1000)]
Direction = Literal["up", "down", "left", "right"]
Pin = Annotated[Annotated[int, Field(ge=0, le=1023)] | str, Field(union_mode="left_to_right")]
"""A line's number on its chip, which on a Pi is the GPIO number, or its name."""


class _Camera(Settings):
    belt_moves: Direction = "up"


class PiCameraSettings(_Camera):
    kind: Literal["picamera"]
    number: int = Field(0, ge=0)
    size_px: tuple[Side, Side] = (1456, 1088)
    frames_per_s: FrameRate = 30
    external_trigger: bool = False


class UsbCameraSettings(_Camera):
    kind: Literal["usb"]
    device: RelativePath = Field("/dev/video0", validate_default=True)
    size_px: tuple[Side, Side] = (1280, 720)
    frames_per_s: FrameRate = 30
    pixel_format: str = Field("MJPG", min_length=4, max_length=4)


class JetsonCameraSettings(_Camera):
    kind: Literal["jetson"]
    number: int = Field(0, ge=0)
    size_px: tuple[Side, Side] = (1920, 1080)
    frames_per_s: int = Field(30, gt=0, le=1000)


class NetworkCameraSettings(_Camera):
    kind: Literal["rtsp", "http"]  # the url decides
    url: SecretStr
    latency_ms: float = Field(200, ge=0, le=5000)

    @field_validator("url")
    @classmethod
    def _is_stream(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("rtsp://", "rtsps://", "http://", "https://")):
            raise ValueError("write it as rtsp://user:password@host/path, or with http:// for MJPEG")
        return url


class VideoSettings(_Camera):
    kind: Literal["video"]
    path: RelativePath
    bayer: Bayer | None = None


class FolderSettings(_Camera):
    kind: Literal["folder"]
    path: RelativePath
    watch: bool = True
    bits: int | None = Field(None, ge=8, le=16)
    bayer: Bayer | None = None
    frames_per_s: FrameRate = 1


CameraSettings = Annotated[
    PiCameraSettings
    | UsbCameraSettings
    | JetsonCameraSettings
    | NetworkCameraSettings
    | VideoSettings
    | FolderSettings,
    Field(discriminator="kind"),
]


class LineSettings(Settings):
    pin: Pin
    chip: str | None = None  # its label; by default the chip of the 40-pin header
    active_low: bool = False


class SwitchedLampSettings(LineSettings):
    kind: Literal["switch"]


class PwmSettings(Settings):
    """A Pi's channel is named by its GPIO number; any other by its chip's device name and its number."""

    pin: int | None = None
    chip: str | None = None
    channel: int = Field(0, ge=0)
    active_low: bool = False

    @model_validator(mode="after")
    def _names_one_channel(self) -> "PwmSettings":
        if (self.pin is None) == (self.chip is None):
            raise ValueError("give either pin, on a Pi, or chip and channel")
        if self.pin not in (None, 12, 13, 18, 19):
            raise ValueError("a Pi has hardware PWM on GPIO 12, 13, 18 and 19 only")
        return self


class PwmLampSettings(PwmSettings):
    kind: Literal["pwm"]
    frequency_hz: float = Field(25_000, ge=100, le=1_000_000)


class StrobeLampSettings(PwmSettings):
    kind: Literal["strobe"]
    flashes_per_s: float = Field(30, ge=2, le=1000)
    flash_us: float = Field(gt=0)

    @model_validator(mode="after")
    def _spares_the_lamp(self) -> "StrobeLampSettings":
        if self.flash_us * self.flashes_per_s > MAX_STROBE_DUTY * 1e6:
            raise ValueError(f"a strobe may be lit {MAX_STROBE_DUTY:.0%} of the time at most; shorten flash_us")
        return self


LampSettings = Annotated[PwmLampSettings | SwitchedLampSettings | StrobeLampSettings, Field(discriminator="kind")]
Pull = Literal["up", "down", "none"]


class EncoderSettings(Settings):
    pin_a: Pin
    pin_b: Pin | None = None  # without it the direction is not known
    chip: str | None = None
    mm_per_pulse: float = Field(gt=0, le=100)
    reverse: bool = False
    pull: Pull = "up"


class TriggerSettings(LineSettings):
    active_low: bool = True  # a button or an NPN photo-eye pulls the line to ground
    pull: Pull | None = None  # by default towards rest
    debounce_ms: float = Field(5, ge=0, le=1000)
    delay_ms: float = Field(0, ge=0, le=20_000)


class GateSettings(LineSettings):
    distance_mm: float = Field(gt=0, le=100_000)
    delay_ms: float = Field(0, ge=0, le=10_000)
    margin_mm: float = Field(10, ge=0)
    longest_on_s: float = Field(30, gt=0, le=3600)

    @property
    def takes_unseen(self) -> bool:
        """Then it diverts whatever has no verdict in time; any other gate lets that go by."""
        return True


class SortingGateSettings(GateSettings):
    grades: tuple[Annotated[str, Field(min_length=1, max_length=80)], ...] = ()
    verdicts: tuple[Verdict, ...] = ()

    @field_validator("grades", "verdicts", mode="before")
    @classmethod
    def _may_be_one(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _takes_something(self) -> "SortingGateSettings":
        if not (self.grades or self.verdicts):
            raise ValueError("say which pieces it takes, with `grades` or `verdicts`")
        return self

    @property
    def takes_unseen(self) -> bool:
        return "uninspected" in self.verdicts


def gates_by_name(reject: Gate | None, sorting: Mapping[str, Gate]) -> dict[str, Gate]:
    """Settings or outputs, by the name of their setting; the reject gate first."""
    return ({"gate": reject} if reject else {}) | {f"gates.{name}": gate for name, gate in sorting.items()}


class HardwareSettings(Settings):
    camera: CameraSettings
    lamps: dict[str, LampSettings] = Field(default_factory=dict)
    back_camera: CameraSettings | None = None
    back_lamps: dict[str, LampSettings] = Field(default_factory=dict)
    encoder: EncoderSettings | None = None
    trigger: TriggerSettings | None = None
    gate: GateSettings | None = None
    gates: dict[Annotated[str, Field(min_length=1, max_length=40)], SortingGateSettings] = Field(
        default_factory=dict, max_length=MAX_GATES
    )
    healthy: LineSettings | None = None
    stack_lamp: dict[Literal["green", "amber", "red"], LineSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _cameras_differ(self) -> "HardwareSettings":
        front, back = self.camera, self.back_camera
        if back is None:
            if self.back_lamps:
                raise ValueError("`back_lamps` need a `back_camera`")
            return self
        source = {"kind", "number", "device", "url", "path"}
        if front.model_dump(include=source) == back.model_dump(include=source):
            raise ValueError("`camera` and `back_camera` are the same one. Give each its own number, device or address")
        if (front.kind in _RECORDINGS) != (back.kind in _RECORDINGS):
            raise ValueError("a recording cannot keep step with a live camera. Give two of either")
        if any(camera.kind == "folder" and camera.watch for camera in (front, back)):
            raise ValueError("two folders keep step only once they are complete. Set `watch: false`")
        return self

    @model_validator(mode="after")
    def _pins_differ(self) -> "HardwareSettings":
        users: dict[tuple[str | None, str], str] = {}
        for name, chip, pin in self.pins():
            other = users.setdefault((chip, str(pin).upper().removeprefix("GPIO")), name)
            if other != name:
                raise ValueError(f"{other} and {name} both use pin {pin}. Give each its own")
        return self

    def cameras(self) -> dict[Face, tuple[CameraSettings, dict[str, LampSettings]]]:
        """Each with its lamps."""
        found: dict[Face, tuple[CameraSettings, dict[str, LampSettings]]] = {"front": (self.camera, self.lamps)}
        return found | {"back": (self.back_camera, self.back_lamps)} if self.back_camera else found

    def all_gates(self) -> dict[str, GateSettings]:
        return gates_by_name(self.gate, self.gates)

    def pins(self) -> Iterator[tuple[str, str | None, int | str]]:
        """Each pin in use, as the name of its setting, its chip and its number or name."""
        for name, line in self.outputs().items():
            yield name, line.chip, line.pin
        for name, lamp in self.pwm_lamps().items():
            yield name, lamp.chip, lamp.channel if lamp.pin is None else lamp.pin
        if self.trigger:
            yield "trigger", self.trigger.chip, self.trigger.pin
        if self.encoder:
            yield "encoder.pin_a", self.encoder.chip, self.encoder.pin_a
            if self.encoder.pin_b is not None:
                yield "encoder.pin_b", self.encoder.chip, self.encoder.pin_b

    def outputs(self) -> dict[str, LineSettings]:
        """The on/off outputs, the gates first."""
        return {
            **self.all_gates(),
            **({"healthy": self.healthy} if self.healthy else {}),
            **{name: lamp for name, lamp in self._all_lamps().items() if isinstance(lamp, LineSettings)},
            **{f"stack_lamp.{colour}": line for colour, line in self.stack_lamp.items()},
        }

    def pwm_lamps(self) -> dict[str, PwmLampSettings | StrobeLampSettings]:
        return {name: lamp for name, lamp in self._all_lamps().items() if not isinstance(lamp, LineSettings)}

    def _all_lamps(self) -> dict[str, LampSettings]:
        return {f"{key}.{name}": lamp for key in ("lamps", "back_lamps") for name, lamp in getattr(self, key).items()}


class DevicesOfStation(HardwareSettings):
    """Reads the devices out of a whole station file, whatever the rest of it holds."""

    model_config = ConfigDict(extra="ignore")
