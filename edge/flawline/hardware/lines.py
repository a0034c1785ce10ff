"""Digital lines through gpiod: outputs, an on/off lamp and a trigger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import gpiod
from gpiod.line import Bias, Direction, Edge, Value

from flawline.errors import DeviceError
from flawline.hardware.settings import LineSettings, TriggerSettings

CONSUMER = "flawline"
BIASES = {"up": Bias.PULL_UP, "down": Bias.PULL_DOWN, "none": Bias.DISABLED}
DEVICE_FOLDER = Path("/dev")
_HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835", "tegra234-gpio", "tegra194-gpio")
_EVENT_BUFFER = 1024  # the most that the kernel gives; its default of 16 overflows in milliseconds


def chips_by_label() -> dict[str, Path]:
    paths = {}
    for path in sorted(DEVICE_FOLDER.glob("gpiochip*")):
        try:
            with gpiod.Chip(str(path)) as chip:
                paths[chip.get_info().label] = path
        except PermissionError:
            raise DeviceError(
                f"{path}: permission denied. Run `sudo usermod -aG gpio $USER` and log in again."
            ) from None
    return paths


@contextmanager
def open_chip(label: str | None) -> Iterator[gpiod.Chip]:
    """By label, since the chips' numbers change between kernels."""
    paths = chips_by_label()
    found = next((paths[name] for name in ((label,) if label else _HEADER_LABELS) if name in paths), None)
    if found is None:
        remedy = f"Set `chip` to one of: {', '.join(paths)}" if paths else "This computer has none; remove the pins"
        raise DeviceError(f"There is no GPIO chip {label or 'of a Pi or Jetson header'}. {remedy}.")
    with gpiod.Chip(str(found)) as chip:
        yield chip


def line_offset(chip: gpiod.Chip, pin: int | str) -> int:
    try:
        return chip.line_offset_from_id(pin)
    except (FileNotFoundError, ValueError):
        raise DeviceError(f"Chip {chip.get_info().label} has no pin {pin}. `gpioinfo` lists its lines.") from None


def request_lines(label: str | None, pins: Sequence[int | str], how: gpiod.LineSettings) -> gpiod.LineRequest:
    with open_chip(label) as chip:
        offsets = tuple(line_offset(chip, pin) for pin in pins)
        try:
            return chip.request_lines({offsets: how}, consumer=CONSUMER, event_buffer_size=_EVENT_BUFFER)
        except (OSError, ValueError) as error:
            holders = [info.consumer for offset in offsets if (info := chip.get_line_info(offset)).used]
            cause = f"it is in use by {holders[0] or 'the kernel'}" if holders else str(error)
            raise DeviceError(
                f"Pin {' or '.join(map(str, pins))} cannot be taken: {cause}. Stop what holds it, or choose another."
            ) from error


def waiting_edges(request: gpiod.LineRequest) -> list[gpiod.EdgeEvent]:
    events = []
    try:
        while request.wait_edge_events(0):
            events += request.read_edge_events()
    except OSError as error:
        raise DeviceError(f"An input pin cannot be read ({error.strerror}). Check the GPIO chip.") from error
    return events


class LineOutput:
    def __init__(self, settings: LineSettings) -> None:
        how = gpiod.LineSettings(Direction.OUTPUT, active_low=settings.active_low, output_value=Value.INACTIVE)
        self._pin = settings.pin
        self._request = request_lines(settings.chip, [settings.pin], how)

    def set(self, active: bool) -> None:
        if not self._request:  # closed: a thread that comes late must not switch it on again
            return
        try:
            self._request.set_value(self._request.offsets[0], Value.ACTIVE if active else Value.INACTIVE)
        except OSError as error:
            raise DeviceError(f"Pin {self._pin} cannot be set ({error.strerror}). Check the GPIO chip.") from error

    def close(self) -> None:
        if self._request:
            self.set(False)  # a released line keeps its last level
            self._request.release()


class SwitchedLamp(LineOutput):
    flash_us: float | None = None

    def set_level(self, level: float) -> None:
        self.set(level > 0)


class LineTrigger:
    def __init__(self, settings: TriggerSettings) -> None:
        how = gpiod.LineSettings(
            Direction.INPUT,
            edge_detection=Edge.RISING,  # towards active, whichever level that is
            bias=BIASES[settings.pull or ("up" if settings.active_low else "down")],
            active_low=settings.active_low,
            debounce_period=timedelta(milliseconds=settings.debounce_ms),
        )
        self._request = request_lines(settings.chip, [settings.pin], how)

    def presses(self) -> list[float]:
        return [event.timestamp_ns / 1e9 for event in waiting_edges(self._request)] if self._request else []

    def close(self) -> None:
        if self._request:
            self._request.release()
