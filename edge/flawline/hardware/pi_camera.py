"""A Raspberry Pi camera, through picamera2."""

import json
import os
import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from flawline.errors import DeviceError
from flawline.hardware.controls import with_defaults
from flawline.hardware.devices import CameraControls
from flawline.hardware.frames import FrameQueue, closed_queue
from flawline.hardware.settings import PiCameraSettings
from flawline.hardware.tuning import fixed_tuning
from flawline.types import Frame

_SETTLING_FRAMES = 14  # controls take the six buffers and three or four frames more
_FIRST_FRAME_S = 3.0
_CLOSING_S = 3.0
_OFF = _MANUAL = 0
# libcamera rounds exposure and gain down to the sensor's steps, and its report down again. Asked for just what it
# reported, it would go one step lower each time.
_EXPOSURE_NUDGE_US, _GAIN_NUDGE = 2, 1.001
_MOST_DIGITAL_GAIN = 1.01
_TRIGGERED_EXPOSURE_US = 1000  # a triggered sensor ignores it, but it must not be automatic
_TRIGGER_TIMEOUT_MS = 86_400_000
_PIPELINE_FILE = "LIBCAMERA_RPI_CONFIG_FILE"

# libcamera starts with the first camera that is opened, and keeps that one's tuning and timeout for all of them until
# the last is closed. So cameras open one at a time, and note what they need of it.
_opening = threading.Lock()
_needs: "WeakKeyDictionary[PiCamera, tuple[str, bool, bool]]" = WeakKeyDictionary()


def import_picamera2() -> Any:
    try:
        import picamera2
    except ImportError as error:
        raise DeviceError(
            f"picamera2 cannot be imported ({error}). Run `sudo apt install python3-picamera2`, "
            "and make flawline's venv with --system-site-packages."
        ) from error
    except ValueError as error:  # "numpy.dtype size changed", from a module built for the system's numpy
        raise DeviceError(
            f"picamera2 does not work with numpy {np.__version__} ({error}). "
            "In flawline's venv, install the system's version; on Bookworm: "
            "`pip install numpy==1.24.2 'opencv-python-headless<4.12'`."
        ) from error
    return picamera2


