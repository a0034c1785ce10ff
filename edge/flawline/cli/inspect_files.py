"""Inspects files through the same pipeline as the belt."""

import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.files.sources import Picture, Source, read_pictures
from flawline.grading.dirt import DirtCount, count_dirt
from flawline.inspection.measuring import measure
from flawline.inspection.piece import Defect
from flawline.models.model import Model
from flawline.types import Finding, Inspection


@dataclass(frozen=True)
class Result:
    picture: Picture
    inspection: Inspection
    elapsed_ms: float = 0.0
    defects: tuple[Defect, ...] | None = None  # one for each finding, where the scale is known
    dirt: DirtCount | None = None
    error: str | None = None


def inspect_sources(
    sources: Iterable[Source], model: Model, mm_per_px: float | None, grammage_g_m2: float | None, threads: int | None
) -> Iterator[Result]:
    cv2.setNumThreads(1)  # the pool spreads the work instead
    threads = threads or os.cpu_count() or 1
    if mm_per_px:  # compiles, which is no part of the first picture's time
        measure(Finding("", 0, (0, 0, 1, 1), np.ones((1, 1), bool)), mm_per_px)
    pictures = read_pictures(sources)
    with ThreadPoolExecutor(threads) as pool:
        for picture in pictures if threads == 1 else _read_ahead(pictures, pool):
            yield _inspect(picture, model, mm_per_px, grammage_g_m2, None if threads == 1 else pool)


def _read_ahead(pictures: Iterator[Picture], pool: Executor) -> Iterator[Picture]:
    """Decoding takes about as long as inspecting, so the next picture is decoded meanwhile."""
    picture = next(pictures, None)
    while picture:
        coming = pool.submit(next, pictures, None)
        yield picture
        picture = coming.result()


def _inspect(
    picture: Picture, model: Model, mm_per_px: float | None, grammage_g_m2: float | None, pool: Executor | None
) -> Result:
    if isinstance(picture.pixels, InputError):
        return Result(picture, Inspection((), 0.0, unseen=str(picture.pixels)), error=str(picture.pixels))
    started_s = time.perf_counter()
    inspection = model.inspect(picture.pixels, mm_per_px, pool)
    defects, dirt = None, None
    if mm_per_px:
        defects = tuple(measure(finding, mm_per_px) for finding in inspection.findings)
        if model.card.needs_scale and not inspection.unseen:
            inspected_m2 = picture.pixels[..., 0].size * mm_per_px**2 / 1e6
            dirt = count_dirt([defect.area_mm2 for defect in defects], inspected_m2, grammage_g_m2=grammage_g_m2)
    return Result(picture, inspection, (time.perf_counter() - started_s) * 1000, defects, dirt)
