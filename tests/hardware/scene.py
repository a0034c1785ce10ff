"""What lies before every fake camera, and the tone curves through which cameras see it."""

import time

import numpy as np

SIZE_PX = (128, 96)
FRAMES_PER_S = 200
WHITE, RED = (200, 200, 200), (30, 30, 200)


def plain_gamma(light):
    return light ** (1 / 2.2)


def srgb(light):
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def s_curve(light):
    """Punchy, as webcams and the Pi's stock tunings are: flat in the shadows and in the highlights."""
    return 1.2 * light**1.1 / (light**1.1 + 0.2)


class Scene:
    def __init__(self):
        self.colour = WHITE  # B, G, R, as an ordinary picture would show it
        self.light = lambda: 1.0
        self.plugged = True
        self.drawing = None
        self.noise = 0.0  # in levels; without it, frames repeat as a frozen camera's do
        self._random = np.random.default_rng(0)
        self.vignetting = 0.0  # the light lost in the corners

    def pixels(self, exposure=1.0, colour_gains=(1, 1, 1), curve=plain_gamma):
        """`exposure` is 1 where a plain camera shows the scene's own levels. The top left corner is black."""
        drawing = self.drawing
        if drawing is None:
            drawing = np.full((*SIZE_PX[::-1], 3), self.colour, np.uint8)
            drawing[:16, :16] = 0
        light = _LIGHT[drawing] * (np.float32(colour_gains) * np.float32(exposure * self.light()))
        if self.vignetting:
            y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in drawing.shape[:2])
            light *= (1 - self.vignetting * (x**2 + y[:, None] ** 2) / 2)[..., None]
        levels = 255 * curve(np.minimum(light, 1))
        if self.noise:
            levels = np.clip(levels + self._random.normal(0, self.noise, levels.shape), 0, 255)
        return np.rint(levels).astype(np.uint8)


class Sensor:
    """Frames come on the sensor's own beat, however late their reader is."""

    def __init__(self, frame_s):
        self._frame_s, self._time_s = frame_s, time.monotonic()

    def next_frame_s(self):
        self._time_s += self._frame_s
        if (early_s := self._time_s - time.monotonic()) < -20 * self._frame_s:
            self._time_s -= early_s
        time.sleep(max(early_s, 0))
        return self._time_s


_LIGHT = (np.arange(256, dtype=np.float32) / 255) ** 2.2
