"""What the computer says about itself."""

import ctypes
import sys
from pathlib import Path

_TIME_ERROR = 5
_adjtimex = ctypes.CDLL(None).adjtimex if sys.platform == "linux" else None


def clock_is_synced() -> bool:
    """Whether a time server keeps the kernel's clock. A Pi without one starts from the time of its last shutdown."""
    read_only_request = ctypes.create_string_buffer(512)
    return _adjtimex is not None and 0 <= _adjtimex(read_only_request) < _TIME_ERROR


def temperature_c() -> float | None:
    try:
        return round(int(Path("/sys/class/thermal/thermal_zone0/temp").read_bytes()) / 1000, 1)
    except (OSError, ValueError, TypeError):  # a Jetson's sleeping sensor reads as None
        return None
