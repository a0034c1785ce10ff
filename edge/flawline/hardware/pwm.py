"""Dimmed and strobed lamps on hardware PWM, through the kernel's sysfs files."""

import fcntl
import os
import time
from pathlib import Path
from typing import BinaryIO

from flawline.errors import DeviceError
from flawline.hardware.settings import PwmLampSettings, PwmSettings, StrobeLampSettings

PWM_FOLDER = Path("/sys/class/pwm")
_PI_CHANNELS = {  # by the end of the chip's device name, then by GPIO number
    "1f00098000.pwm": {12: 0, 13: 1, 18: 2, 19: 3},  # Pi 5; its other chip drives the fan
    "20c000.pwm": {12: 0, 13: 1, 18: 0, 19: 1},  # Pi 4 and earlier
}
_UDEV_S = 1.0
JETSON_LEAST_HZ = 200


def find_channel(settings: PwmSettings) -> tuple[Path, int]:
    """The chip's folder and the channel's number. Chips go by device name, since their numbers change."""
    chips = {(folder / "device").resolve().name: folder for folder in sorted(PWM_FOLDER.glob("pwmchip*"))}
    if settings.pin is None:
        if settings.chip in chips and settings.channel < int((chips[settings.chip] / "npwm").read_text()):
            return chips[settings.chip], settings.channel
        raise DeviceError(
            f"There is no PWM chip {settings.chip} with a channel {settings.channel}. "
            f"This computer has: {', '.join(chips) or 'none'}."
        )
    for ending, channels in _PI_CHANNELS.items():
        for name, folder in chips.items():
            if name.endswith(ending):
                return folder, channels[settings.pin]
    function = 4 if settings.pin in (12, 13) else 2
    raise DeviceError(
        f"Hardware PWM is off. On a Pi, add `dtoverlay=pwm,pin={settings.pin},func={function}` "
        "to /boot/firmware/config.txt and reboot."
    )


class PwmLamp:
    """A strobe is the same signal, slow and short: the level then sets the length of the flash."""

    def __init__(self, settings: PwmLampSettings | StrobeLampSettings) -> None:
        if isinstance(settings, StrobeLampSettings):
            self._period_ns, self._full_ns = round(1e9 / settings.flashes_per_s), round(settings.flash_us * 1000)
            self.flash_us: float | None = settings.flash_us
        else:
            self._period_ns = self._full_ns = round(1e9 / settings.frequency_hz)
            self.flash_us = None
        self._active_low = settings.active_low
        chip, channel = find_channel(settings)
        self._folder = chip / f"pwm{channel}"
        self._export(chip, channel)
        self._claim = self._claimed()
        try:
            if int((self._folder / "duty_cycle").read_text()) > self._period_ns:
                _write(self._folder / "duty_cycle", 0)  # the kernel refuses a period shorter than the duty
            _write(self._folder / "period", self._period_ns)
            self.set_level(0)
            _write(self._folder / "enable", 1)
        except DeviceError:
            self._claim.close()
            raise

    def set_level(self, level: float) -> None:
        lit_ns = round(min(max(level, 0), 1) * self._full_ns)
        if not self._claim.closed:
            _write(self._folder / "duty_cycle", self._period_ns - lit_ns if self._active_low else lit_ns)

    def close(self) -> None:
        """The channel stays enabled, since a disabled one may rest at either level."""
        try:
            self.set_level(0)
        finally:
            self._claim.close()

    def _export(self, chip: Path, channel: int) -> None:
        if not self._folder.exists():
            _write(chip / "export", channel)
        deadline_s = time.monotonic() + _UDEV_S  # udev hands the new files to the gpio group a moment later
        while not os.access(self._folder / "enable", os.W_OK) and time.monotonic() < deadline_s:
            time.sleep(0.02)

    def _claimed(self) -> BinaryIO:
        """The kernel lets any number of programs write to a channel, so flawline's own keep a lock."""
        claim = (self._folder / "enable").open("rb")
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            claim.close()
            raise DeviceError(
                f"{self._folder}: in use by another lamp or a running station. Stop that first."
            ) from None
        return claim


def _write(path: Path, value: int) -> None:
    try:
        path.write_text(str(value))
    except PermissionError:
        raise DeviceError(
            f"{path}: permission denied. Run `sudo usermod -aG gpio $USER` and log in again; "
            "`flawline service install` adds the udev rule that a Jetson lacks."
        ) from None
    except OSError as error:
        raise DeviceError(
            f"{path}: {value} is refused ({error.strerror}). Try another frequency; "
            f"some JetPack releases take none under {JETSON_LEAST_HZ} Hz."
        ) from None
