import numpy as np
import pytest

from flawline.calibration.response import fit_response, named_response, power_law_table, take_bracket
from flawline.calibration.shots import Shots
from flawline.hardware.devices import CameraControls
from flawline.sim.targets import _dots
from flawline.types import Frame
from tests.hardware.scene import Scene, plain_gamma, s_curve, srgb

CURVES = {"gamma": plain_gamma, "srgb": srgb, "s": s_curve, "linear": lambda light: light}
GREYS = np.arange(50, 231, 10)


class NoisyCamera:
    """Over the dot target, which shakes. `truly` gives the exposure that it takes when it reports another."""

    live = True

    def __init__(self, curve, black=0, truly=lambda exposure_us: exposure_us):
        self._curve, self._black, self._truly = curve, black, truly
        self._scene, self._random = Scene(), np.random.default_rng(0)
        self._scene.vignetting = 0.3
        self._dots = np.maximum(_dots((200, 160), 20), 60)[..., None].repeat(3, axis=2)

    def apply(self, controls):
        self._exposure_us = controls.exposure_us or 700
        return CameraControls(self._exposure_us)

    def read(self, timeout_s):
        self._scene.drawing = np.roll(self._dots, self._random.integers(4), axis=1)
        pixels = self._scene.pixels(self._truly(self._exposure_us) / 1000, curve=self._curve)
        noisy = self._black + pixels * (1 - self._black / 255) + self._random.normal(0, 2, pixels.shape)
        return Frame(np.clip(np.rint(noisy), 0, 255).astype(np.uint8), 0)


def measured(camera, black=0):
    shots = Shots(camera)
    shots.set(CameraControls())
    return fit_response(take_bracket(shots), black)


def worst_error(table, curve, black=0):
    """In levels, of greys that are seen through the curve and the table, and then scaled as a flat field does."""
    raw = np.rint(black + (255 - black) * curve((GREYS / 255) ** 2.2)).astype(int)
    signal = (raw if table is None else table[raw]) - float(black)
    return np.abs(signal * GREYS[-1] / signal[-1] - GREYS).max()


@pytest.mark.parametrize("black", [0, 16])
@pytest.mark.parametrize("name", CURVES)
def test_any_tone_curve_is_measured_and_turned_into_the_ordinary_one(name, black):
    table = power_law_table(measured(NoisyCamera(CURVES[name], black), black), black, 2.2)
    assert worst_error(table, CURVES[name], black) < 4
    assert table is None or (table[black], table[254] < 255, table[255]) == (black, True, 255)
    assert name != "gamma" or table is None


@pytest.mark.parametrize("truly", [lambda asked: 700, lambda asked: 2 ** round(np.log(asked) / np.log(4)) * 20])
def test_a_camera_that_misreports_its_exposure_gives_no_curve(truly):
    assert measured(NoisyCamera(plain_gamma, truly=truly)) is None


@pytest.mark.parametrize("name", ["gamma", "srgb", "linear"])
def test_a_named_curve_is_undone(name):
    assert worst_error(power_law_table(named_response(name, 0), 0, 2.2), CURVES[name]) <= 3
