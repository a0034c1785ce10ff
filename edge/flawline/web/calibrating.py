"""One calibration at a time, which every open page sees."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field
from starlette.responses import Response
from starlette.routing import Route

from flawline.calibration.record import ProfileRecord, Scene
from flawline.calibration.session import Calibration
from flawline.calibration.steps import Outcome, Plan
from flawline.calibration.target import target_pdf
from flawline.errors import FlawlineError, SettingsError
from flawline.files.folders import unused_folder
from flawline.files.lengths import UnreadableNumber, parse_length
from flawline.hardware.devices import Devices
from flawline.hardware.targets import RULER_PITCHES, TARGET_PITCH_MM
from flawline.models.model import Model
from flawline.reporting.messages import Name
from flawline.types import Units
from flawline.web.endpoints import Form, attachment, get, post
from flawline.web.live import FRESH_S, inline_picture

ABANDONED_AFTER_S = 15 * 60
_DOUBTFUL_RATIO = 2.2  # cm for mm is 10, inches for mm 25.4, and inches for cm 2.54


class _Start(Form):
    scene: Scene
    belt_mm_s: float | None = Field(None, gt=0, le=50_000)


class _Answer(Form):
    answer: str | None = None  # a length, as typed
    is_sure: bool = False


class _Save(Form):
    name: Name


class Calibrating(ABC):
    """The steps are the same for a running station and for one that has no file yet."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._doubt: str | None = None
        self._lock = threading.RLock()
        self._borrowed = ExitStack()
        self._calibration: Calibration | None = None
        self._outcome: Outcome | None = None
        self._preview: dict[str, Any] | None = None
        self._previewed_s = -math.inf
        self._timer: threading.Timer | None = None

    @abstractmethod
    def _borrow_devices(self) -> AbstractContextManager[Devices]: ...

    @abstractmethod
    def _like(self) -> ProfileRecord:
        """The profile in use, or an example."""

    @abstractmethod
    def _model(self) -> Model: ...

    @abstractmethod
    def _units(self) -> Units: ...

    @abstractmethod
    def _use(self, folder: Path) -> None: ...

    @abstractmethod
    def _picture(self) -> dict[str, Any] | None:
        """While no calibration runs."""

    @abstractmethod
    def _at_rest(self) -> dict[str, Any]:
        """What the page is told while no calibration runs."""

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
            self._calibration = self._preview = self._outcome = self._doubt = None
            self._borrowed.close()

    def _look(self) -> dict[str, Any]:
        if self._calibration is None:
            return {"session": self._session(), "preview": self._picture()}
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
            self._outcome, self._preview = Outcome(False, str(error)), None
        self._previewed_s = time.monotonic()

    def _session(self) -> dict[str, Any]:
        if calibration := self._calibration:
            progress = {"steps": calibration.steps, "index": calibration.index, "outcome": self._outcome}
            return progress | {"known_answer": calibration.known_answer, "doubt": self._doubt}
        return self._at_rest() | {"outcome": self._outcome}

    def _start(self, form: _Start) -> dict[str, Any]:
        plan = replace(Plan.like(self._like(), form.belt_mm_s), scene=form.scene)
        with self._lock, ExitStack() as borrowed:
            if self.is_calibrating():
                raise SettingsError("The camera is in use for set-up. Finish or cancel that first.")
            devices = borrowed.enter_context(self._borrow_devices())
            self._calibration, self._outcome = borrowed.enter_context(Calibration(devices, plan)), None
            self._borrowed = borrowed.pop_all()
            self._restart_timer()
        return self._session()

    def _measure(self, form: _Answer) -> dict[str, Any]:
        with self._running() as calibration:
            try:
                line_mm = parse_length(form.answer, self._units()) if form.answer else None
            except UnreadableNumber as error:
                raise SettingsError(f"{form.answer!r:.40} {error}.") from None
            is_scale = calibration.step is not None and calibration.step.key == "scale"
            self._outcome = calibration.measure(line_mm)
            if is_scale and self._outcome.ok:
                self._question_scale(calibration, line_mm, form.is_sure)
        return self._session()

    def _question_scale(self, calibration: Calibration, line_mm: float | None, is_sure: bool) -> None:
        """Now, while the rule is still in hand: every size hangs on this one number."""
        like, scale, printed_mm = self._like(), calibration.mm_per_px, RULER_PITCHES * TARGET_PITCH_MM
        if like.example:
            ratio, other = (line_mm or printed_mm) / printed_mm, f"the {printed_mm:g} mm that the line usually has"
            measured = f"{line_mm or printed_mm:g} mm"
        else:
            ratio, other = scale / like.mm_per_px, "under the profile in use"
            measured = f"With {line_mm or printed_mm:g} mm, everything"
        if not is_sure and max(ratio, 1 / ratio) > _DOUBTFUL_RATIO:
            times = f"{max(ratio, 1 / ratio):.3g} times {'larger' if ratio > 1 else 'smaller'}"
            self._outcome, self._doubt = None, f"{measured} is {times} than {other}. Check the number and its unit."
            calibration.back()
            return
        try:
            self._model().check_scale(scale)
        except SettingsError as error:
            self._outcome = Outcome(False, str(error))
            calibration.back()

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
            folder = unused_folder(self._state / "profiles", form.name)
            calibration.save(folder)
            self._use(folder)  # before the camera goes back, so a refusal loses no step
            self.close()
        return self._session()

    @contextmanager
    def _running(self) -> Iterator[Calibration]:
        with self._lock:
            if self._calibration is None:
                raise SettingsError("No calibration is running. Start one.")
            self._restart_timer()
            self._outcome = self._doubt = None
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
