"""picamera2 0.3.38 as its source has it, for the calls that the driver makes.

Kept faithful: format names give the reverse byte order; unadvertised controls raise; zero exposure or gain means
automatic; controls arrive ten frames late and rounded; a request dies after its callback; a pulled cable is silent.
"""

import threading
import time
from collections import deque
from types import SimpleNamespace

import numpy as np

_LINE_US = 14.8
_LAG_FRAMES = 10
_ORDERS = {"RGB888": [0, 1, 2], "BGR888": [2, 1, 0], "XBGR8888": [2, 1, 0, 0]}


def fake_picamera2(scene, has_focus=True):
    in_use = set()

    class Picamera2:
        def __init__(self, camera_num=0):
            if camera_num > 0 or not scene.plugged:
                raise RuntimeError(f"No camera number {camera_num} found")
            if camera_num in in_use:
                raise RuntimeError("Camera __init__ sequence did not complete.")
            in_use.add(camera_num)
            self.post_callback = None
            self.camera_controls = {
                "ExposureTime": (29, 15_534_385, 20_000),
                "AnalogueGain": (1.0, 15.9, 1.0),
                "AwbEnable": (False, True, None),
                "ColourGains": (0.0, 32.0, None),
                "FrameDurationLimits": (1000, 15_534_444, 33_333),
                "NoiseReductionMode": (0, 4, 0),
                **({"AfMode": (0, 2, 0), "LensPosition": (0.0, 15.0, 1.0)} if has_focus else {}),
            }
            self._asked = {}
            self._closed = threading.Event()
            self._thread = None

        def create_video_configuration(self, main=None, controls=None):
            main = {"format": "XBGR8888", "size": (1280, 720), **(main or {})}
            return {"main": main, "controls": {"FrameDurationLimits": (33333, 33333), **(controls or {})}}

        def configure(self, config):
            self._format = config["main"]["format"]
            self.set_controls(config["controls"])

        def set_controls(self, controls):
            for name in controls.keys() - self.camera_controls.keys():
                raise RuntimeError(f"Control {name} is not advertised by libcamera")
            assert isinstance(controls.get("ExposureTime", 0), int), "libcamera takes no float here"
            self._asked = self._asked | controls

        def start(self):
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

        def close(self):
            self._closed.set()
            if self._thread:
                self._thread.join()
            in_use.clear()

        def _run(self):
            pipeline = deque([self._asked] * _LAG_FRAMES)
            frame_us = self._asked["FrameDurationLimits"][0]
            while not self._closed.wait(frame_us / 1e6):
                pipeline.append(self._asked)
                request = _Request(scene, pipeline.popleft(), self._format, frame_us, has_focus)
                if scene.plugged and self.post_callback:
                    self.post_callback(request)
                request.released = True

    return SimpleNamespace(Picamera2=Picamera2)


class _Request:
    released = False

    def __init__(self, scene, controls, format_name, frame_us, has_focus):
        automatic_us = 1000 / max(scene.light(), 0.25)
        exposure_us = int(min(controls.get("ExposureTime") or automatic_us, frame_us - 100) // _LINE_US * _LINE_US + 15)
        gain = round((controls.get("AnalogueGain") or 1.0) * 16) / 16
        red, blue = controls.get("ColourGains", (2.0, 1.5))
        self._metadata = {
            "SensorTimestamp": time.monotonic_ns(),
            "ExposureTime": exposure_us,
            "AnalogueGain": gain,
            "ColourGains": (float(np.float32(red)), float(np.float32(blue))),
            **({"LensPosition": controls.get("LensPosition", 1.0)} if has_focus else {}),
        }
        self._pixels = scene.pixels(exposure_us / 1000 * gain, (blue / 1.8, 1, red / 2.2))[..., _ORDERS[format_name]]

    def get_metadata(self):
        assert not self.released
        return dict(self._metadata)

    def make_array(self, name):
        assert name == "main" and not self.released
        return np.ascontiguousarray(self._pixels)
