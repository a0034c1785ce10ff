"""A camera over the simulated belt, with the faults of a real one: shading, distortion, blur, noise and stalls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from flawline.clock import Clock
from flawline.errors import DeviceError
from flawline.hardware.devices import CameraControls, EndOfFrames
from flawline.hardware.targets import Target
from flawline.imaging.compiled import kernel
from flawline.imaging.correction import GAMMA
from flawline.sim.belt import SimBelt
from flawline.sim.lines import SimLamp
from flawline.sim.targets import draw_card
from flawline.types import Frame, Image

NOMINAL_EXPOSURE_US = 200.0
_SHORTEST_US, _HIGHEST_GAIN, _NEAREST_FOCUS = 10.0, 16.0, 10.0
_MID_GREY = 118
_BLUR_PX_PER_DIOPTRE = 1.5
_BRIGHTEST = 200.0  # times the nominal light; more would overflow, and all is white long before
_POWERED_LIGHT = np.linspace(0, 1, 256) ** (1.1 * GAMMA)
_S_CURVE = np.rint(255 * 1.2 * _POWERED_LIGHT / (_POWERED_LIGHT + 0.2)).astype(np.uint8)


@dataclass(frozen=True)
class Optics:
    size_px: tuple[int, int] = (800, 608)
    frames_per_s: float = 30.0
    vignetting: float = 0.25  # the light lost in the corners
    cast: tuple[float, float, float] = (0.9, 0.95, 0.97)  # B, G, R
    dark_level: int = 4
    noise: float = 1.5
    blur_px: float = 0.45
    barrel: float = 0.0  # how much further out on the belt the corners see than they should, as a share
    motion_blur: bool = False
    s_curve: bool = False  # a webcam's punchy tones, in place of a plain gamma
    auto_exposure: bool = False  # it cannot be locked, and aims at mid grey
    sharpest_focus: float | None = None  # in dioptres, if the lens has a motor

    def response(self) -> np.ndarray:
        """The share of the scene's brightness that each pixel and colour records at the nominal exposure."""
        falloff = 1 - self.vignetting * self._offsets()[1]
        return (falloff * self.cast).astype(np.float32)

    def sight_px(self) -> np.ndarray:
        """Where each pixel looks on the belt, from the middle of the view: height x width x 2."""
        offsets, radius_squared = self._offsets()
        return offsets * (1 + self.barrel * radius_squared)

    def _offsets(self) -> tuple[np.ndarray, np.ndarray]:
        x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in self.size_px))
        squared = x**2 + y**2
        return np.stack([x, y], axis=-1), (squared / squared[0, 0])[..., None]


