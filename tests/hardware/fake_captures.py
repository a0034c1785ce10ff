"""cv2.VideoCapture as OpenCV's V4L2 backend and a Jetson's GStreamer pipeline behave."""

import re
import threading
import time

import cv2

from tests.hardware.scene import FRAMES_PER_S, Sensor, s_curve, srgb

_RANGES = {
    cv2.CAP_PROP_AUTO_EXPOSURE: (1, 3),
    cv2.CAP_PROP_EXPOSURE: (1, 5000),
    cv2.CAP_PROP_GAIN: (0, 255),
    cv2.CAP_PROP_AUTO_WB: (0, 1),
    cv2.CAP_PROP_WB_TEMPERATURE: (2800, 6500),
}
_LAG_S = 3 / FRAMES_PER_S


class FakeV4l2:
    """A webcam without a focus motor.

    Controls are whole numbers, clamped, and act some frames late; a missing one reads -1; a manual value is refused
    while its automatic is on; it has one frame rate, whatever is asked; its tone curve is S-shaped; once unplugged,
    reads fail at once though it still claims to be open.
    """

    def __init__(self, scene, name, backend, ignores_exposure=False, frames_per_s=FRAMES_PER_S, curve=s_curve):
        assert backend == cv2.CAP_V4L2
        self._scene, self._opened, self._ignores_exposure = scene, scene.plugged, ignores_exposure
        self._values = dict(zip(_RANGES, (3, 20, 0, 1, 4600), strict=True))
        self._history = [(0.0, dict(self._values))]
        self._reading = threading.Lock()
        self._stamp_ms, self._frames_per_s, self._curve = 0.0, frames_per_s, curve
        self._sensor = Sensor(1 / frames_per_s)

    def isOpened(self):
        return self._opened

    def set(self, key, value):
        if key not in _RANGES:
            return key in (cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS)
        if (key == cv2.CAP_PROP_EXPOSURE and self._values[cv2.CAP_PROP_AUTO_EXPOSURE] != 1) or (
            key == cv2.CAP_PROP_WB_TEMPERATURE and self._values[cv2.CAP_PROP_AUTO_WB]
        ):
            return False
        self._values[key] = min(max(round(value), _RANGES[key][0]), _RANGES[key][1])
        self._history.append((time.monotonic(), dict(self._values)))
        return True

    def get(self, key):
        values = self._values | {cv2.CAP_PROP_POS_MSEC: self._stamp_ms, cv2.CAP_PROP_FPS: self._frames_per_s}
        return float(values.get(key, -1))

    def read(self):
        with self._reading:
            if not self._scene.plugged:
                return False, None
            self._stamp_ms = self._sensor.next_frame_s() * 1000
            values = [values for time_s, values in self._history if time_s < self._stamp_ms / 1000 - _LAG_S][-1]
            is_automatic = values[cv2.CAP_PROP_AUTO_EXPOSURE] == 3 or self._ignores_exposure
            exposure = 1 / max(self._scene.light(), 0.25) if is_automatic else values[cv2.CAP_PROP_EXPOSURE] / 20
            warmth = values[cv2.CAP_PROP_WB_TEMPERATURE] / 4600
            exposure *= 1 + values[cv2.CAP_PROP_GAIN] / 32
            return True, self._scene.pixels(exposure, (1 / warmth, 1, warmth), self._curve)

    def release(self):
        assert not self._reading.locked(), "released during a read, which crashes OpenCV"
        self._opened = False


class FakeArgus:
    """Takes its controls from the pipeline's text, and goes automatic where they are out of the sensor's range."""

    def __init__(self, scene, pipeline, backend):
        assert backend == cv2.CAP_GSTREAMER
        elements = [element.strip() for element in pipeline.split("!")]
        converts = elements[2:6] == ["nvvidconv", "video/x-raw,format=BGRx", "videoconvert", "video/x-raw,format=BGR"]
        self._opened = scene.plugged and converts and elements[-1].startswith("appsink")
        exposure_ns, gain = (
            float(re.search(rf' {name}="(\S+) \1"', pipeline)[1]) for name in ("exposuretimerange", "gainrange")
        )
        self._scene = scene
        self._exposure = exposure_ns / 1e6 * gain if exposure_ns >= 13_000 and 1 <= gain <= 10.625 else 1.0

    def isOpened(self):
        return self._opened

    def get(self, key):
        return 0.0

    def read(self):
        time.sleep(1 / FRAMES_PER_S)
        return (True, self._scene.pixels(self._exposure, curve=srgb)) if self._scene.plugged else (False, None)

    def release(self):
        self._opened = False
