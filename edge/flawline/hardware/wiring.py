"""Builds a station's devices from its settings. gpiod is imported only where a pin is named."""

from contextlib import ExitStack
from typing import Any, TypeVar

from flawline.errors import DeviceError
from flawline.hardware.devices import Camera, Devices, EncoderDevice, Lamp, Output, Trigger
from flawline.hardware.pi_camera import PiCamera
from flawline.hardware.pwm import PwmLamp
from flawline.hardware.recordings import VideoFile, WatchedFolder
from flawline.hardware.settings import (
    CameraSettings,
    EncoderSettings,
    HardwareSettings,
    LampSettings,
    LineSettings,
    TriggerSettings,
)
from flawline.hardware.streams import JetsonCamera, NetworkCamera, UsbCamera

_CAMERAS: dict[str, Any] = {
    "picamera": PiCamera,
    "usb": UsbCamera,
    "jetson": JetsonCamera,
    "rtsp": NetworkCamera,
    "http": NetworkCamera,
    "video": VideoFile,
    "folder": WatchedFolder,
}

Device = TypeVar("Device", bound=Lamp | Output | Trigger | EncoderDevice)


def build_camera(settings: CameraSettings) -> Camera:
    return _CAMERAS[settings.kind](settings)


def open_devices(settings: HardwareSettings) -> Devices:
    """All outputs start at rest. The camera is built but not yet opened."""
    with ExitStack() as opened:

        def kept(device: Device) -> Device:
            opened.callback(device.close)
            return device

        back_lamps = {name: kept(_lamp(lamp)) for name, lamp in settings.back_lamps.items()}
        devices = Devices(
            gate=kept(_output(settings.gate)) if settings.gate else None,
            healthy=kept(_output(settings.healthy)) if settings.healthy else None,
            gates={name: kept(_output(gate)) for name, gate in settings.gates.items()},
            stack_lamp={colour: kept(_output(line)) for colour, line in settings.stack_lamp.items()},
            lamps={name: kept(_lamp(lamp)) for name, lamp in settings.lamps.items()},
            encoder=kept(_encoder(settings.encoder)) if settings.encoder else None,
            trigger=kept(_trigger(settings.trigger)) if settings.trigger else None,
            camera=build_camera(settings.camera),
            back=Devices(build_camera(settings.back_camera), back_lamps) if settings.back_camera else None,
        )
        opened.pop_all()
    return devices


def rest_outputs(settings: HardwareSettings) -> None:
    """For after a crash, which leaves lines and PWM as they were. One failure does not keep the others on."""
    failures = []
    for name, output in {**settings.outputs(), **settings.pwm_lamps()}.items():
        try:
            (_output(output) if isinstance(output, LineSettings) else _lamp(output)).close()
        except DeviceError as error:
            failures.append(f"{name}: {error}")
    if failures:
        raise DeviceError("\n".join(failures))


def _output(settings: LineSettings) -> Output:
    from flawline.hardware.lines import LineOutput

    return LineOutput(settings)


def _lamp(settings: LampSettings) -> Lamp:
    if not isinstance(settings, LineSettings):
        return PwmLamp(settings)
    from flawline.hardware.lines import SwitchedLamp

    return SwitchedLamp(settings)


def _encoder(settings: EncoderSettings) -> EncoderDevice:
    from flawline.hardware.encoder import LineEncoder

    return LineEncoder(settings)


def _trigger(settings: TriggerSettings) -> Trigger:
    from flawline.hardware.lines import LineTrigger

    return LineTrigger(settings)
