"""The two V4L2 calls that OpenCV lacks. Numbers and layouts are those of linux/videodev2.h."""

import fcntl
import struct
from contextlib import suppress
from pathlib import Path

AUTOMATIC_GAIN = 0x00980912
AUTOMATIC_FRAME_RATE = 0x009A0903  # V4L2_CID_EXPOSURE_AUTO_PRIORITY
_QUERY_CAPABILITIES, _SET_CONTROL = 0x80685600, 0xC008561C
_CAPABILITIES = struct.Struct("16s32s32sIII12x")
_VIDEO_CAPTURE = 0x1
_PLATFORM_DRIVERS = (b"unicam", b"rp1-cfe", b"bcm2835", b"pispbe")  # parts of a Pi's camera, not cameras
_TEGRA_DRIVER = b"tegra-video"


def switch_off(device: Path, control: int) -> None:
    """Most cameras lack the control, and that is as good."""
    with suppress(OSError), device.open("rb", buffering=0) as file:
        fcntl.ioctl(file, _SET_CONTROL, struct.pack("Ii", control, 0))


def describe(device: Path) -> tuple[str, str] | None:
    """The kind of camera and its name; None for a node that gives no pictures, such as a webcam's second one."""
    try:
        with device.open("rb", buffering=0) as file:
            answer = fcntl.ioctl(file, _QUERY_CAPABILITIES, bytes(_CAPABILITIES.size))
    except OSError:
        return None
    driver, card, _, _, _, can = _CAPABILITIES.unpack(answer)
    if not can & _VIDEO_CAPTURE or driver.startswith(_PLATFORM_DRIVERS):
        return None
    return "jetson" if driver.startswith(_TEGRA_DRIVER) else "usb", card.partition(b"\0")[0].decode(errors="replace")
