"""Measures how fast a belt this device keeps up with, by running the whole station on drawn material."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2

from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.line.conveyor import REACH
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed, drawn_feed, drawn_mm_per_px
from flawline.sim.replay import ReplayRig
from flawline.sim.rig import HurriedClock

HEADROOM = 0.8  # knotty stretches and a warm board are slower than the average
_STEPS = (0.25, 0.7)  # of the view, from frame to frame


@dataclass(frozen=True)
class Trial:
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


def measure_capacity(trial: Trial, seconds: float) -> Capacity:
    """Time goes partly by the frame and partly by the row; two belt speeds tell the parts apart."""
    (few_rows, short_s), (many_rows, long_s) = (_frame_time(trial, step, seconds / 2) for step in _STEPS)
    per_row_s = max((long_s - short_s) / (many_rows - few_rows), long_s / many_rows / 2)
    per_frame_s = max(long_s - per_row_s * many_rows, 0)
    rows_per_s = max((HEADROOM - trial.frames_per_s * per_frame_s) / per_row_s, 0)
    camera_rows_per_s = REACH * trial.size_px[1] * trial.frames_per_s
    return Capacity(rows_per_s * trial.mm_per_px, camera_rows_per_s * trial.mm_per_px)


def trial_feed(trial: Trial) -> Feed:
    """The material at the trial's scale."""
    is_web = "pieces" in MATERIALS[trial.material]
    size_px = trial.piece_width_px, trial.piece_rows
    own_scale = drawn_mm_per_px(trial.material)
    scale = trial.mm_per_px if not is_web else own_scale
    feed = drawn_feed(trial.material, seed=1, is_web=is_web, width_mm=size_px[0] * scale, length_mm=size_px[1] * scale)
    drawings = (
        replace(drawing, pixels=cv2.resize(drawing.pixels, size_px), mm_per_px=trial.mm_per_px)
        for drawing in feed.drawings
        if drawing.defects
    )
    return replace(feed, drawings=drawings, mm_per_px=trial.mm_per_px, width_px=size_px[0])


def trial_products(trial: Trial) -> dict[str, dict[str, Any]]:
    product = MATERIALS[trial.material]
    if trial.model != product["model"]:
        product = {"model": trial.model, "pieces": product.get("pieces", {})}
    return {trial.material: product}


def _frame_time(trial: Trial, step: float, seconds: float) -> tuple[float, float]:
    """Rows for each frame, and the seconds that a frame takes."""
    speed_mm_s = step * trial.size_px[1] * trial.mm_per_px * trial.frames_per_s
    rig = ReplayRig(trial_feed(trial), speed_mm_s, HurriedClock(), Optics(trial.size_px, trial.frames_per_s))
    with tempfile.TemporaryDirectory(prefix="flawline-bench-") as state:
        settings = {"belt": {"travel": trial.travel}, "threads": trial.threads}
        with simulated_station(rig, Path(state), trial_products(trial), None, **settings) as station:
            frames, started_s = 0, time.perf_counter()
            while (elapsed_s := time.perf_counter() - started_s) < seconds:
                station.step()
                frames += 1
    return rig.speed_mm_s / trial.mm_per_px / trial.frames_per_s, elapsed_s / frames
