"""What the station counts on from its devices, as trials that run alike on a board, a fake and the simulator."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal, Protocol

import cv2
import numpy as np

from flawline.clock import Clock
from flawline.errors import DeviceError, FlawlineError
from flawline.hardware.controls import mismatches
from flawline.hardware.devices import CameraControls, Devices, EndOfFrames, Output
from flawline.hardware.frames import frame_rate
from flawline.hardware.targets import stage
from flawline.types import Frame

_PATIENCE_S = 5.0
_FRAMES = 6
_LEAST_EFFECT = 0.05
_TRIAL_TRAVEL_MM = 500


@dataclass(frozen=True)
class Result:
    subject: str
    status: Literal["ok", "failed", "skipped", "mind"]
    text: str


class Skipped(Exception):
    """The trial does not apply, or needs a person who is not there."""


class Person(Protocol):
    def do(self, request: str, task: str) -> bool:
        """Whether it was done. `task` is a short fixed name for the request."""
        ...

    def sees(self, output: str, active: bool) -> bool:
        """Whether the output is in that state now."""
        ...


def attempt(subject: str, trial: Callable[[], str]) -> Result:
    try:
        return Result(subject, "ok", trial())
    except Skipped as reason:
        return Result(subject, "skipped", str(reason))
    except EndOfFrames:
        return Result(subject, "skipped", "The recording is too short.")
    except FlawlineError as error:
        return Result(subject, "failed", str(error))
    except OSError as error:
        return Result(subject, "failed", f"{error.filename}: {error.strerror}. Check the path and its permissions.")


def run_contract(devices: Devices, person: Person, clock: Clock) -> Iterator[Result]:
    """Nothing that moves is switched unless the person agrees."""
    yield from _CameraTrials(devices, person, clock).run()
    if devices.back:
        for result in _CameraTrials(devices.back, person, clock).run():
            yield replace(result, subject=f"back {result.subject}")
    if devices.encoder:
        yield attempt("encoder", partial(_try_encoder, devices, person, clock))
    if devices.trigger:
        yield attempt("trigger", partial(_try_trigger, devices, person, clock))
    for name, lamp in devices.stack_lamp.items():
        yield attempt(f"stack lamp {name}", partial(_try_output, lamp, name, f"Watch the {name} lamp.", person))
    for name, output, warning in (
        ("gate", devices.gate, "Stand clear of the gate: it will move."),
        *((f"gate {name}", gate, f"Stand clear of gate {name}: it will move.") for name, gate in devices.gates.items()),
        ("line healthy", devices.healthy, "Stand clear of the belt: it may start. Watch the line healthy relay."),
    ):
        if output:
            yield attempt(name, partial(_try_output, output, name, warning, person))


class _CameraTrials:
    def __init__(self, devices: Devices, person: Person, clock: Clock) -> None:
        self._camera, self._lamps, self._person, self._clock = devices.camera, devices.lamps, person, clock

    def run(self) -> Iterator[Result]:
        yield (first := attempt("camera frames", self._frames))
        if first.status != "ok":
            return
        yield attempt("camera colours", self._colours)
        yield attempt("camera controls", self._controls)
        yield attempt("camera exposure", self._exposure)
        for name in self._lamps:
            yield attempt(f"lamp {name}", partial(self._lamp, name))
        yield attempt("camera reopening", self._reopening)

    def _frames(self) -> str:
        self._light_all()  # first, since a strobe may be what triggers the camera
        self._camera.open()
        first = self._next()
        kept = first.pixels.copy()
        frames = [first, *(self._next() for _ in range(_FRAMES - 1))]
        age_s = self._clock.now_s() - frames[-1].time_s
        height, width = kept.shape[:2]
        is_plain = all(f.pixels.shape == (height, width, 3) and f.pixels.dtype == np.uint8 for f in frames)
        _require(is_plain, "The frames are not all of one size, in 8-bit colour.")
        _require(np.array_equal(kept, first.pixels), "A frame was overwritten by a later one.")
        _require(all(a.time_s < b.time_s for a, b in pairwise(frames)), "The frames' times do not rise.")
        _require(not self._camera.live or -0.01 < age_s < 6, f"A new frame is dated {age_s:.1f} s ago.")
        return f"{width} x {height} pixels, {frame_rate([frame.time_s for frame in frames]):.0f} a second."

    def _colours(self) -> str:
        if not self._person.do("Hold something red in the middle of the view.", "red card"):
            raise Skipped("Needs a red card.")
        stage(self._camera, "red")
        try:
            pixels = self._fresh().pixels
        finally:
            stage(self._camera, None)
        height, width = pixels.shape[:2]
        blue, green, red, _ = cv2.mean(pixels[height // 3 : -height // 3, width // 3 : -width // 3])
        _require(red > 1.3 * max(blue, green), f"It reads red {red:.0f}, green {green:.0f}, blue {blue:.0f}.")
        return "Red is red."

    def _controls(self) -> str:
        locked = self._camera.apply(CameraControls())
        names = [
            name.removesuffix("_us").replace("_", " ") for name, value in vars(locked).items() if value is not None
        ]
        if not names:
            raise Skipped("This camera has none; lock them in the camera itself.")
        wrong = mismatches(locked, self._camera.apply(locked))
        _require(not wrong, f"They do not stay locked: {'; '.join(wrong)}.")
        return f"Locked: {', '.join(names)}."

    def _exposure(self) -> str:
        usual = self._camera.apply(CameraControls())
        if usual.exposure_us is None:
            raise Skipped("It cannot be set from here.")
        before = _brightness(self._next())
        changed_s = self._clock.now_s()
        self._camera.apply(replace(usual, exposure_us=usual.exposure_us * (0.25 if before > 60 else 4)))
        first, _, later = (self._next() for _ in range(3))
        self._camera.apply(usual)
        change = abs(_brightness(later) - before)
        _require(change > _LEAST_EFFECT * before, "It does not change the picture. Is the view lit, and the cap off?")
        is_fresh = first.time_s >= changed_s and abs(_brightness(first) - _brightness(later)) < change / 3
        _require(is_fresh, "A frame from before the change came after it.")
        return "It acts, from the first frame after a change."

    def _lamp(self, name: str) -> str:
        levels = []
        try:
            for is_on in (False, True):
                for other, lamp in self._lamps.items():  # a strobe that triggers the camera must go on flashing
                    lamp.set_level(1.0 if is_on and other == name else 0.2 if lamp.flash_us else 0.0)
                levels.append(_brightness(self._fresh()))
        finally:
            self._light_all()
        off, on = levels
        _require(
            on > off * (1 + _LEAST_EFFECT),
            f"The picture reads {off:.0f} off and {on:.0f} on. Check pin and active_low.",
        )
        return f"The picture goes from {off:.0f} to {on:.0f}."

    def _reopening(self) -> str:
        self._camera.close()
        self._camera.open()
        self._next()
        return "Frames come again."

    def _light_all(self) -> None:
        for lamp in self._lamps.values():
            lamp.set_level(1.0)

    def _fresh(self) -> Frame:
        self._camera.apply(CameraControls())
        return self._next()

    def _next(self) -> Frame:
        if frame := self._camera.read(_PATIENCE_S):
            return frame
        if not self._camera.live:
            raise Skipped("No picture is waiting.")
        raise DeviceError(f"No frame came for {_PATIENCE_S:g} s. Check the cable and the power.")


def _try_encoder(devices: Devices, person: Person, clock: Clock) -> str:
    encoder = devices.encoder
    assert encoder
    start_mm, lost = encoder.position_mm(clock.now_s()), encoder.lost_edges
    if not person.do(f"Mark the belt, and move it forward by {_TRIAL_TRAVEL_MM} mm.", "move belt"):
        raise Skipped("Needs the belt to be moved.")
    moved_mm = encoder.position_mm(clock.now_s()) - start_mm
    _require(moved_mm != 0, "No pulses came. Check its pins and its supply.")
    _require(moved_mm > 0, "It counts backwards. Change `reverse`.")
    _require(encoder.lost_edges == lost, "Pulses were lost. Use an encoder with fewer, or a divider.")
    factor = _TRIAL_TRAVEL_MM / moved_mm
    _require(abs(factor - 1) < 0.02, f"It counted {moved_mm:.0f} mm. Multiply mm_per_pulse by {factor:.3f}.")
    return f"It counted {moved_mm:.0f} mm."


def _try_trigger(devices: Devices, person: Person, clock: Clock) -> str:
    assert devices.trigger
    devices.trigger.presses()
    start_s = clock.now_s()
    if not person.do("Press the button, or break the photo-eye's beam, once.", "press"):
        raise Skipped("Needs a press.")
    presses = devices.trigger.presses()
    _require(bool(presses), "No press came. Check its pin, active_low and pull.")
    _require(len(presses) == 1, f"It counted {len(presses)} presses. Raise debounce_ms.")
    _require(start_s <= presses[0] <= clock.now_s(), "The press is not dated on the monotonic clock.")
    return "It counted one press."


def _try_output(output: Output, name: str, warning: str, person: Person) -> str:
    if not person.do(warning, "watch"):
        raise Skipped("Needs somebody to watch it.")
    try:
        output.set(True)
        acts = person.sees(name, True)
    finally:
        output.set(False)
    _require(acts and person.sees(name, False), "It does not follow. Check its pin, active_low and its supply.")
    return "It acts and rests."


def _brightness(frame: Frame) -> float:
    return float(frame.pixels[::4, ::4].mean())


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise DeviceError(otherwise)
