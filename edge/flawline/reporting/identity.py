"""Names a station after its board, since all that is on the SD card is copied when the card is cloned."""

import hashlib
import uuid
from pathlib import Path


def default_station_id(system: Path = Path("/sys")) -> str:
    return f"station-{device_id(system)}"


def device_id(system: Path = Path("/sys")) -> str:
    """A hash, so that the serial number itself is not published."""
    mark = hardware_mark(system) or f"{uuid.getnode():x}"
    return hashlib.sha256(f"flawline {mark}".encode()).hexdigest()[:10]


def hardware_mark(system: Path = Path("/sys")) -> str:
    """Empty where the computer has none that lasts, as in a container."""
    return _text(system / "firmware/devicetree/base/serial-number").lstrip("0") or _built_in_address(system)


def _built_in_address(system: Path) -> str:
    """Of a real network adapter, and a fixed one rather than one on USB, which may come and go."""
    adapters = [
        adapter
        for adapter in system.glob("class/net/*")
        if (adapter / "device").exists() and _text(adapter / "addr_assign_type") == "0"
    ]
    adapters.sort(key=lambda adapter: ("usb" in str(adapter.resolve()), adapter.name))
    return _text(adapters[0] / "address") if adapters else ""


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""
