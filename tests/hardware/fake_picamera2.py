"""picamera2 0.3.38 over libcamera 0.4 and an IMX296, as their sources have it, for the calls that the driver makes.

Kept faithful: format names give the reverse byte order; unadvertised controls raise; zero exposure or gain means
automatic; controls arrive ten frames late, rounded down, with digital gain for the rest; reports are truncated; the
frame rate is clamped in silence; the stock tuning is S-shaped, sharpens and follows the scene; tuning and timeout are
read only as libcamera starts, which is for all cameras and again once all are closed; a second without a frame stops it
for good; a request dies after its callback; a pulled cable is silent.
"""

import json
import math
import os
import threading
import time
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from tests.hardware.scene import Sensor, s_curve

_LINE_NS, _EXTRA_NS = 550 / 37.125e6 * 1e9, 14_260
_LAG_FRAMES = 10
_ORDERS = {"RGB888": [0, 1, 2], "BGR888": [2, 1, 0], "XBGR8888": [2, 1, 0, 0]}
_KNOTS = np.array([*range(0, 16384, 1024), *range(16384, 32768, 2048), *range(32768, 65536, 4096), 65535])


def _stock_tuning():
    curve = np.stack([_KNOTS, s_curve(_KNOTS / 65535) * 65535], axis=1).round().ravel().tolist()
    algorithms = [{"rpi.alsc": {"n_iter": 100}}, {"rpi.contrast": {"ce_enable": 1, "gamma_curve": curve}}]
    return {"version": 2.0, "target": "pisp", "algorithms": algorithms}


def fake_picamera2(scene, has_focus=True, most_frames_per_s=1000, trigger_us=None, models=("imx296",)):
    """`trigger_us`, if given, tells the length of the pulses on XTR, or 0 while there are none."""
    libcamera = SimpleNamespace(tuning=None, timeout_s=None, in_use=set())

    def start_libcamera(tuning):
        if libcamera.tuning is None:
            libcamera.tuning, libcamera.timeout_s = tuning or _stock_tuning(), 1.0
            if name := os.environ.get("LIBCAMERA_RPI_CONFIG_FILE"):
                pipeline = json.loads(Path(name).read_text())
                assert (pipeline["version"], pipeline["target"]) == (1.0, "pisp"), "no camera would be listed"
                libcamera.timeout_s = pipeline["pipeline_handler"]["camera_timeout_value_ms"] / 1000

    class Picamera2:
        def __init__(self, camera_num=0, tuning=None):
            if camera_num >= len(models) or not scene.plugged:
                raise RuntimeError(f"No camera number {camera_num} found")
            if camera_num in libcamera.in_use:
                raise RuntimeError("Camera __init__ sequence did not complete.")
            start_libcamera(json.loads(json.dumps(tuning)))
            libcamera.in_use.add(camera_num)
            self._number = camera_num
            if len(models) > 1:  # so that two threads that open them overlap, and not in step
                time.sleep(0.03 + 0.1 * camera_num)
            self.post_callback = None
            self.camera_properties = {"Model": models[camera_num]}
            self.camera_controls = {
                "ExposureTime": (29, 15_534_385, 20_000),
                "AnalogueGain": (1.0, 15.667, 1.0),
                "AwbEnable": (False, True, None),
                "ColourGains": (0.0, 32.0, None),
                "FrameDurationLimits": (round(1e6 / most_frames_per_s), 15_534_444, 33_333),
                "NoiseReductionMode": (0, 4, 0),
                "Sharpness": (0.0, 16.0, 1.0),
                **({"AfMode": (0, 2, 0), "LensPosition": (0.0, 15.0, 1.0)} if has_focus else {}),
            }
            self._asked = {}
            self._closed = threading.Event()
            self._thread = None

        @staticmethod
        def global_camera_info():
            start_libcamera(None)
            webcam = {"Model": "Webcam", "Id": "/base/axi/pcie/rp1/usb@200000-1:1.0-046d:0825", "Num": 1}
            return [{"Model": "imx296", "Id": "/base/axi/pcie/rp1/i2c@88000/imx296@1a", "Num": 0}, webcam]

        @staticmethod
        def load_tuning_file(tuning_file):
            if tuning_file.removesuffix(".json") not in models:
                raise RuntimeError("Tuning file not found")
            return _stock_tuning()

        def create_video_configuration(self, main=None, controls=None):
            main = {"format": "XBGR8888", "size": (1280, 720), **(main or {})}
            return {"main": main, "controls": {"FrameDurationLimits": (33333, 33333), **(controls or {})}}

        def configure(self, config):
            self._order = _ORDERS[config["main"]["format"]]
            self.set_controls(config["controls"])

        def set_controls(self, controls):
            for name in controls.keys() - self.camera_controls.keys():
                raise RuntimeError(f"Control {name} is not advertised by libcamera")
            assert isinstance(controls.get("ExposureTime", 0), int), "libcamera takes no float here"
            self._asked = self._asked | controls

        def start(self):
            self._thread = threading.Thread(target=self._run, args=(libcamera.tuning, libcamera.timeout_s), daemon=True)
            self._thread.start()

        def close(self):
            self._closed.set()
            if self._thread:
                self._thread.join()
            libcamera.in_use.discard(self._number)
            if not libcamera.in_use:
                libcamera.tuning = None

        def _run(self, tuning, timeout_s):
            pipeline = deque([self._asked] * _LAG_FRAMES)
            frame_us = max(self._asked["FrameDurationLimits"][0], self.camera_controls["FrameDurationLimits"][0])
            sensor = Sensor(frame_us / 1e6)
            time_s = last_s = sensor.next_frame_s()
            while not self._closed.is_set() and time_s - last_s < timeout_s:
                pulse_us = trigger_us and trigger_us()
                if scene.plugged and pulse_us != 0:
                    pipeline.append(self._asked)
                    controls, last_s = pipeline.popleft(), time_s
                    report, exposure = _expose(scene, controls, frame_us, pulse_us)
                    report |= {"SensorTimestamp": round(time_s * 1e9)}
                    report |= {"LensPosition": controls.get("LensPosition", 1.0)} if has_focus else {}
                    request = _Request(report, _process(scene, exposure, controls, tuning)[..., self._order])
                    self.post_callback(request)
                    request.released = True
                time_s = sensor.next_frame_s()

    return SimpleNamespace(Picamera2=Picamera2)


