"""Photos from a station's camera, for the species commands."""

import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from flawline.calibration.profile import load_profile, tune_for
from flawline.calibration.snapshot import take_picture
from flawline.files.settings import read_settings
from flawline.hardware.devices import Devices
from flawline.hardware.wiring import open_devices
from flawline.station.settings import StationSettings
from flawline.types import Image


class RigCamera:
    """Under the profile of the station file's first product. It is open, and its lamps lit, only while it is used."""

    def __init__(self, settings: StationSettings) -> None:
        self._settings, self._profile = settings, load_profile(next(iter(settings.products.values())).profile)
        self._in_use = threading.Lock()

    def take_one(self) -> Image:
        with self._opened() as devices:
            return take_picture(devices, self._profile)

    def take(self, count: int) -> list[Image]:
        """On a terminal it waits for the sample to be placed."""
        photos = []
        with self._opened() as devices:
            for number in range(1, count + 1):
                if sys.stdin.isatty():
                    click.pause(
                        f"Photo {number} of {count}: place a fresh part of the cut, then press any key.", err=True
                    )
                photos.append(take_picture(devices, self._profile))
        return photos

    @contextmanager
    def _opened(self) -> Iterator[Devices]:
        with self._in_use, closing(open_devices(self._settings)) as devices:
            tune_for(self._profile, devices.camera)
            devices.camera.open()
            yield devices


def take_photos(station_file: Path, count: int) -> list[Image]:
    return RigCamera(read_settings(station_file, StationSettings)).take(count)
