"""The guide of a station that has no file yet: camera, material, units and calibration, and then the file."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from starlette.routing import Route

from flawline.calibration.profile import load_example
from flawline.calibration.record import ProfileRecord
from flawline.errors import FlawlineError, SettingsError
from flawline.files.bundled import bundled
from flawline.files.durable import write_durably
from flawline.files.settings import read_settings, read_values
from flawline.files.yaml_text import new_text
from flawline.hardware.devices import Devices
from flawline.hardware.discovery import find_cameras
from flawline.hardware.wiring import open_devices
from flawline.models.folder import load_model
from flawline.models.model import Model
from flawline.station.named_paths import spelt_from
from flawline.station.settings import StationSettings
from flawline.types import Units
from flawline.web.backups import Restoring
from flawline.web.calibrating import Calibrating
from flawline.web.endpoints import Form, get, post
from flawline.web.live import FRESH_S, inline_picture
from flawline.web.settings import schema_of

STATE_NAME = "state"
_COMMENT = "A flawline station. Edit it on the page, under Settings, or here; your comments are kept."
_DRAINED_FRAMES = 16
_USUAL_SPEED_MM_S = 500


class _Answers(Form):
    camera: dict[str, Any] | None = None
    material: str | None = None
    units: Units | None = None


class FirstStart(Calibrating):
    """The answers are kept here, so a reload or a second phone goes on where the first was."""

    def __init__(self, file: Path, web: dict[str, Any], on_done: Callable[[], None]) -> None:
        super().__init__(state := file.absolute().parent / STATE_NAME)
        self._file, self._web, self._on_done = file.absolute(), web, on_done
        self._restoring = Restoring(file, StationSettings, state, lambda: web, on_done)
        self._materials = read_values(bundled("examples") / "materials.yaml")["materials"]
        self._answers = _Answers()
        self._devices: Devices | None = None
        self._shown: dict[str, Any] | None = None
        self._shown_s = -math.inf

    def routes(self) -> list[Route]:
        return [
            get("/status", lambda: {"station": "New station", "screens": ["first-start"], "units": self._units()}),
            get("/first-start", self._describe),
            post("/first-start", self._answer),
            *super().routes(),
            *self._restoring.routes(),
        ]

    def finish(self) -> None:
        """Frees the camera for the station."""
        with self._lock:
            self.close()
            self._close_camera()

    def _describe(self) -> dict[str, Any]:
        answers = self._answers
        return {
            "cameras": find_cameras(),
            "schema": schema_of(StationSettings),
            "materials": {
                key: {"label": each["label"], "about": each["about"]} for key, each in self._materials.items()
            },
            "camera": answers.camera and {key: value for key, value in answers.camera.items() if key != "url"},
            "material": answers.material,
            "units": answers.units,
        }

    def _answer(self, form: _Answers) -> None:
        with self._lock:
            if self.is_calibrating():
                raise SettingsError("A calibration is running. Cancel it first.")
            if form.material not in (None, *self._materials):
                raise SettingsError(f"Choose one of: {', '.join(self._materials)}.")
            if form.camera is not None:
                self._close_camera()
                self._answers = self._answers.model_copy(update={"camera": None})
                self._open_camera(form.camera)
            self._answers = self._answers.model_copy(update=form.model_dump(exclude_none=True))

    def _open_camera(self, camera: dict[str, Any]) -> Devices:
        if self._devices is None:
            values = {"camera": camera, "products": {"new": {"profile": "new", "model": "new"}}}
            devices = open_devices(read_settings(self._file, StationSettings, new_text(values, "")))
            try:
                devices.camera.open()
            except FlawlineError:
                devices.close()
                raise
            self._devices = devices
        return self._devices

    def _close_camera(self) -> None:
        devices, self._devices, self._shown = self._devices, None, None
        if devices:
            devices.close()

    @contextmanager
    def _borrow_devices(self) -> Iterator[Devices]:
        if self._answers.camera is None:
            raise SettingsError("Choose a camera first.")
        try:
            yield self._open_camera(self._answers.camera)
        finally:
            self._close_camera()

    def _material(self) -> dict[str, Any]:
        if self._answers.material is None:
            raise SettingsError("Choose a material first.")
        return self._materials[self._answers.material]

    def _like(self) -> ProfileRecord:
        return load_example(self._material()["like"])

    def _model(self) -> Model:
        return load_model(self._material()["product"]["model"])

    def _units(self) -> Units:
        return self._answers.units or "mm"

    def _at_rest(self) -> dict[str, Any]:
        if self._answers.material is None:
            return {}
        lies_still = self._material()["product"].get("pieces", {}).get("kind") == "triggered"
        return {"scene": self._like().scene, "belt_mm_s": 0 if lies_still else _USUAL_SPEED_MM_S}

    def _picture(self) -> dict[str, Any] | None:
        """A camera that fails is opened again at the next look. A recording's pictures are kept for calibration."""
        if time.monotonic() - self._shown_s >= FRESH_S and self._answers.camera and self._lock.acquire(blocking=False):
            try:
                if not self.is_calibrating() and (camera := self._open_camera(self._answers.camera).camera).live:
                    frame = camera.read(1)
                    for _ in range(_DRAINED_FRAMES):  # those that waited since the last look
                        frame = camera.read(0) or frame
                    self._shown = {"source": inline_picture(frame.pixels)} if frame else None
            except FlawlineError as error:
                self._close_camera()
                self._shown = {"error": str(error)}
            finally:
                self._shown_s = time.monotonic()
                self._lock.release()
        return self._shown

    def _use(self, folder: Path) -> None:
        if self._file.exists():
            raise SettingsError(f"{self._file} has been written meanwhile. Start the station again to use it.")
        product = {"profile": spelt_from(self._file.parent, folder)} | self._material()["product"]
        values = {"format": 1, "units": self._units(), "camera": self._answers.camera}
        content = new_text(values | {"products": {self._answers.material: product}, "web": self._web}, _COMMENT)
        read_settings(self._file, StationSettings, content)
        write_durably(self._file, content, mode=0o600)
        self._answers = self._answers.model_copy(update={"camera": None})  # so that no late look opens it again
        self._on_done()
