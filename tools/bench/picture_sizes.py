"""Each model on pictures of 1, 10 and 50 megapixels: the time for a pixel should stay the same."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.anomaly import taught_model
from bench.timing import Comparison, race
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import bundled_models, load_model
from flawline.models.model import Model
from flawline.sim.feeds import drawn_feed, drawn_mm_per_px
from flawline.sim.materials.drawing import Drawing

_SIDE_PX = 1000
_TILES = {10: (5, 2), 50: (10, 5)}  # down and across
_MOST_GROWTH = 1.3


def comparisons() -> Iterator[Comparison]:
    for name in bundled_models():
        yield from _sizes(name, load_model(name), square_of(name.split("-")[0]))
    yield from _sizes("good-only", taught_model(), square_of("lumber"))


def square_of(material: str) -> Drawing:
    """One megapixel with a few defects."""
    side_mm = _SIDE_PX * drawn_mm_per_px(material)
    drawings = drawn_feed(material, seed=77, length_mm=side_mm, width_mm=side_mm).drawings
    return next(drawing for drawing in drawings if drawing.defects)


def _sizes(name: str, model: Model, square: Drawing) -> Iterator[Comparison]:
    def mirrored(down: int, across: int) -> np.ndarray:
        height, width = square.pixels.shape[:2]
        return np.pad(square.pixels, ((0, (down - 1) * height), (0, (across - 1) * width), (0, 0)), "symmetric")

    images = {1: square.pixels} | {megapixels: mirrored(*tiles) for megapixels, tiles in _TILES.items()}
    runners = {str(size): partial(inspect_picture, model, image, square.mm_per_px) for size, image in images.items()}
    # Five calls in a row, so that the small picture is not charged for caches that the large one emptied.
    times_ms = race(runners | {"1": lambda: [runners["1"]() for _ in range(5)]}, rounds=3)
    small_ms = times_ms["1"] / 5
    yield Comparison(f"{name}, 1 megapixel", small_ms)
    for size in _TILES:
        tracemalloc.start()
        runners[str(size)]()
        working_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        growth = times_ms[str(size)] / size / small_ms
        missed = ", MISSED" if growth > _MOST_GROWTH else ""
        remark = f"{growth:.2f} times the time per pixel{missed}; arrays peak at {working_mb:.0f} MB"
        yield Comparison(f"{name}, {size} megapixels", times_ms[str(size)], remark=remark)