class SimCamera:
    """Set `fault` or `defocus_px` at any time to see how the station bears it."""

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
        self.fault: Literal["stalled", "unplugged", "frozen"] | None = None
        self.defocus_px = 0.0
        self._belt, self._lamp, self._optics, self._clock, self._is_dropped = belt, lamp, optics, clock, is_dropped
        self._response = np.rint(optics.response() * 1024).astype(np.uint16).ravel()
        self._random = np.random.default_rng(0)
        noise = self._random.standard_normal(2 * self._response.size, np.float32) * optics.noise + optics.dark_level
        self._noise = np.rint(noise).astype(np.int8)
        self._rim_px = int(np.ceil(max(optics.barrel, 0) * max(optics.size_px) / 2))
        self._scene_px = optics.size_px[0] + 2 * self._rim_px, optics.size_px[1] + 2 * self._rim_px
        self._maps = None
        if optics.barrel:
            source_xy = optics.sight_px() + (np.array(self._scene_px, np.float32) - 1) / 2
            self._maps = cv2.convertMaps(source_xy, None, cv2.CV_16SC2)
        self._target: Image | None = None
        self._last: Image | None = None
        self._auto_gain = 1.0
        self._number = 0
        self._due_s = 0.0
        self.apply(CameraControls())

    def open(self) -> None:
        self._check_plug()
        self._due_s = self._clock.now_s()

    def apply(self, controls: CameraControls) -> CameraControls:
        """A control that is not asked for goes to its nominal value."""
        self._exposure_us = min(
            max(controls.exposure_us or NOMINAL_EXPOSURE_US, _SHORTEST_US), 1e6 / self._optics.frames_per_s
        )
        self._gain = min(max(controls.gain or 1.0, 1.0), _HIGHEST_GAIN)
        self._focus = None if self._optics.sharpest_focus is None else min(controls.focus or 0.0, _NEAREST_FOCUS)
        self._due_s = max(self._due_s, self._clock.now_s())
        return CameraControls(self._exposure_us, self._gain, focus=self._focus)

    def show(self, target: Target | None) -> None:
        self._target = None if target in (None, "material") else draw_card(target, self._scene_px, self._belt)

    def read(self, timeout_s: float) -> Frame | None:
        self._check_plug()
        period_s = 1 / self._optics.frames_per_s
        if self.fault == "stalled":
            self._clock.sleep(max(timeout_s, period_s))
            return None
        # A few frames wait in a real camera's buffers; older ones are overwritten.
        self._due_s = max(self._due_s, self._clock.now_s() - 6 * period_s) + period_s
        self._clock.sleep(self._due_s - self._clock.now_s())
        self._number += 1
        return None if self._is_dropped(self._number) else self._expose(self._due_s)

    def close(self) -> None:
        """There is nothing to give back."""

    def _check_plug(self) -> None:
        if self.fault == "unplugged":
            raise DeviceError("The simulated camera is unplugged.")

    def _expose(self, time_s: float) -> Frame:
        pixels = self._through_the_lens(self._moving_belt(time_s) if self._target is None else self._target.copy())
        if self.fault == "frozen" and self._last is not None:
            return Frame(self._last.copy(), time_s)
        exposure = (self._exposure_us / NOMINAL_EXPOSURE_US * self._gain) ** (1 / GAMMA)  # levels are gamma-coded
        light = self._lamp.light(time_s, self._exposure_us / 1e6) * exposure * self._auto_gain
        noise = self._noise[self._random.integers(pixels.size) :]
        _record(pixels.ravel(), self._response, round(min(light, _BRIGHTEST) * 256), noise)
        if self._optics.s_curve:
            pixels = cv2.LUT(pixels, _S_CURVE)
        if self._optics.auto_exposure:
            wanted = _MID_GREY / max(float(pixels[::8, ::8].mean()), 1)
            self._auto_gain = min(max(self._auto_gain * min(max(wanted, 0.92), 1.08), 0.4), 2.5)
        self._last = pixels
        return Frame(pixels, time_s)

    def _moving_belt(self, time_s: float) -> Image:
        belt, half_s = self._belt, self._exposure_us / 2e6
        top_px = round(belt.position_mm(time_s) / belt.mm_per_px)
        scene = belt.scene(top_px - self._rim_px, self._scene_px)
        if belt.has_ended(top_px, self._optics.size_px[1]):
            raise EndOfFrames
        if not self._optics.motion_blur:
            return scene
        smear_px = abs(belt.position_mm(time_s + half_s) - belt.position_mm(time_s - half_s)) / belt.mm_per_px
        return cv2.blur(scene, (1, int(smear_px / 2) * 2 + 1))

    def _through_the_lens(self, scene: Image) -> Image:
        if self._maps:
            scene = cv2.remap(scene, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        defocus_px = self.defocus_px
        if self._focus is not None and self._optics.sharpest_focus is not None:
            defocus_px += _BLUR_PX_PER_DIOPTRE * abs(self._focus - self._optics.sharpest_focus)
        if defocus_px:
            return cv2.GaussianBlur(scene, (0, 0), float(np.hypot(defocus_px, self._optics.blur_px)))
        return cv2.GaussianBlur(scene, (3, 3), self._optics.blur_px) if self._optics.blur_px else scene


@kernel
def _record(scene: np.ndarray, response: np.ndarray, light_256ths: int, noise: np.ndarray) -> None:
    light = np.int32(light_256ths)
    for index in range(scene.size):
        factor = np.int32(np.int32(response[index]) * light) >> 8
        level = (np.int32(np.int32(scene[index]) * factor + 512) >> 10) + np.int32(noise[index])
        scene[index] = min(max(np.int32(level), np.int32(0)), np.int32(255))
