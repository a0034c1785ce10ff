"""Identify: photos of end grain against the station's library of species."""

import asyncio
import io
import threading
import uuid
from collections import OrderedDict
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Annotated, Any

import PIL.Image
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from flawline.calibration.snapshot import take_picture
from flawline.errors import InputError
from flawline.files.images import decode_image
from flawline.reporting.messages import Name
from flawline.species.library import Library
from flawline.species.photos import short_side_px, with_short_side
from flawline.species.report import Specimen, SpecimenDetails
from flawline.species.specimens import REPORT_NAME, save_specimen
from flawline.station.station import Station
from flawline.types import Image
from flawline.web.endpoints import Form, get, jpeg_response, post, read_body

MAX_PHOTO_MEGABYTES = 40
MAX_PHOTO_MEGAPIXELS = 70  # a larger one could take the memory that inspection needs
MAX_PHOTOS_AT_ONCE = 20
_PHOTOS_HELD = 2 * MAX_PHOTOS_AT_ONCE
_HELD_SIDE_PX = 768  # the library keeps no more
_SPECIMENS_LISTED = 20


class _Photos(Form):
    photo_ids: Annotated[list[str], Field(min_length=1, max_length=MAX_PHOTOS_AT_ONCE)]


class _Question(_Photos):
    declared: Name | None = None


class _Specimen(_Question):
    name: str | None = None
    lot: str | None = None
    operator: str | None = None
    note: str | None = None


class _Enrolment(_Photos):
    species: Name


class _Removal(Form):
    name: str


class _Tray:
    """The latest photos, in memory only, until they are enrolled or saved with a specimen."""

    def __init__(self) -> None:
        self._photos: OrderedDict[str, tuple[str, Image]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, name: str, pixels: Image) -> dict[str, str]:
        photo_id, kept = uuid.uuid4().hex, with_short_side(pixels, min(short_side_px(pixels), _HELD_SIDE_PX))
        with self._lock:
            self._photos[photo_id] = name, kept
            if len(self._photos) > _PHOTOS_HELD:
                self._photos.popitem(last=False)
        return {"id": photo_id, "name": name}

    def __getitem__(self, photo_id: str) -> tuple[str, Image]:
        if (photo := self._photos.get(photo_id)) is None:
            raise HTTPException(404, "The station no longer holds one of these photos. Clear them, and add them again.")
        return photo


class Identify:
    def __init__(self, station: Station) -> None:
        self._station, self._tray = station, _Tray()
        self._decoding = asyncio.Lock()

    def routes(self) -> list[Route]:
        return [
            get("/identify", self._overview),
            Route("/api/identify/photos", self._upload, methods=["POST"]),
            post("/identify/photos/take", self._take),
            get("/identify/photos/{photo_id}.jpg", self._photo),
            post("/identify/answer", self._answer),
            post("/identify/enrol", self._enrol),
            post("/identify/remove", self._remove),
            get("/identify/references/{photo_id}.jpg", self._reference),
            post("/identify/specimens", self._save),
            get("/identify/specimens/{folder}", self._report),
        ]

    @property
    def _library(self) -> Library:
        return Library(self._station.state_folder / "species", create=True)

    def _overview(self) -> dict[str, Any]:
        saved = self._station.reporter.store.events("identification", limit=_SPECIMENS_LISTED)
        return {
            "species": list(self._library.species().items()),
            "specimens": [record | {"folder": _folder_of(record["photos"])} for record in saved],
            "limits": {"photos": MAX_PHOTOS_AT_ONCE, "megabytes": MAX_PHOTO_MEGABYTES},
        }

    async def _upload(self, request: Request) -> Response:
        name = request.query_params.get("name", "photo")[-100:]
        content = await read_body(request, MAX_PHOTO_MEGABYTES * 1_000_000)
        async with self._decoding:
            return JSONResponse(await run_in_threadpool(lambda: self._tray.add(name, _decode(content, name))))

    def _take(self) -> dict[str, str]:
        with self._station.borrow_devices() as devices:
            return self._tray.add("station camera", take_picture(devices, self._station.product.profile))

    def _photo(self, photo_id: str) -> Response:
        return jpeg_response(self._tray[photo_id][1])

    def _pictures(self, form: _Photos) -> list[Image]:
        return [self._tray[photo_id][1] for photo_id in form.photo_ids]

    def _answer(self, form: _Question) -> dict[str, Any]:
        answer = self._library.identify(self._pictures(form), form.declared)
        candidates = [{"species": one.species, "score": one.score, "id": one.photo_id} for one in answer.candidates]
        return asdict(answer) | {"headline": answer.headline, "candidates": candidates}

    def _enrol(self, form: _Enrolment) -> object:
        return self._library.enrol([(form.species, *self._tray[photo_id]) for photo_id in form.photo_ids])

    def _remove(self, form: _Removal) -> None:
        self._library.remove(form.name)

    def _reference(self, photo_id: str) -> Response:
        library = self._library
        if (photo := next((photo for photo in library.photos if photo.id == photo_id), None)) is None:
            raise HTTPException(404, "The library has no such photo.")
        return jpeg_response(library.path_of(photo).read_bytes())

    def _save(self, form: _Specimen) -> None:
        station, library, pictures = self._station, self._library, self._pictures(form)
        details = SpecimenDetails(form.name, form.lot, form.operator, form.note)
        specimen = Specimen(pictures, library.identify(pictures, form.declared), details)
        save_specimen(station.state_folder, specimen, library, station.reporter.report_identification)

    def _report(self, folder: str) -> Response:
        path = self._station.state_folder / "specimens" / folder / REPORT_NAME
        if not (folder.isalnum() and len(folder) < 100 and path.is_file()):
            raise HTTPException(404, "That specimen's report is not on the station.")
        return FileResponse(path)


def _decode(content: bytes, name: str) -> Image:
    megapixels = 0.0
    with suppress(Exception), PIL.Image.open(io.BytesIO(content)) as header:  # `decode_image` says what is wrong
        megapixels = header.width * header.height / 1e6
    if megapixels > MAX_PHOTO_MEGAPIXELS:
        raise InputError(f"{name}: over the limit of {MAX_PHOTO_MEGAPIXELS} megapixels. Set the camera to fewer.")
    return decode_image(content, name)


def _folder_of(photos: list[str]) -> str | None:
    return PurePosixPath(photos[0]).parent.name if photos else None
