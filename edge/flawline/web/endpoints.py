"""Turns plain functions into routes: a checked form in, JSON out, and the work on a thread."""

import html
import inspect
import math
import shutil
import typing
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, ValidationError, WrapValidator
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from flawline.files.images import encode_image
from flawline.store.scratch import scratch_folder
from flawline.types import Image

MAX_FORM_KILOBYTES = 64
_REFUSAL_PAGE = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>flawline</title><link rel="stylesheet" href="/base.css">
<main><section class="card"><p>{}</p><a href="/">Open the page</a></section></main>"""

Schema = TypeVar("Schema", bound=BaseModel)


def _known_zone(name: Any, validate: Callable[[Any], ZoneInfo | None]) -> ZoneInfo | None:
    try:
        return validate(name)
    except (ValidationError, OSError):  # a browser that cannot tell says Etc/Unknown
        return None


BrowserZone = Annotated[ZoneInfo | None, WrapValidator(_known_zone)]
"""So that files tell the times that the screen does. None is the station's zone; each file names the one it uses."""


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    most_kilobytes: ClassVar[int] = MAX_FORM_KILOBYTES


def get(path: str, answer: Callable[..., Any]) -> Route:
    return _route("GET", path, answer)


def post(path: str, answer: Callable[..., Any]) -> Route:
    return _route("POST", path, answer)


def _route(method: str, path: str, answer: Callable[..., Any]) -> Route:
    """`answer` takes the path's parameters by name, and the query or the body as `form` if it has that parameter."""
    schema = typing.get_type_hints(answer)["form"] if "form" in inspect.signature(answer).parameters else None

    async def endpoint(request: Request) -> Response:
        form = {"form": await read_form(request, schema)} if schema else {}
        result = await run_in_threadpool(answer, **request.path_params, **form)
        return result if isinstance(result, Response) else json_response(to_json(result, by_alias=True))

    return Route(f"/api{path}", endpoint, methods=[method])


async def read_form(request: Request, schema: type[Schema], is_in_query: bool = False) -> Schema:
    try:
        if request.method == "POST" and not is_in_query:
            return schema.model_validate_json(
                await read_body(request, getattr(schema, "most_kilobytes", MAX_FORM_KILOBYTES) * 1000)
            )
        return schema.model_validate({key: value for key, value in request.query_params.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0]).replace("_", " ").capitalize() + ": " if problem["loc"] else ""
        raise HTTPException(400, f"{field}{problem['msg'].removeprefix('Value error, ').rstrip('.')}.") from None


async def read_body(request: Request, limit_bytes: int) -> bytes:
    limit = f"{limit_bytes / 1e6:g} MB" if limit_bytes >= 1e6 else f"{limit_bytes / 1e3:g} kB"
    too_large = HTTPException(413, f"That is over the limit of {limit}. Send something smaller.")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit_bytes:
            raise too_large
    return bytes(body)


@asynccontextmanager
async def uploaded(request: Request, folder: Path, limit_bytes: float = math.inf) -> AsyncIterator[Path]:
    """The body as a file in a scratch folder. It may take half of the free space, since it is then unpacked."""
    limit_bytes = min(limit_bytes, shutil.disk_usage(folder).free / 2)
    too_large = HTTPException(413, f"That is over the {limit_bytes / 1e6:.0f} MB that the station can take.")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    with scratch_folder(folder) as scratch:
        with (path := scratch / "upload").open("wb") as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
                if file.tell() > limit_bytes:
                    raise too_large
        yield path


def upload(path: str, answer: Callable[..., Any], folder: Callable[[], Path], limit_bytes: float = math.inf) -> Route:
    """`answer` takes the body as a file, and the query as `form`."""
    schema = typing.get_type_hints(answer)["form"]

    async def endpoint(request: Request) -> Response:
        form = await read_form(request, schema, is_in_query=True)
        async with uploaded(request, folder(), limit_bytes) as file:
            return json_response(to_json(await run_in_threadpool(answer, file, form)))

    return Route(f"/api{path}", endpoint, methods=["POST"])


def refusal(request: Request, status: int, text: str) -> Response:
    """JSON for the page's scripts. Someone who followed a link, as to a report, gets the sign-in form or a page."""
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": text}, status)
    if status == 401:
        link = f"{request.scope['path'].lstrip('/')}?{request.scope['query_string'].decode('latin-1')}"
        return RedirectResponse(f"/?{urlencode({'next': link})}", 303)
    return HTMLResponse(_REFUSAL_PAGE.format(html.escape(text)), status)


def json_response(content: bytes) -> Response:
    return Response(content, media_type="application/json")


def jpeg_response(picture: Image | bytes) -> Response:
    """For pictures whose address is never given to another."""
    content = picture if isinstance(picture, bytes) else encode_image(picture, quality=82)
    return Response(content, media_type="image/jpeg", headers={"cache-control": "private, max-age=3600"})


def attachment(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}
