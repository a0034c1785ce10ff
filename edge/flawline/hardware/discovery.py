"""Lists the cameras that are plugged in, without starting any."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flawline.errors import DeviceError
from flawline.hardware import v4l2
from flawline.hardware.pi_camera import import_picamera2

DEVICE_FOLDER = Path("/dev")
_WHOLE_SENSOR_PX = {  # a mode that sees the whole view at 30 frames a second
    "imx296": [1456, 1088],
    "imx477": [2028, 1520],
    "imx708": [2304, 1296],
    "imx219": [1640, 1232],
    "ov5647": [1296, 972],
}


@dataclass(frozen=True)
class FoundCamera:
    name: str
    settings: dict[str, Any]  # what goes under `camera` in a station file


def find_cameras() -> list[FoundCamera]:
    return [*_pi_cameras(), *_video_devices()]


def _pi_cameras() -> Iterator[FoundCamera]:
    try:
        listed = import_picamera2().Picamera2.global_camera_info()
    except DeviceError:
        return
    for number, info in enumerate(listed):
        if "/usb" not in info["Id"]:  # libcamera lists webcams too
            size_px = _WHOLE_SENSOR_PX.get(info["Model"].partition("_")[0])
            settings = {"kind": "picamera", "number": number} | ({"size_px": size_px} if size_px else {})
            yield FoundCamera(f"Pi camera {number} ({info['Model']})", settings)


def _video_devices() -> Iterator[FoundCamera]:
    """By their lasting names where they have one, since the numbers change with the order of plugging."""
    lasting = {link.resolve(): link for link in DEVICE_FOLDER.glob("v4l/by-id/*")}
    jetson_numbers = itertools.count()
    for device in sorted(DEVICE_FOLDER.glob("video*"), key=lambda path: (len(path.name), path.name)):
        match v4l2.describe(device):
            case ("jetson", name):
                yield FoundCamera(name, {"kind": "jetson", "number": next(jetson_numbers)})
            case (_, name):
                yield FoundCamera(name, {"kind": "usb", "device": str(lasting.get(device.resolve(), device))})
