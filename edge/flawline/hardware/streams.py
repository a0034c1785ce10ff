"""Live cameras that are read as a stream: USB, a Jetson's CSI port, RTSP and MJPEG over HTTP."""

import math
import os
import re
import threading
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import cv2

from flawline.errors import DeviceError
from flawline.hardware import v4l2
from flawline.hardware.controls import with_defaults
from flawline.hardware.devices import CameraControls
from flawline.hardware.frames import FrameQueue, closed_queue
from flawline.hardware.mjpeg import MjpegCapture
from flawline.hardware.settings import Direction, JetsonCameraSettings, NetworkCameraSettings, UsbCameraSettings
from flawline.types import Frame

_CLOSING_S = 1.0
_FAILED_READS = 3  # one torn JPEG is no reason to reopen
_TIMEOUTS = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 3000)
_V4L2_MANUAL_EXPOSURE = 1
_V4L2_EXPOSURE_UNIT_US = 100
_SETTLING_FRAMES = 5
_ARGUS_DAYLIGHT = 5
_ARGUS_SHORTEST_US, _ARGUS_GAINS = 34, (1.0, 10.0)  # what both the IMX219 and the IMX477 take
_CLOCK_CREEP = 0.001


class _Stream(ABC):
    """A thread drains the capture all the time, since its reads block for seconds and its buffers go stale."""

    live = True

    def __init__(self, name: str, belt_moves: Direction) -> None:
        self._name, self._belt_moves = name, belt_moves
        self._frames = closed_queue()
        self._reader: threading.Thread | None = None

    def open(self) -> None:
        self.close()
        self._capture: Any = self._connect()
        self._frames = FrameQueue(self._belt_moves)
        self._reader = threading.Thread(
            target=self._drain, args=(self._capture, self._frames), name="camera", daemon=True
        )
        self._reader.start()

    def read(self, timeout_s: float) -> Frame | None:
        return self._frames.get(timeout_s)

    def close(self) -> None:
        self._frames.end("The camera is closed.")
        if self._reader:
            self._reader.join(_CLOSING_S)

    @abstractmethod
    def _connect(self) -> cv2.VideoCapture | MjpegCapture: ...

    @abstractmethod
    def _exposed_s(self, stamp_s: float, arrived_s: float) -> float:
        """The middle of a frame's exposure, from the stream's own time stamp and the time of arrival."""

    def _drain(self, capture: cv2.VideoCapture | MjpegCapture, frames: FrameQueue) -> None:
        failures = 0
        try:
            while not frames.has_ended and failures < _FAILED_READS:
                is_read, pixels = capture.read()
                failures = 0 if is_read else failures + 1
                if is_read and pixels is not None:
                    frames.put(pixels, self._exposed_s(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, time.monotonic()))
        except cv2.error:
            pass  # reported below like any other end of the frames
        finally:
            frames.end(f"{self._name} has stopped sending. Check its cable and its power.")
            capture.release()  # here, since releasing during another thread's read crashes


