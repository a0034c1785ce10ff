"""Set-up: a running station's calibration, and the profiles that it can go back to."""

from contextlib import AbstractContextManager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from starlette.routing import Route

from flawline.calibration.profile import RECORD_NAME, Profile
from flawline.calibration.record import ProfileRecord
from flawline.errors import FlawlineError, SettingsError
from flawline.hardware.devices import Devices
from flawline.models.model import Model
from flawline.station import inventory
from flawline.station.editing.draft import revision
from flawline.station.station import Station
from flawline.types import Units
from flawline.web.calibrating import Calibrating
from flawline.web.endpoints import Form, get, post
from flawline.web.live import Camera


class _Choice(Form):
    id: str


class SetUp(Calibrating):
    def __init__(self, station: Station, camera: Camera) -> None:
        super().__init__(station.state_folder)
        self._station, self._camera = station, camera

    def routes(self) -> list[Route]:
        return [*super().routes(), get("/set-up/profiles", self._profiles), post("/set-up/use", self._go_back)]

    def _borrow_devices(self) -> AbstractContextManager[Devices]:
        return self._station.borrow_devices()

    def _like(self) -> ProfileRecord:
        return self._station.product.profile.record

    def _model(self) -> Model:
        return self._station.product.model

    def _units(self) -> Units:
        return self._station.jobs.settings.units

    def _use(self, folder: Path) -> None:
        self._station.jobs.use_profile(folder)

    def _picture(self) -> dict[str, Any] | None:
        is_live = self._station.picture_age_s < 3 and self._station.state().state != "camera_fault"
        return self._camera.picture() if is_live else None

    def _at_rest(self) -> dict[str, Any]:
        return {"profile": _facts(self._station.product.profile)}

    def _known(self) -> dict[str, str]:
        """By an id, since the page never gives a path."""
        jobs = self._station.jobs
        return {revision(name): name for name in inventory.known(jobs.settings, jobs.choices, "profile")}

    def _profiles(self) -> list[dict[str, Any]]:
        """The newest first."""
        found, present = [], self._station.product.profile
        for key, name in self._known().items():
            with suppress(FlawlineError):  # one that cannot be read cannot be gone back to
                profile, record = self._station.jobs.find_profile(name), Path(name, RECORD_NAME)
                made = datetime.fromtimestamp(record.stat().st_mtime, timezone.utc) if record.is_file() else None
                is_in_use = (profile.name, profile.digest) == (present.name, present.digest)
                found.append(_facts(profile) | {"id": key, "made": made, "is_in_use": is_in_use})
        return sorted(found, key=lambda facts: str(facts["made"] or ""), reverse=True)

    def _go_back(self, form: _Choice) -> None:
        if (name := self._known().get(form.id)) is None:
            raise SettingsError("The station no longer has that profile.")
        self._station.jobs.use_profile(name)


def _facts(profile: Profile) -> dict[str, Any]:
    facts = {name: getattr(profile, name) for name in ("name", "mm_per_px", "size_px", "max_speed_mm_s")}
    return facts | {"scene": profile.record.scene}
