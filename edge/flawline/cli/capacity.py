"""Measures how fast a belt this device keeps up with, by running the whole station on drawn material."""

import tempfile
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2

from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.clock import Clock
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed, drawn_feed, drawn_mm_per_px
from flawline.sim.replay import ReplayRig
from flawline.sim.rig import HurriedClock
from flawline.station.station import Station
from flawline.tracking.conveyor import REACH

HEADROOM = 0.8  # knotty wood and a hot processor are slower than the average
_STEPS = (0.25, 0.7)  # of the view, from frame to frame


@dataclass(frozen=True)
class LoadTest:
    material: str
    model: str
    size_px: tuple[int, int]
    mm_per_px: float
    piece_width_px: int
    frames_per_s: float = 30
    travel: str = "pictures"
    threads: int | None = None
    piece_rows: int = 4000


@dataclass(frozen=True)
class Capacity:
    processor_mm_s: float
    camera_mm_s: float


def measure_capacity(load_test: LoadTest, seconds: float, back: LoadTest | None = None) -> Capacity:
    """`back` is a second camera over the same belt, whose work adds to the first's."""
    cameras = [load_test, back] if back else [load_test]
    idle_shares, costs_s_mm = zip(*(_costs(camera, seconds / len(cameras)) for camera in cameras), strict=True)
    return Capacity(
        max(HEADROOM - sum(idle_shares), 0) / sum(costs_s_mm),
        min(REACH * camera.size_px[1] * camera.mm_per_px * camera.frames_per_s for camera in cameras),
    )


def load_test_feed(load_test: LoadTest) -> Feed:
    """The material at the load test's scale."""
    is_web = "pieces" in MATERIALS[load_test.material]
    size_px = load_test.piece_width_px, load_test.piece_rows
    own_scale = drawn_mm_per_px(load_test.material)
    scale = load_test.mm_per_px if not is_web else own_scale
    feed = drawn_feed(
        load_test.material, seed=1, is_web=is_web, width_mm=size_px[0] * scale, length_mm=size_px[1] * scale
    )
    drawings = (
        replace(drawing, pixels=cv2.resize(drawing.pixels, size_px), mm_per_px=load_test.mm_per_px)
        for drawing in feed.drawings
        if drawing.defects
    )
    return replace(feed, drawings=drawings, mm_per_px=load_test.mm_per_px, width_px=size_px[0])


def load_test_products(load_test: LoadTest) -> dict[str, dict[str, Any]]:
    product = MATERIALS[load_test.material]
    if load_test.model != product["model"]:
        product = {"model": load_test.model, "pieces": product.get("pieces", {})}
    return {load_test.material: product}


def _costs(load_test: LoadTest, seconds: float) -> tuple[float, float]:
    """The share of the time that frames take at any speed, and the seconds for each mm; two speeds tell them apart."""
    (few_rows, short_s), (many_rows, long_s) = (_frame_time(load_test, step, seconds / 2) for step in _STEPS)
    per_row_s = max((long_s - short_s) / (many_rows - few_rows), long_s / many_rows / 2)
    per_frame_s = max(long_s - per_row_s * many_rows, 0)
    return per_frame_s * load_test.frames_per_s, per_row_s / load_test.mm_per_px


def _frame_time(load_test: LoadTest, step: float, seconds: float) -> tuple[float, float]:
    """Rows for each frame, and the seconds that a frame takes."""
    speed_mm_s = step * load_test.size_px[1] * load_test.mm_per_px * load_test.frames_per_s
    rig = ReplayRig(
        load_test_feed(load_test), speed_mm_s, HurriedClock(), Optics(load_test.size_px, load_test.frames_per_s)
    )
    with tempfile.TemporaryDirectory(prefix="flawline-bench-") as state:
        settings: dict[str, Any] = {"belt": {"travel": load_test.travel}, "threads": load_test.threads}
        with simulated_station(rig, Path(state), load_test_products(load_test), None, **settings) as station:
            frame_s = _run_flat_out(station, rig.clock, seconds) / load_test.frames_per_s
    return rig.speed_mm_s / load_test.mm_per_px / load_test.frames_per_s, frame_s


def _run_flat_out(station: Station, belt_clock: Clock, seconds: float) -> float:
    """The time taken for each second of belt, with the station's own threads."""
    timer = threading.Timer(seconds, station.stop)
    timer.daemon = True
    started_s, belt_s = time.perf_counter(), belt_clock.now_s()
    timer.start()
    station.run()
    return (time.perf_counter() - started_s) / (belt_clock.now_s() - belt_s)