class UsbCamera(_Stream):
    def __init__(self, settings: UsbCameraSettings) -> None:
        super().__init__(f"The camera {settings.device}", settings.belt_moves)
        self._settings = settings
        self._exposure_s, self._frame_s = 0.0, 1 / settings.frames_per_s

    def apply(self, controls: CameraControls) -> CameraControls:
        wanted, capture = with_defaults(controls, self._read_back()), self._capture
        is_manual = capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE)
        for control in (v4l2.AUTOMATIC_GAIN, v4l2.AUTOMATIC_FRAME_RATE):
            v4l2.switch_off(self._settings.device, control)
        capture.set(cv2.CAP_PROP_AUTO_WB, 0)
        capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)
        for key, value in (
            (cv2.CAP_PROP_EXPOSURE, wanted.exposure_us and max(wanted.exposure_us / _V4L2_EXPOSURE_UNIT_US, 1)),
            (cv2.CAP_PROP_GAIN, wanted.gain),
            (cv2.CAP_PROP_WB_TEMPERATURE, wanted.white_balance and wanted.white_balance[0]),
            (cv2.CAP_PROP_FOCUS, wanted.focus),
        ):
            if value is not None:
                capture.set(key, value)
        got = self._read_back(has_exposure=is_manual or capture.get(cv2.CAP_PROP_AUTO_EXPOSURE) < 0)
        self._exposure_s = (got.exposure_us or 0) / 1e6
        # A frame does not tell which controls it was taken with, and cameras lag by a few.
        self._frames.drop_until(time.monotonic() + _SETTLING_FRAMES * self._frame_s + self._exposure_s)
        return got

    def _read_back(self, has_exposure: bool = True) -> CameraControls:
        exposure, gain, kelvin, focus = (
            None if (value := self._capture.get(key)) < 0 else value
            for key in (cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_GAIN, cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_FOCUS)
        )
        exposure_us = exposure * _V4L2_EXPOSURE_UNIT_US if exposure and has_exposure else None
        return CameraControls(exposure_us, gain, (kelvin,) if kelvin else None, focus)

    def _connect(self) -> cv2.VideoCapture:
        settings = self._settings
        check_video_device(settings.device)
        capture = cv2.VideoCapture(str(settings.device), cv2.CAP_V4L2)
        if not capture.isOpened():
            raise DeviceError(f"{self._name} cannot be opened. Is another program, or the service, using it?")
        capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(settings.pixel_format.encode(), "little"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.size_px[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.size_px[1])
        capture.set(cv2.CAP_PROP_FPS, settings.frames_per_s)
        granted = capture.get(cv2.CAP_PROP_FPS)  # a camera takes its nearest rate, in silence
        self._frame_s = 1 / (granted if granted > 0 else settings.frames_per_s)
        return capture

    def _exposed_s(self, stamp_s: float, arrived_s: float) -> float:
        # Most drivers stamp the start of the read-out on the monotonic clock.
        read_out_s = stamp_s if 0 <= arrived_s - stamp_s < 2 else arrived_s - self._frame_s
        return read_out_s - self._exposure_s / 2


class JetsonCamera(_Stream):
    """Argus takes controls only as it starts and reports none, so only calibration can prove that they act."""

    def __init__(self, settings: JetsonCameraSettings) -> None:
        super().__init__(f"Jetson camera {settings.number}", settings.belt_moves)
        self._settings = settings
        self._controls = CameraControls(exposure_us=1000.0, gain=1.0)

    def apply(self, controls: CameraControls) -> CameraControls:
        wanted, longest_us = with_defaults(controls, self._controls), 0.98e6 / self._settings.frames_per_s
        locked = CameraControls(
            min(max(wanted.exposure_us or 0, _ARGUS_SHORTEST_US), longest_us),
            min(max(wanted.gain or 0, _ARGUS_GAINS[0]), _ARGUS_GAINS[1]),
        )
        if locked != self._controls:
            self._controls = locked
            self.open()
        self._frames.drop_until(time.monotonic() + _SETTLING_FRAMES / self._settings.frames_per_s)
        return locked

    def _connect(self) -> cv2.VideoCapture:
        check_gstreamer()
        settings, gain = self._settings, self._controls.gain
        exposure_ns = round((self._controls.exposure_us or 0) * 1000)
        pipeline = (
            f"nvarguscamerasrc sensor-id={settings.number} wbmode={_ARGUS_DAYLIGHT} tnr-mode=0 ee-mode=0 "
            f'aeantibanding=0 exposuretimerange="{exposure_ns} {exposure_ns}" gainrange="{gain:g} {gain:g}" '
            'ispdigitalgainrange="1 1" ! video/x-raw(memory:NVMM),format=NV12,'
            f"width={settings.size_px[0]},height={settings.size_px[1]},framerate={settings.frames_per_s}/1 ! "
            "nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! "
            "appsink drop=true max-buffers=2 sync=false"
        )
        capture = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER)
        if not capture.isOpened():
            raise DeviceError(
                f"{self._name} cannot be opened. Check its cable, that it has a mode for size_px and frames_per_s, "
                "and try `sudo systemctl restart nvargus-daemon`."
            )
        return capture

    def _exposed_s(self, stamp_s: float, arrived_s: float) -> float:
        return arrived_s - 2 / self._settings.frames_per_s  # one frame to read out, one in the image processor


class NetworkCamera(_Stream):
    """Has no controls: lock exposure, white balance and focus on the camera's own page."""

    def __init__(self, settings: NetworkCameraSettings) -> None:
        # Everything up to the last @ may be a password, and so may a path or a query.
        host = re.split(r"[/?#]", settings.url.get_secret_value().partition("//")[2].rpartition("@")[2])[0]
        super().__init__(f"The camera at {host}", settings.belt_moves)
        self._settings = settings
        self._is_mjpeg = settings.url.get_secret_value().startswith("http")
        self._offset_s, self._arrived_s = math.inf, 0.0

    def apply(self, controls: CameraControls) -> CameraControls:
        self._frames.drop_until(time.monotonic())
        return CameraControls()

    def _connect(self) -> cv2.VideoCapture | MjpegCapture:
        if self._is_mjpeg:
            return MjpegCapture(self._settings.url.get_secret_value(), self._name)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # our own message says what is wrong
        # Lost UDP packets smear a frame. Other versions prefer TCP unasked, but OpenCV 4.11 only if this is set.
        os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_flags;prefer_tcp")
        capture = cv2.VideoCapture(self._settings.url.get_secret_value(), cv2.CAP_FFMPEG, list(_TIMEOUTS))
        if not capture.isOpened():
            raise DeviceError(
                f"{self._name} cannot be opened. Check the network and the url's user, password and path."
            )
        self._offset_s = math.inf
        return capture

    def _exposed_s(self, stamp_s: float, arrived_s: float) -> float:
        """Frames arrive in bursts, so the camera's stamps set the spacing and the promptest frame sets the offset."""
        if self._is_mjpeg:
            return arrived_s - self._settings.latency_ms / 1000
        lag_s = arrived_s - stamp_s
        creep_s = _CLOCK_CREEP * (arrived_s - self._arrived_s)
        has_restarted = lag_s > self._offset_s + 5
        self._offset_s, self._arrived_s = lag_s if has_restarted else min(self._offset_s + creep_s, lag_s), arrived_s
        return stamp_s + self._offset_s - self._settings.latency_ms / 1000


def check_video_device(device: Path) -> None:
    if not device.exists():
        raise DeviceError(f"{device}: no such camera. Plug it in, and look for its name in /dev/v4l/by-id.")
    if not os.access(device, os.R_OK | os.W_OK):
        raise DeviceError(f"{device}: permission denied. Run `sudo usermod -aG video $USER` and log in again.")


def check_gstreamer() -> None:
    if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
        raise DeviceError(
            "This OpenCV has no GStreamer, which a Jetson's camera needs. Make flawline's venv with "
            "--system-site-packages and run `pip uninstall opencv-python-headless` in it, so that JetPack's is used."
        )
