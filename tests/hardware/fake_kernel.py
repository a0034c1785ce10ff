"""The kernel's side of GPIO and PWM. The real gpiod package runs on top, with only its C module's chip replaced.

Kept faithful: a line has one holder; a released output keeps its level; edges are numbered, and the oldest are lost
when the buffer is full; a PWM duty longer than its period is refused; a channel appears only once exported.
"""

import errno
import os
import select
import time
from collections import deque
from pathlib import Path

import gpiod
from gpiod import _ext
from gpiod.line import Bias, Clock, Direction, Drive, Edge, Value

from flawline.hardware import discovery, lines, pwm

CHIPS = {"gpiochip0": "gpio-brcmstb@107d508500", "gpiochip4": "pinctrl-rp1"}
PWM_CHIPS = {"pwmchip0": "1f0009c000.pwm", "pwmchip2": "1f00098000.pwm"}  # the fan's comes first
_LINES = 54


class FakeKernel:
    def __init__(self, folder, monkeypatch):
        self.levels = {}  # the voltage on each pin of the header, as True for high
        self.holders = {7: "spi0 CS1"}
        self.requests = {}
        self.longest_period_ns = 10**9
        self.pwm_folder = folder / "sys/class/pwm"
        (folder / "dev").mkdir(parents=True)
        for name in CHIPS:
            (folder / "dev" / name).touch()
        for name, device in PWM_CHIPS.items():
            (self.pwm_folder / name).mkdir(parents=True)
            (self.pwm_folder / name / "device").symlink_to(folder / "sys/devices" / device)
            (self.pwm_folder / name / "npwm").write_text("4\n")
            (self.pwm_folder / name / "export").touch()
        monkeypatch.setattr(lines, "DEVICE_FOLDER", folder / "dev")
        monkeypatch.setattr(discovery, "DEVICE_FOLDER", folder / "dev")
        monkeypatch.setattr(pwm, "PWM_FOLDER", self.pwm_folder)
        monkeypatch.setattr(_ext, "Chip", lambda path: _Chip(self, path))
        monkeypatch.setattr(_ext, "LineConfig", _LineConfig)
        monkeypatch.setattr(_ext, "LineSettings", dict)
        write = Path.write_text
        monkeypatch.setattr(Path, "write_text", lambda path, *args, **more: self._write(write, path, *args, **more))

    def drive(self, pin, high, time_s=None):
        """From outside, as a sensor does."""
        changed, self.levels[pin] = self.levels.get(pin) != high, high
        if changed and pin in self.requests:
            self.requests[pin].edge(pin, time.monotonic() if time_s is None else time_s)

    def pwm(self, channel):
        """The share of the time for which the pin is high, and the period in nanoseconds."""
        period, duty, enable = (
            int((self.pwm_folder / f"pwmchip2/pwm{channel}" / name).read_text() or 0)
            for name in ("period", "duty_cycle", "enable")
        )
        return duty / period * enable, period

    def crash(self):
        """The process dies: its lines are let go, as they are."""
        for request in set(self.requests.values()):
            request.release()

    def _write(self, write, path, text, *args, **more):
        if self.pwm_folder in path.parents and path.name == "export":
            (path.parent / f"pwm{text}").mkdir()
            for name in ("period", "duty_cycle", "enable"):
                write(path.parent / f"pwm{text}" / name, "0\n")
        elif self.pwm_folder in path.parents:
            state = {name: int((path.parent / name).read_text()) for name in ("period", "duty_cycle")}
            state[path.name] = int(text)
            if not 0 < state["period"] <= self.longest_period_ns or state["duty_cycle"] > state["period"]:
                raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
            with path.open("r+") as file:  # in one stroke, as a camera's thread may be reading
                return file.write(text.ljust(20))
        return write(path, text, *args, **more)


class _LineConfig(dict):
    def add_line_settings(self, offsets, settings):
        self.update(dict.fromkeys(offsets, settings))


class _Chip:
    def __init__(self, kernel, path):
        self._kernel, self._name = kernel, Path(path).name

    def close(self):
        pass

    def get_info(self):
        return gpiod.ChipInfo(self._name, CHIPS[self._name], _LINES)

    def get_line_name(self, offset):
        return f"GPIO{offset}"

    def line_offset_from_id(self, name):
        if name not in map(self.get_line_name, range(_LINES)):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return int(name[4:])

    def get_line_info(self, offset, watch):
        holder = self._kernel.holders.get(offset)
        plain = (Bias.UNKNOWN.value, Drive.PUSH_PULL.value, Edge.NONE.value, Clock.MONOTONIC.value, False, 0)
        return gpiod.LineInfo(offset, f"GPIO{offset}", bool(holder), holder, Direction.INPUT.value, False, *plain)

    def request_lines(self, config, consumer, event_buffer_size):
        assert self._name == "gpiochip4", "this chip's lines do not reach the header"
        if config.keys() & self._kernel.holders.keys():
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        return _Request(self._kernel, self._name, config, consumer, min(event_buffer_size or 16 * len(config), 1024))


class _Request:
    def __init__(self, kernel, chip_name, config, consumer, buffer_size):
        self.chip_name, self.offsets = chip_name, list(config)
        self._kernel, self._config, self._events, self._number = kernel, config, deque(maxlen=buffer_size), 0
        self.fd = os.eventfd(0, os.EFD_NONBLOCK)
        for pin, settings in config.items():
            kernel.holders[pin], kernel.requests[pin] = consumer, self
            if settings["direction"] == Direction.OUTPUT.value:
                self.set_values({pin: Value(settings["output_value"])})
            else:
                kernel.levels.setdefault(pin, settings["bias"] == Bias.PULL_UP.value)

    def edge(self, pin, time_s):
        edge = Edge.RISING if self._is_active(pin) else Edge.FALLING
        if self._config[pin]["edge_detection"] in (edge.value, Edge.BOTH.value):
            self._number += 1
            kind = gpiod.EdgeEvent.Type[f"{edge.name}_EDGE"].value
            self._events.append(gpiod.EdgeEvent(kind, round(time_s * 1e9), pin, self._number, self._number))
            os.eventfd_write(self.fd, 1)

    def read_edge_events(self, most):
        assert select.select([self.fd], [], [], 0)[0], "this read would block"
        os.eventfd_read(self.fd)
        events = [self._events.popleft() for _ in range(min(len(self._events), most or 64))]
        if self._events:
            os.eventfd_write(self.fd, 1)
        return events

    def get_values(self, offsets, values):
        values[:] = [Value.ACTIVE if self._is_active(pin) else Value.INACTIVE for pin in offsets]

    def set_values(self, values):
        for pin, value in values.items():
            self._kernel.levels[pin] = (value == Value.ACTIVE) != self._config[pin]["active_low"]

    def release(self):
        for pin in self.offsets:
            del self._kernel.holders[pin], self._kernel.requests[pin]
        os.close(self.fd)

    def _is_active(self, pin):
        return self._kernel.levels[pin] != self._config[pin]["active_low"]
