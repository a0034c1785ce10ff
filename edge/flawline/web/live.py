"""The station's status and live picture. Each is made once for all viewers, and only when one asks."""

import asyncio
import base64
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import cv2
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from flawline.errors import DeviceError
from flawline.files.images import encode_image
from flawline.imaging.hulls import hulls_of
from flawline.station.jobs import Job
from flawline.station.live import Decided, LivePicture
from flawline.station.product import Product
from flawline.station.station import Station
from flawline.types import Finding, Image, Scale
from flawline.web.endpoints import json_response

FRESH_S = 0.24
_LONGEST_SIDE_PX = 760
_MOST_OUTLINES = 100
_RECENT_PIECES = 24


def inline_picture(pixels: Image, longest_side_px: int = _LONGEST_SIDE_PX) -> str:
    """A small JPEG as a `data:` address, which spares the browser a second request."""
    height, width = pixels.shape[:2]
    if (shrink := math.ceil(max(height, width) / longest_side_px)) > 1:
        # Area averaging is quick only by two; a plain resampling does the rest.
        size = max(width // shrink, 1), max(height // shrink, 1)
        doubled = cv2.resize(pixels[: shrink * size[1], : shrink * size[0]], (2 * size[0], 2 * size[1]))
        pixels = cv2.resize(doubled, size, interpolation=cv2.INTER_AREA)
    return "data:image/jpeg;base64," + base64.b64encode(encode_image(pixels, quality=75)).decode()


class Camera:
    def __init__(self, station: Station) -> None:
        self._station, self._lock = station, threading.Lock()
        self._made_s = -math.inf
        self._picture: dict[str, Any] | None = None

    def picture(self) -> dict[str, Any] | None:
        with self._lock:
            if time.monotonic() - self._made_s >= FRESH_S:
                self._made_s, live = time.monotonic(), self._station.live()
                if live and (self._picture is None or self._picture["number"] != repr(live.time_s)):
                    self._picture = _describe_picture(live)
            return self._picture


class Status:
    """Most requests are answered from ready bytes, without leaving the server's thread."""

    def __init__(
        self, station: Station, camera: Camera, screens: Sequence[str], is_calibrating: Callable[[], bool]
    ) -> None:
        self._station, self._camera, self._screens, self._is_calibrating = station, camera, screens, is_calibrating
        self._lock = asyncio.Lock()
        self._made_s = -math.inf
        self._job = station.jobs.job
        self._status = self._with_picture = b""
        self._picture_number: str | None = None
        self.was_asked = False

    def routes(self) -> list[Route]:
        return [Route("/api/status", self._answer)]

    async def _answer(self, request: Request) -> Response:
        query, self.was_asked = request.query_params, True
        wants_picture = "picture" in query
        async with self._lock:
            is_stale = time.monotonic() - self._made_s >= FRESH_S or self._job is not self._station.jobs.job
            if is_stale or (wants_picture and not self._with_picture):
                await run_in_threadpool(self._make, wants_picture)
        is_new = wants_picture and query.get("seen") != self._picture_number
        return json_response(self._with_picture if is_new else self._status)

    def _make(self, with_picture: bool) -> None:
        station = self._station
        self._job = job = station.jobs.job
        decided, is_current = station.verdicts.newest_first, station.verdicts.is_current
        try:
            rows = station.reporter.store.pieces(limit=_RECENT_PIECES)
        except DeviceError:  # its alarm tells
            rows = []
        plans_cuts = any(product.cutting for product in station.jobs.settings.products.values())
        status = {
            "station": station.name,
            "screens": [name for name in self._screens if name != "saw" or plans_cuts],
            "units": station.jobs.settings.units,
            "state": station.state(),
            "is_paused": station.is_paused,
            "next_run": station.next_run,
            "is_calibrating": self._is_calibrating(),
            "product": _describe_product(job.product),
            "products": station.product_names,
            "parts": _describe_parts(job),
            "recent": [{"id": row.id, "seq": row.seq} for row in rows],
            "judged": [
                {"id": each.id, "verdict": each.judgement.verdict, "grade": each.judgement.grade} for each in decided
            ],
            "latest": _describe_verdict(decided[0]) | {"is_current": is_current} if decided else None,
            "picture_age_s": None if math.isinf(age_s := station.picture_age_s) else round(age_s),
            "has_ended": station.has_ended,
        }
        self._status, self._with_picture = to_json(status), b""
        if with_picture:
            picture = self._camera.picture()
            self._with_picture = to_json(status | {"picture": picture})
            self._picture_number = picture["number"] if picture else None
        self._made_s = time.monotonic()


def _describe_verdict(decided: Decided) -> dict[str, Any]:
    """Named as in a record."""
    judgement = {name: getattr(decided.judgement, name) for name in ("verdict", "grade", "reason", "cuts", "cut_yield")}
    return {name: value for name, value in vars(decided).items() if name != "judgement"} | judgement


def _describe_picture(live: LivePicture) -> dict[str, Any]:
    height, width = live.pixels.shape[:2]
    outlines = [{"class": finding.label, "points": _outline(finding)} for finding in live.findings[:_MOST_OUTLINES]]
    source = inline_picture(live.pixels)
    return {"number": repr(live.time_s), "width": width, "height": height, "source": source, "outlines": outlines}


def _outline(finding: Finding) -> list[list[int]]:
    return hulls_of([finding], Scale.of(1)).corners.tolist()


def _describe_product(product: Product) -> dict[str, Any]:
    rules = product.settings.rules
    return {
        "name": product.name,
        "model": product.model.name,
        "classes": product.model.card.classes,
        "sensitivity": product.sensitivity,
        "rules": rules.stem if rules else None,
        "mm_per_rule_unit": product.judge.rules.mm_per_unit if product.judge.rules else 1,
        "has_cutting": product.settings.cutting is not None,
        "is_turned_over": product.is_turned_over,
        "is_triggered": product.pieces.kind == "triggered",
    }


def _describe_parts(job: Job) -> list[dict[str, Any]]:
    judge = job.product.judge
    if judge.parts_file is None:
        return []
    made = job.tally.made(judge.parts_file)
    return [
        {"name": part.name, "length_mm": part.length_mm, "quantity": part.quantity, "made": made[part.name]}
        for part in judge.parts
    ]
