"""The whole pulp model beside OpenCV's plainest way to list dark spots."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from bench.timing import Comparison, race
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.models.model import Model
from flawline.sim.materials import pulp
from flawline.types import Image

_PEER = "adaptiveThreshold + connectedComponentsWithStats"
_SHEETS = ((2024, 682, 0), (2024, 682, 40), (2024, 682, 200), (640, 480, 5), (4096, 3072, 100))  # px, px, specks


def comparisons() -> Iterator[Comparison]:
    model, random = load_model("pulp"), np.random.default_rng(0)
    for width_px, height_px, specks in _SHEETS:
        sheet = pulp.draw(random, height_px * pulp.MM_PER_PX, width_px * pulp.MM_PER_PX, specks)
        times = time_sheet(model, sheet.pixels, sheet.mm_per_px)
        job = f"pulp, {width_px} x {height_px}, {specks} specks"
        yield Comparison(job, times["ours"], _PEER, times["peer"], 2)
        yield Comparison("  the method alone", times["method"], _PEER, times["peer"])


def time_sheet(model: Model, pixels: Image, mm_per_px: float) -> dict[str, float]:
    """The peer is given the grey picture, while ours pays for making it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)

    def peer() -> object:
        dark = cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 71, 30)
        return cv2.connectedComponentsWithStats(dark)

    method = partial(model.inspector.inspect, pixels, model.threshold, mm_per_px)
    return race({"ours": lambda: inspect_picture(model, pixels, mm_per_px), "method": method, "peer": peer}, rounds=9)
