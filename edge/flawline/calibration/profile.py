"""A profile: how to drive camera and lamps for one product, and how to correct and measure its frames."""

import hashlib
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from flawline.calibration.lens import source_map
from flawline.calibration.record import ProfileRecord
from flawline.errors import DeviceError, SettingsError
from flawline.files.bundled import bundled
from flawline.files.durable import write_durably
from flawline.files.settings import read_settings, suggestion
from flawline.hardware.controls import mismatches
from flawline.hardware.devices import Camera, CameraControls, Devices
from flawline.hardware.tuning import tune
from flawline.imaging.correction import Correction
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.tracking.view import View
from flawline.types import Image

RECORD_NAME = "profile.yaml"
_USUAL_BELT_RGB = {"belt": (20, 22, 20), "web": (0, 0, 0), "backlit": (255, 255, 255)}


@dataclass(frozen=True, eq=False)
class Profile:
    """`fields` may hold `dark` and `gain`, coarse pictures of the raw frame, `View`'s `belt` and `belt_rows`, and
    `table`, which recodes the camera's levels to the record's gamma.
    """

    name: str
    record: ProfileRecord
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.record.size_px

    @property
    def mm_per_px(self) -> float:
        return self.record.mm_per_px

    @property
    def controls(self) -> CameraControls:
        return CameraControls(**self.record.controls.model_dump())

    @property
    def lamp_levels(self) -> Mapping[str, float]:
        return self.record.lamps

    @property
    def max_speed_mm_s(self) -> float | None:
        """The fastest belt for the blur allowed, if the exposure is known."""
        lit_us = self.record.flash_us or self.record.controls.exposure_us
        return lit_us and self.record.blur_px * self.mm_per_px / lit_us * 1e6

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.record.model_dump_json(exclude_defaults=True, exclude={"fields_sha256"}).encode())
        for name in sorted(self.fields):
            digest.update(self.fields[name].tobytes())
        return digest.hexdigest()

    def view(self) -> View:
        return self._view

    @cached_property
    def _view(self) -> View:
        record, (width, height) = self.record, self.size_px
        source_xy = None if record.lens is None else source_map(record.lens, self.size_px)
        correction = Correction.build(
            self.size_px, self.fields.get("dark"), self.fields.get("gain"), source_xy, self.fields.get("table")
        )
        if "belt" in self.fields and record.belt_rgb is None:
            belt = self.fields["belt"]
        else:
            belt = np.tile(np.rint(record.belt_rgb or _USUAL_BELT_RGB[record.scene])[::-1], (width, 1))
        rows = self.fields.get("belt_rows", np.ones((height, 1), np.float32))
        return View(correction, self.mm_per_px, belt.astype(np.uint8), record.lane_px or (0, width), rows)


def example_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("calibration").glob(f"*/{RECORD_NAME}"))


def load_example(name: str) -> ProfileRecord:
    """Where a calibration starts from."""
    if name not in example_names():
        raise SettingsError(f"There is no example profile {name}. {suggestion(name, example_names())}")
    return read_settings(bundled("calibration") / name / RECORD_NAME, ProfileRecord)


def load_profile(name_or_folder: str | Path) -> Profile:
    """Refuses an example, whose scale was not measured on the user's camera."""
    folder = Path(name_or_folder)
    if folder.name == RECORD_NAME:
        folder = folder.parent
    if not (folder / RECORD_NAME).exists() and str(name_or_folder) in example_names():
        folder = bundled("calibration") / folder
    if not (folder / RECORD_NAME).exists():
        raise SettingsError(
            f"{folder}: there is no {RECORD_NAME} here. Make one with `flawline calibrate STATION.yaml`."
        )
    record = read_settings(folder / RECORD_NAME, ProfileRecord)
    if record.example:
        raise SettingsError(
            f"{name_or_folder} is an example profile: its scale was not measured on your camera, so every size would "
            "be wrong. Make your own with `flawline calibrate STATION.yaml`, or name a folder with a "
            f"{RECORD_NAME} that gives your size_px and mm_per_px and has no `example: true`."
        )
    return Profile(folder.resolve().name, record, _read_fields(folder, record))


def save_profile(profile: Profile, folder: Path) -> Profile:
    """The record is written last and names its fields, so a power cut leaves the old profile or the new one."""
    packed = pack_arrays(profile.fields)
    record = profile.record.model_copy(update={"fields_sha256": hashlib.sha256(packed).hexdigest()})
    text, yaml = io.BytesIO(), YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(record.model_dump(mode="json", exclude_none=True, exclude={"example"}), text)
    write_durably(_fields_path(folder, record), packed)
    write_durably(folder / RECORD_NAME, text.getvalue())
    for old in set(folder.glob("fields-*.npz")) - {_fields_path(folder, record)}:
        old.unlink()
    return replace(profile, name=folder.resolve().name, record=record)


def drive(profile: Profile, devices: Devices) -> None:
    """Set the lamps, then lock the camera. A profile that names no lamp turns them all fully on."""
    check_lamps(profile, devices.lamps)
    for name, lamp in devices.lamps.items():
        lamp.set_level(profile.lamp_levels.get(name, 0.0 if profile.lamp_levels else 1.0))
    tune_for(profile, devices.camera)
    if wrong := mismatches(profile.controls, devices.camera.apply(profile.controls)):
        raise DeviceError(
            f"The camera does not keep to profile {profile.name}: {'; '.join(wrong)}. "
            "If the camera or its frame rate has changed, calibrate again."
        )


def tune_for(profile: Profile, camera: Camera) -> None:
    """A profile without `gamma` was made under the maker's tuning. An open camera must start again to change it."""
    tune(camera, is_fixed=profile.record.gamma is not None)


def check_lamps(profile: Profile, lamp_names: Iterable[str]) -> None:
    if missing := sorted(set(profile.lamp_levels) - set(lamp_names)):
        raise DeviceError(
            f"Profile {profile.name} was made with the lamp {missing[0]}, which the station file lacks. "
            "Add it under `lamps`, or calibrate again."
        )


def check_size(profile: Profile, pixels: Image) -> None:
    if (size_px := pixels.shape[1::-1]) != profile.size_px:
        raise DeviceError(
            f"The camera gives {size_px[0]} x {size_px[1]} pixels, but profile {profile.name} was made for "
            f"{profile.size_px[0]} x {profile.size_px[1]}. Set that size, or calibrate again."
        )


def _fields_path(folder: Path, record: ProfileRecord) -> Path:
    return folder / f"fields-{str(record.fields_sha256)[:8]}.npz"


def _read_fields(folder: Path, record: ProfileRecord) -> dict[str, np.ndarray]:
    if record.fields_sha256 is None:
        return {}
    path = _fields_path(folder, record)
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != record.fields_sha256:
        raise SettingsError(f"{path}: missing or damaged. Copy the profile's whole folder again, or calibrate again.")
    fields = unpack_arrays(content)
    if "belt" in fields and len(fields["belt"]) != record.size_px[0]:
        raise SettingsError(f"{folder / RECORD_NAME}: size_px was changed after calibration. Calibrate again.")
    return fields
