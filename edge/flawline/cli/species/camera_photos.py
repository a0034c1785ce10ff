"""Photos from a station's camera, for the species commands."""

import sys
from contextlib import closing
from pathlib import Path

import click

from flawline.calibration.profile import load_profile
from flawline.calibration.snapshot import take_picture
from flawline.files.settings import read_settings
from flawline.hardware.wiring import open_devices
from flawline.station.settings import StationSettings
from flawline.types import Image


def take_photos(station_file: Path, count: int) -> list[Image]:
    """Under the profile of the file's first product. On a terminal it waits for the sample to be placed."""
    settings = read_settings(station_file, StationSettings)
    profile = load_profile(next(iter(settings.products.values())).profile)
    photos = []
    with closing(open_devices(settings)) as devices:
        devices.camera.open()
        for number in range(1, count + 1):
            if sys.stdin.isatty():
                click.pause(f"Photo {number} of {count}: place a fresh part of the cut, then press any key.", err=True)
            photos.append(take_picture(devices, profile))
    return photos
