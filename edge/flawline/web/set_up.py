"""Set-up: one calibration at a time, which every open page sees."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from pydantic import Field
from starlette.responses import Response
from starlette.routing import Route

from flawline.calibration.record import Scene
from flawline.calibration.session import Calibration
from flawline.calibration.steps import Outcome, Plan
from flawline.calibration.target import target_pdf
from flawline.errors import FlawlineError, SettingsError
from flawline.reporting.messages import Name
from flawline.station.station import Station
from flawline.web.endpoints import Form, attachment, get, post
from flawline.web.folders import unused_folder
from flawline.web.live import FRESH_S, Camera, inline_picture

ABANDONED_AFTER_S = 15 * 60


class _Start(Form):
    scene: Scene
    belt_m_min: float | None = Field(None, gt=0, le=3000)


class _Answer(Form):
    answer: float | None = None


class _Save(Form):
    name: Name


class SetUp:
    def __init__(self, station: Station, camera: Camera) -> None:
        self._station, self._camera = station, camera
        self._lock = threading.RLock()
        self._borrowed = ExitStack()
        self._calibration: Calibration | None = None
        self._outcome: Outcome | None = None
        self._preview: dict[str, Any] | None = None
        self._previewed_s = -math.inf
        self._timer: threading.Timer | None = None

    def routes(self) -> list[Route]:
        return [
            get("/set-up", self._look),
            get("/set-up/target.pdf", _target),
            post("/set-up/start", self._start),
            post("/set-up/measure", self._measure),
            post("/set-up/skip", self._skip),
            post("/set-up/back", self._back),
            post("/set-up/cancel", self._cancel),
            post("/set-up/save", self._save),
        ]

    def is_calibrating(self) -> bool:
        return self._calibration is not None

    def close(self) -> None:
        """Gives the camera back to the station."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._calibration = self._preview = self._outcome = None
            self._borrowed.close()

    def _look(self) -> dict[str, Any]:
        if self._calibration is None:
            return {"session": self._session(), "preview": self._camera.picture()}
        if time.monotonic() - self._previewed_s >= FRESH_S and self._lock.acquire(blocking=False):
            try:
                self._take_preview()
            finally:
                self._lock.release()
        return {"session": self._session(), "preview": self._preview}

    def _take_preview(self) -> None:
        try:
            if (calibration := self._calibration) and calibration.step and (preview := calibration.preview()):
                sharpness = round(preview.sharpness, 2) if calibration.index == 0 else None
                self._preview = {"source": inline_picture(preview.pixels), "sharpness": sharpness}
        except FlawlineError as error:
            self._outcome = Outcome(False, str(error))
        self._previewed_s = time.monotonic()

    def _session(self) -> dict[str, Any]:
        if calibration := self._calibration:
            progress = {"steps": calibration.steps, "index": calibration.index, "outcome": self._outcome}
            return progress | {"known_answer": calibration.known_answer}
        profile = self._station.product.profile
        facts = {name: getattr(profile, name) for name in ("name", "mm_per_px", "size_px", "max_speed_mm_s")}
        return {"profile": facts | {"scene": profile.record.scene}, "outcome": self._outcome}

    def _start(self, form: _Start) -> dict[str, Any]:
        belt_mm_s = form.belt_m_min and form.belt_m_min / 0.06
        plan = replace(Plan.like(self._station.product.profile.record, belt_mm_s), scene=form.scene)
        with self._lock, ExitStack() as borrowed:
            devices = borrowed.enter_context(self._station.borrow_devices())
            self._calibration, self._outcome = borrowed.enter_context(Calibration(devices, plan)), None
            self._borrowed = borrowed.pop_all()
            self._restart_timer()
        return self._session()

    def _measure(self, form: _Answer) -> dict[str, Any]:
        with self._running() as calibration:
            self._outcome = calibration.measure(form.answer)
        return self._session()

    def _skip(self) -> dict[str, Any]:
        with self._running() as calibration:
            calibration.skip()
        return self._session()

    def _back(self) -> dict[str, Any]:
        with self._running() as calibration:
            calibration.back()
        return self._session()

    def _cancel(self) -> dict[str, Any]:
        self.close()
        return self._session()

    def _save(self, form: _Save) -> dict[str, Any]:
        with self._running() as calibration:
            folder = unused_folder(self._station.state_folder / "profiles", form.name)
            calibration.save(folder)
            self._station.jobs.use_profile(folder)  # before the camera goes back, so a refusal loses no step
            self.close()
        return self._session()

    @contextmanager
    def _running(self) -> Iterator[Calibration]:
        with self._lock:
            if self._calibration is None:
                raise SettingsError("No calibration is running. Start one.")
            self._restart_timer()
            self._outcome = None
            yield self._calibration

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(ABANDONED_AFTER_S, self._abandon)
        self._timer.daemon = True
        self._timer.start()

    def _abandon(self) -> None:
        self.close()
        self._outcome = Outcome(False, "The calibration was left waiting, so the station went back to inspecting.")


def _target() -> Response:
    return Response(target_pdf(), media_type="application/pdf", headers=attachment("flawline-target.pdf"))
