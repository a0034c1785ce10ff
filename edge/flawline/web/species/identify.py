"""Identify: photos of one specimen's end grain against the library."""

import asyncio
import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

import PIL.Image
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from flawline.errors import DeviceError, InputError
from flawline.files.images import decode_image
from flawline.reporting.messages import Name
from flawline.species.answers import Candidate
from flawline.species.library import Library
from flawline.species.report import shrunk
from flawline.species.tray import HeldPhoto, Tray
from flawline.types import Image
from flawline.web.endpoints import Form, get, jpeg_response, post, read_body

MAX_PHOTO_MEGABYTES = 40
MAX_PHOTO_MEGAPIXELS = 70  # a larger one could take the memory that inspection needs
MAX_PHOTOS_AT_ONCE = 20
_PREVIEW_SIDE_PX = 384


class Photos(Form):
    photos: Annotated[list[HeldPhoto], Field(min_length=1, max_length=MAX_PHOTOS_AT_ONCE)]


class Size(Form):
    full: bool = False


class _Question(Photos):
    declared: Name | None = None


class Identify:
    def __init__(self, library: Callable[[], Library], tray: Tray, camera: Callable[[], Image] | None) -> None:
        self._library, self._tray, self._camera = library, tray, camera
        self._decoding = asyncio.Lock()

    def routes(self) -> list[Route]:
        return [
            get("/identify", self._overview),
            Route("/api/identify/photos", self._upload, methods=["POST"]),
            post("/identify/photos/take", self._take),
            post("/identify/photos/held", self._held),
            post("/identify/photos/drop", self._drop),
            get("/identify/photos/{photo_id}.jpg", self._photo),
            post("/identify/answer", self._answer),
        ]

    def _overview(self) -> dict[str, Any]:
        return {
            "names": self._library().catalogue.names(),
            "has_camera": self._camera is not None,
            "limits": {"photos": MAX_PHOTOS_AT_ONCE, "megabytes": MAX_PHOTO_MEGABYTES},
        }

    async def _upload(self, request: Request) -> Response:
        name = request.query_params.get("name", "photo")[-100:]
        content = await read_body(request, MAX_PHOTO_MEGABYTES * 1_000_000)
        async with self._decoding:
            return JSONResponse(asdict(await run_in_threadpool(lambda: self._tray.add(name, _decode(content, name)))))

    def _take(self) -> HeldPhoto:
        if self._camera is None:
            raise DeviceError("This rig has no camera. Choose a photo, or start it with --camera.")
        return self._tray.add("camera", self._camera())

    def _held(self, form: Photos) -> list[HeldPhoto]:
        return [photo for photo in form.photos if self._tray.holds(photo.id)]

    def _drop(self, form: Photos) -> None:
        self._tray.drop(photo.id for photo in form.photos)

    def _photo(self, photo_id: str, form: Size) -> Response:
        return photo_response(self._tray.jpeg(photo_id), form)

    def _answer(self, form: _Question) -> dict[str, Any]:
        held = self._tray.ask(self._library(), form.photos, form.declared)
        shown = dict.fromkeys(filter(None, (*held.answer.candidates, held.answer.declared_candidate)))
        fields = {name: value for name, value in vars(held.answer).items() if name != "declared_candidate"}
        return fields | {"id": held.id, "headline": held.answer.headline, "candidates": list(map(_candidate, shown))}


def photo_response(jpeg: bytes, size: Size) -> Response:
    return jpeg_response(jpeg if size.full else shrunk(jpeg, _PREVIEW_SIDE_PX))


def _candidate(candidate: Candidate) -> dict[str, Any]:
    return {"species": candidate.species, "score": candidate.score, "id": candidate.photo_id}


def _decode(content: bytes, name: str) -> Image:
    megapixels = 0.0
    with suppress(Exception), PIL.Image.open(io.BytesIO(content)) as header:  # `decode_image` says what is wrong
        megapixels = header.width * header.height / 1e6
    if megapixels > MAX_PHOTO_MEGAPIXELS:
        raise InputError(f"{name}: over the limit of {MAX_PHOTO_MEGAPIXELS} megapixels. Set the camera to fewer.")
    return decode_image(content, name)
