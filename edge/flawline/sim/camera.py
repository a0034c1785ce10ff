"""A camera over the simulated belt, with the faults of a real one: vignetting, colour cast, blur and noise."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.clock import Clock
from flawline.hardware.devices import CameraControls, EndOfFrames
from flawline.sim.belt import SimBelt
from flawline.sim.lines import SimLamp
from flawline.types import Frame
from flawline.vision.compiled import kernel

NOMINAL_EXPOSURE_US = 200.0


@dataclass(frozen=True)
class Optics:
    size_px: tuple[int, int] = (800, 608)
    frames_per_s: float = 30.0
    vignetting: float = 0.25  # the light lost in the corners
    cast: tuple[float, float, float] = (0.9, 0.95, 0.97)  # B, G, R
    dark_level: int = 4
    noise: float = 1.5
    blur_px: float = 0.45

    def response(self) -> np.ndarray:
        """The share of the scene's brightness that each pixel and colour records at the nominal exposure."""
        width, height = self.size_px
        x, y = np.arange(width) - (width - 1) / 2, np.arange(height)[:, None] - (height - 1) / 2
        falloff = 1 - self.vignetting * (x**2 + y**2) / (x[0] ** 2 + y[0] ** 2)
        return (falloff[..., None] * self.cast).astype(np.float32)


class SimCamera:
    def __init__(
        self,
        belt: SimBelt,
        lamp: SimLamp,
        optics: Optics,
        clock: Clock,
        live: bool,
        is_dropped: Callable[[int], bool] = lambda number: False,
    ) -> None:
        self.live = live
        self._belt, self._lamp, self._optics, self._clock, self._is_dropped = belt, lamp, optics, clock, is_dropped
        self._controls = CameraControls(NOMINAL_EXPOSURE_US, 1.0)
        self._response = np.rint(optics.response() * 1024).astype(np.uint16).ravel()
        self._random = np.random.default_rng(0)
        noise = self._random.standard_normal(2 * self._response.size, np.float32) * optics.noise + optics.dark_level
        self._noise = np.rint(noise).astype(np.int8)
        self._number = 0
        self._due_s = 0.0

    def open(self) -> None:
        self._due_s = self._clock.now_s()

    def apply(self, controls: CameraControls) -> CameraControls:
        self._controls = CameraControls(controls.exposure_us or NOMINAL_EXPOSURE_US, controls.gain or 1.0)
        return self._controls

    def read(self, timeout_s: float) -> Frame | None:
        period_s = 1 / self._optics.frames_per_s
        # A few frames wait in a real camera's buffers; older ones are overwritten.
        self._due_s = max(self._due_s, self._clock.now_s() - 6 * period_s) + period_s
        self._clock.sleep(self._due_s - self._clock.now_s())
        self._number += 1
        return None if self._is_dropped(self._number) else self._expose(self._due_s)

    def close(self) -> None:
        """There is nothing to give back."""

    def _expose(self, time_s: float) -> Frame:
        top_px = round(self._belt.position_mm(time_s) / self._belt.mm_per_px)
        scene = self._belt.scene(top_px, self._optics.size_px)
        if self._belt.has_ended(top_px, len(scene)):
            raise EndOfFrames
        if self._optics.blur_px:
            scene = cv2.GaussianBlur(scene, (3, 3), self._optics.blur_px)
        light = self._lamp.level * (self._controls.exposure_us or 0) / NOMINAL_EXPOSURE_US * (self._controls.gain or 0)
        noise = self._noise[self._random.integers(scene.size) :]
        _record(scene.ravel(), self._response, round(light * 256), noise)
        return Frame(scene, time_s)


@kernel
def _record(scene: np.ndarray, response: np.ndarray, light_256ths: int, noise: np.ndarray) -> None:
    light = np.int32(light_256ths)
    for index in range(scene.size):
        factor = np.int32(np.int32(response[index]) * light) >> 8
        level = (np.int32(np.int32(scene[index]) * factor + 512) >> 10) + np.int32(noise[index])
        scene[index] = min(max(np.int32(level), np.int32(0)), np.int32(255))