def _expose(scene, controls, frame_us, pulse_us):
    def whole_lines_ns(exposure_ns):
        return max(int((exposure_ns - _EXTRA_NS) / _LINE_NS), 1) * _LINE_NS + _EXTRA_NS

    asked_us = controls.get("ExposureTime") or 1000 / max(scene.light(), 0.25)
    asked_gain = float(np.float32(controls.get("AnalogueGain") or 1.0))
    exposure_us = whole_lines_ns(whole_lines_ns(min(asked_us, frame_us - 60) * 1000)) / 1000  # twice, as libcamera
    gain = 10 ** (min(int(200 * math.log10(asked_gain)), 239) / 200)
    digital_gain = min(max(asked_us * asked_gain / exposure_us / gain, 1), 4)
    report = {
        "ExposureTime": int(exposure_us),
        "AnalogueGain": float(np.float32(gain)),
        "FrameDuration": frame_us,
        "ColourGains": tuple(np.float32(controls.get("ColourGains", (2.0, 1.5))).tolist()),
    }
    return report, (pulse_us + 14.26 if pulse_us else exposure_us) / 1000 * gain * digital_gain


def _process(scene, exposure, controls, tuning):
    settings = {name: values for algorithm in tuning["algorithms"] for name, values in algorithm.items()}
    contrast = settings["rpi.contrast"]
    levels = np.interp(_KNOTS, contrast["gamma_curve"][::2], contrast["gamma_curve"][1::2]) / 65535

    def curve(light):
        if settings["rpi.alsc"]["n_iter"]:  # takes a slow change of the scene's colour for the lens's
            ratios = cv2.blur((light + 0.01) / (light[..., 1:2] + 0.01), (31, 31))
            light = light * np.clip(ratios.mean(axis=(0, 1)) / ratios, 0.95, 1.05)
        if contrast["ce_enable"]:  # stretches the histogram, around its middle
            middle = float(np.clip(np.median(light[::8, ::8]), 0.03, 0.9))
            light = np.interp(light, [0, 0.022, middle, 0.92, 1], [0, 0.015, middle, 0.95, 1])
        return np.interp(light, _KNOTS / 65535, levels)

    red, blue = controls.get("ColourGains", (2.0, 1.5))
    pixels = scene.pixels(exposure, (blue / 1.8, 1, red / 2.2), curve)
    sharpness = controls.get("Sharpness", 1.0)
    return cv2.addWeighted(pixels, 1 + sharpness, cv2.blur(pixels, (3, 3)), -sharpness, 0) if sharpness else pixels


class _Request:
    released = False

    def __init__(self, report, pixels):
        self._report, self._pixels = report, pixels

    def get_metadata(self):
        assert not self.released
        return dict(self._report)

    def make_array(self, name):
        assert name == "main" and not self.released
        return np.ascontiguousarray(self._pixels)
