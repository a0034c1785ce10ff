"""Looks whether each pin exists, is free and may be used, without taking or switching it."""

import os
from collections.abc import Iterator

from flawline.errors import DeviceError
from flawline.hardware.pwm import JETSON_LEAST_HZ, find_channel
from flawline.hardware.settings import HardwareSettings


def survey_pins(settings: HardwareSettings) -> str:
    """Two settings can also clash under different names: a line's name and its number, or two pins of one channel."""
    users: dict[str, str] = {}
    for name, place in (*_channels(settings), *_lines(settings)):
        if (other := users.setdefault(place, name)) != name:
            raise DeviceError(f"{other} and {name} are both {place}. Give each its own pin.")
    return f"{len(users)} found, free and distinct."


def jetson_cautions(settings: HardwareSettings) -> Iterator[tuple[str, str]]:
    """Subjects and advice. A Jetson accepts a request that its pinmux then ignores, and only root can read that."""
    from flawline.hardware.lines import chips_by_label

    try:
        if not any(label.startswith("tegra") for label in chips_by_label()):
            return
    except DeviceError:
        return  # the survey reports it
    if outputs := ", ".join(settings.outputs()):
        yield (
            outputs,
            "On JetPack 6 an output does nothing until its pinmux is set to output, by a device tree overlay. "
            "Prove each with `flawline check --hardware`.",
        )
    inputs = {"trigger": settings.trigger, "encoder": settings.encoder}
    if pulled := ", ".join(name for name, line in inputs.items() if line and line.pull != "none"):
        yield pulled, "A Jetson ignores `pull`. Fit a resistor to each input, and set `pull: none`."
    for name, lamp in settings.pwm_lamps().items():
        advice = "Enable its PWM pin with jetson-io."
        if (lamp.flashes_per_s if lamp.kind == "strobe" else lamp.frequency_hz) < JETSON_LEAST_HZ:
            advice += f" Some JetPack releases refuse a period over {1000 / JETSON_LEAST_HZ:g} ms, as this lamp needs."
        yield name, advice


def _channels(settings: HardwareSettings) -> Iterator[tuple[str, str]]:
    for name, lamp in settings.pwm_lamps().items():
        chip, channel = find_channel(lamp)
        if not os.access(chip / "export", os.W_OK):
            raise DeviceError(
                f"{name}: {chip} may not be written. Run `sudo usermod -aG gpio $USER`, and log in again."
            )
        yield name, f"channel {channel} of {chip.name}"


def _lines(settings: HardwareSettings) -> Iterator[tuple[str, str]]:
    from flawline.hardware.lines import CONSUMER, line_offset, open_chip

    for name, label, pin in settings.pins():
        if name not in settings.pwm_lamps():
            with open_chip(label) as chip:
                line = chip.get_line_info(line_offset(chip, pin))
                place = f"line {line.offset} of {chip.get_info().label}"
            if line.used:
                remedy = "Stop the running station first" if line.consumer == CONSUMER else "Choose another pin"
                raise DeviceError(f"{name}: pin {pin} is in use by {line.consumer or 'the kernel'}. {remedy}.")
            yield name, place
