"""Fixtures that put each driver on its fake, and a person who does what the contract asks."""

import sys
from contextlib import ExitStack
from functools import partial

import cv2
import pytest

from flawline.hardware.settings import HardwareSettings
from flawline.hardware.wiring import open_devices
from tests.hardware.fake_captures import FakeArgus, FakeV4l2
from tests.hardware.fake_kernel import FakeKernel
from tests.hardware.fake_picamera2 import fake_picamera2
from tests.hardware.mjpeg_server import mjpeg_camera
from tests.hardware.rtsp_server import PASSWORD, rtsp_camera
from tests.hardware.scene import FRAMES_PER_S, SIZE_PX, Scene


class Board:
    def __init__(self, folder, monkeypatch, stack):
        self.scene, self.kernel = Scene(), FakeKernel(folder / "root", monkeypatch)
        self._folder, self._monkeypatch, self._stack = folder, monkeypatch, stack

    def camera(self, kind, **quirks):
        """Plugs one in, and gives its settings."""
        settings = {"kind": kind, "size_px": list(SIZE_PX), "frames_per_s": FRAMES_PER_S}
        if kind == "picamera":
            self._monkeypatch.setitem(sys.modules, "picamera2", fake_picamera2(self.scene, **quirks))
        elif kind == "usb":
            self._monkeypatch.setattr(cv2, "VideoCapture", partial(FakeV4l2, self.scene, **quirks))
            (self._folder / "video0").touch()
            settings["device"] = str(self._folder / "video0")
        elif kind == "jetson":
            self._monkeypatch.setattr(cv2, "VideoCapture", partial(FakeArgus, self.scene))
            self._monkeypatch.setattr(cv2, "getBuildInformation", lambda: "    GStreamer:       YES (1.20.3)")
        elif kind == "http":
            port = self._stack.enter_context(mjpeg_camera(self.scene, **quirks))
            return {"kind": "http", "url": f"http://admin:{PASSWORD}@127.0.0.1:{port}/stream", "latency_ms": 30}
        else:
            port = self._stack.enter_context(rtsp_camera(self.scene))
            return {"kind": "rtsp", "url": f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/live", "latency_ms": 30}
        return settings

    def devices(self, camera=None, **settings):
        camera = camera or {"kind": "folder", "path": self._folder}
        devices = open_devices(HardwareSettings(camera=camera, **settings))
        self._stack.callback(devices.close)
        return devices

    def turn_encoder(self, edges, start_s=None, step_s=0.0, pins=(23, 24)):
        """Backwards if `edges` is negative."""
        for number in range(abs(edges)):
            level_a, level_b = (self.kernel.levels[pin] for pin in pins)
            pin = pins[0] if (level_a == level_b) == (edges > 0) else pins[1]
            self.kernel.drive(pin, not self.kernel.levels[pin], start_s and start_s + (number + 1) * step_s)


@pytest.fixture
def board(tmp_path, monkeypatch):
    with ExitStack() as stack:
        yield Board(tmp_path, monkeypatch, stack)
