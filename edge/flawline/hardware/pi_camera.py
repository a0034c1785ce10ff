"""A Raspberry Pi camera, through picamera2."""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flawline.errors import DeviceError
from flawline.hardware.controls import with_defaults
from flawline.hardware.devices import CameraControls
from flawline.hardware.frames import FrameQueue, closed_queue
from flawline.hardware.settings import PiCameraSettings
from flawline.types import Frame

_SETTLING_FRAMES = 14  # controls take the six buffers and three or four frames more
_FIRST_FRAME_S = 3.0
_CLOSING_S = 3.0
_OFF = _MANUAL = 0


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

    def open(self) -> None:
        self.close()
        settings, picamera2 = self._settings, import_picamera2()
        frame_us = round(1e6 / settings.frames_per_s)
        self._frames = FrameQueue(settings.belt_moves)
        try:
            self._camera = picamera2.Picamera2(settings.number)
            # Noise reduction mixes frames, which smears a moving surface.
            controls = self._advertised({"FrameDurationLimits": (frame_us, frame_us), "NoiseReductionMode": _OFF})
            main = {"format": "RGB888", "size": settings.size_px}  # this name gives B, G, R bytes
            self._camera.configure(self._camera.create_video_configuration(main=main, controls=controls))
            # A callback sees every frame and, unlike a capture call, leaves no job for `stop` to wait behind.
            self._camera.post_callback = partial(self._take, self._frames)
            self._camera.start()
        except (RuntimeError, IndexError, OSError) as error:
            self.close()
            raise DeviceError(
                f"Pi camera {settings.number} cannot be opened ({error}). Check its cable with "
                "`rpicam-hello --list-cameras`, and that no other program uses it."
            ) from error

    def apply(self, controls: CameraControls) -> CameraControls:
        wanted = with_defaults(controls, self._read_back())
        self._camera.set_controls(self._locked(wanted))
        # Sensors round, so a reading close to the wish may still be the old one: unless exact, wait all frames out.
        for _ in range(_SETTLING_FRAMES):
            if (got := self._read_back()) == wanted:
                break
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
            raise DeviceError(f"Pi camera {self._settings.number} sends no frames. Check its cable.") from None
        has = self._camera.camera_controls
        return CameraControls(
            report["ExposureTime"],
            report["AnalogueGain"],
            tuple(report["ColourGains"]) if "ColourGains" in has and "ColourGains" in report else None,
            report.get("LensPosition") if "LensPosition" in has else None,
        )

    def _locked(self, wanted: CameraControls) -> dict[str, Any]:
        limits = self._camera.camera_controls
        values = {"ExposureTime": wanted.exposure_us, "AnalogueGain": wanted.gain, "LensPosition": wanted.focus}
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