class PiCamera:
    live = True

    def __init__(self, settings: PiCameraSettings) -> None:
        self._settings = settings
        self._camera: Any = None
        self._frames = closed_queue()
        self._reports: queue.Queue[dict[str, Any]] = queue.Queue(1)
        self._is_fixed = True
        self._held: dict[str, Any] = {}  # requests that would change nothing

    def open(self) -> None:
        self.close()
        picamera2, number = import_picamera2(), self._settings.number
        try:
            with _opening:
                sensor = self._sensor_name(picamera2)
                self._share_libcamera(sensor)
                stock = picamera2.Picamera2.load_tuning_file(f"{sensor}.json")
                with _without_timeout(stock) if self._settings.external_trigger else nullcontext():
                    self._camera = picamera2.Picamera2(number, tuning=fixed_tuning(stock) if self._is_fixed else None)
                self._start()
        except (RuntimeError, IndexError, OSError) as error:
            self.close()
            raise DeviceError(
                f"Pi camera {number} cannot be opened ({error}). Check its cable with "
                "`rpicam-hello --list-cameras`, and that no other program uses it."
            ) from error

    def tune(self, is_fixed: bool) -> None:
        if is_fixed != self._is_fixed:
            self._is_fixed = is_fixed
            if self._camera is not None:
                self.open()

    def apply(self, controls: CameraControls) -> CameraControls:
        wanted = with_defaults(controls, self._read_back())
        got = self._settle(wanted)
        # What the sensor falls short, libcamera adds as digital gain. Without it, the read-back tells the brightness.
        if _total_exposure(wanted) > _MOST_DIGITAL_GAIN * _total_exposure(got):
            got = self._settle(got)
        self._held = self._locked(got)
        self._frames.drop_until(time.monotonic() + (got.exposure_us or 0) / 2e6)
        # Under an external trigger the pulse sets the exposure, whatever the camera reports.
        return replace(got, exposure_us=None) if self._settings.external_trigger else got

    def read(self, timeout_s: float) -> Frame | None:
        return self._frames.get(timeout_s)

    def close(self) -> None:
        self._frames.end("The camera is closed.")
        camera, self._camera = self._camera, None
        if camera is not None:  # after a pulled cable, closing can hang in the kernel
            closing = threading.Thread(target=camera.close, name="camera-close", daemon=True)
            closing.start()
            closing.join(_CLOSING_S)
        _needs.pop(self, None)

    def _sensor_name(self, picamera2: Any) -> str:
        """libcamera reads a tuning only as it starts, so the camera is opened once to learn its name, and closed."""
        self._camera = camera = picamera2.Picamera2(self._settings.number)
        name = camera.camera_properties["Model"] + ("" if "ColourGains" in camera.camera_controls else "_mono")
        self.close()
        return name

    def _share_libcamera(self, sensor: str) -> None:
        needs = sensor, self._is_fixed, self._settings.external_trigger
        if any(other != needs for other in _needs.copy().values()):
            raise DeviceError(
                "Two Pi cameras share one tuning. They must be of one model, with the same `external_trigger`, and "
                "`gamma` in both profiles or in neither. Calibrate both again, or use a USB camera for one."
            )
        _needs[self] = needs

    def _start(self) -> None:
        settings, frame_us = self._settings, round(1e6 / self._settings.frames_per_s)
        # Noise reduction mixes frames, which smears a moving surface; sharpening draws a rim around each speck.
        controls = {"FrameDurationLimits": (frame_us, frame_us), "NoiseReductionMode": _OFF}
        controls |= {"Sharpness": 0.0} if self._is_fixed else {}
        controls |= {"ExposureTime": _TRIGGERED_EXPOSURE_US} if settings.external_trigger else {}
        main = {"format": "RGB888", "size": settings.size_px}  # this name gives B, G, R bytes
        self._camera.configure(self._camera.create_video_configuration(main=main, controls=self._advertised(controls)))
        self._frames, self._held = FrameQueue(settings.belt_moves), {}
        # A callback sees every frame and, unlike a capture call, leaves no job for `stop` to wait behind.
        self._camera.post_callback = partial(self._take, self._frames)
        self._camera.start()

    def _settle(self, wanted: CameraControls) -> CameraControls:
        """Sensors round, so no report proves that a change has arrived: all frames on their way are waited out."""
        if changes := {name: value for name, value in self._locked(wanted).items() if self._held.get(name) != value}:
            self._camera.set_controls(changes)
            self._held |= changes
            for _ in range(_SETTLING_FRAMES - 1):
                self._read_back()
        return self._read_back()

    def _take(self, frames: FrameQueue, request: Any) -> None:
        report = request.get_metadata()
        frames.put(request.make_array("main"), report["SensorTimestamp"] / 1e9 - report["ExposureTime"] / 2e6)
        with suppress(queue.Full):
            self._reports.put_nowait(report)

    def _read_back(self) -> CameraControls:
        """From the metadata of the next frame."""
        with suppress(queue.Empty):
            self._reports.get_nowait()
        try:
            report = self._reports.get(timeout=_FIRST_FRAME_S + 1 / self._settings.frames_per_s)
        except queue.Empty:
            remedy = (
                "It waits for the strobe: check that this is lit and reaches XTR, and that R11 is removed."
                if self._settings.external_trigger
                else "Check its cable."
            )
            raise DeviceError(f"Pi camera {self._settings.number} sends no frames. {remedy}") from None
        has = self._camera.camera_controls
        return CameraControls(
            report["ExposureTime"],
            report["AnalogueGain"],
            tuple(report["ColourGains"]) if "ColourGains" in has and "ColourGains" in report else None,
            report.get("LensPosition") if "LensPosition" in has else None,
        )

    def _locked(self, wanted: CameraControls) -> dict[str, Any]:
        limits = self._camera.camera_controls
        values = {
            "ExposureTime": (wanted.exposure_us or 0) + _EXPOSURE_NUDGE_US,
            "AnalogueGain": (wanted.gain or 0) * _GAIN_NUDGE,
            "LensPosition": wanted.focus,
        }
        locked: dict[str, Any] = {"AwbEnable": False, "AfMode": _MANUAL}
        for name, value in values.items():
            if value is not None and name in limits:  # clamped, also because zero would mean automatic
                locked[name] = float(min(max(value, limits[name][0]), limits[name][1]))
        locked["ExposureTime"] = round(locked["ExposureTime"])
        if wanted.white_balance and len(wanted.white_balance) == 2:
            locked["ColourGains"] = wanted.white_balance
        return self._advertised(locked)

    def _advertised(self, controls: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in controls.items() if name in self._camera.camera_controls}


def _total_exposure(controls: CameraControls) -> float:
    return (controls.exposure_us or 0) * max(controls.gain or 0, 1)


@contextmanager
def _without_timeout(tuning: dict[str, Any]) -> Iterator[None]:
    """libcamera stops for good after a second without a frame, unless a file that it reads as it starts says not."""
    if _PIPELINE_FILE in os.environ:  # the user's own
        yield
        return
    pipeline = {"camera_timeout_value_ms": _TRIGGER_TIMEOUT_MS}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump({"version": 1.0, "target": tuning.get("target", "bcm2835"), "pipeline_handler": pipeline}, file)
        file.flush()
        os.environ[_PIPELINE_FILE] = file.name
        try:
            yield
        finally:
            del os.environ[_PIPELINE_FILE]
