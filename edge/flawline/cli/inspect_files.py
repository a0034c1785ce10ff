"""Inspects files through the same pipeline as the belt."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2

from flawline.errors import InputError
from flawline.files.sources import Picture
from flawline.grading.dirt import DirtCount, count_dirt
from flawline.inspection.piece import Defect
from flawline.inspection.pipeline import Inspecting
from flawline.inspection.stills import compile_kernels, inspect_still
from flawline.types import Inspection, Scale


@dataclass(frozen=True)
class Result:
    picture: Picture
    inspection: Inspection
    elapsed_ms: float = 0.0
    defects: tuple[Defect, ...] | None = None  # one for each finding, where the scale is known
    dirt: DirtCount | None = None
    error: str | None = None


def inspect_pictures(
    pictures: Iterator[Picture],
    inspecting: Inspecting,
    scale: Scale | None,
    grammage_g_m2: float | None,
    threads: int | None,
) -> Iterator[Result]:
    cv2.setNumThreads(1)  # the pool spreads the work instead
    threads = threads or os.cpu_count() or 1
    compile_kernels()  # which is no part of the first picture's time
    with ThreadPoolExecutor(threads) as pool:
        inspecting = inspecting if threads == 1 else replace(inspecting, pool=pool)
        for picture in pictures if threads == 1 else _read_ahead(pictures, pool):
            yield _inspect(picture, inspecting, scale, grammage_g_m2)


def _read_ahead(pictures: Iterator[Picture], pool: Executor) -> Iterator[Picture]:
    """Decoding takes about as long as inspecting, so the next picture is decoded meanwhile."""
    picture = next(pictures, None)
    while picture:
        coming = pool.submit(next, pictures, None)
        yield picture
        picture = coming.result()


def _inspect(picture: Picture, inspecting: Inspecting, scale: Scale | None, grammage_g_m2: float | None) -> Result:
    if isinstance(picture.pixels, InputError):
        return Result(picture, Inspection((), 0.0, unseen=str(picture.pixels)), error=str(picture.pixels))
    started_s = time.perf_counter()
    inspection = inspect_still(picture.pixels, scale, inspecting)
    defects, dirt = inspection.defects if scale else None, None
    if scale and inspecting.model.card.counts_dirt and not inspection.unseen:
        areas_mm2 = [defect.area_mm2 for defect in inspection.defects]
        dirt = count_dirt(areas_mm2, inspection.inspected_m2, grammage_g_m2=grammage_g_m2)
    return Result(picture, inspection, (time.perf_counter() - started_s) * 1000, defects, dirt)
