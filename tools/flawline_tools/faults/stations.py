"""The real station on a belt that repeats one drawn board, so that nearly all the time goes to the station."""

from pathlib import Path
from typing import Any

import numpy as np

from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.clock import Clock
from flawline.runtime.station import Station
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials import lumber
from flawline.sim.replay import ReplayRig
from flawline.sim.rig import HurriedClock

_REJECTS_ANY_DEFECT = {"model": "lumber"}


def small_station(state: Path, **settings: Any) -> Station:
    """Pieces of 30 x 24 mm with one defect each, as fast as it can inspect them."""
    return _station(state, (30, 24, 1), Optics((160, 448)), 1900, HurriedClock(), _REJECTS_ANY_DEFECT, settings)


def full_size_station(state: Path, clock: Clock, **settings: Any) -> Station:
    """Boards of 1200 x 150 mm at 0.5 m/s, with the demo's grades and cut list."""
    return _station(state, (1200, 150, 8), Optics(), 500, clock, MATERIALS["lumber"], settings)


def _station(
    state: Path,
    board: tuple[float, float, int],
    optics: Optics,
    speed_mm_s: float,
    clock: Clock,
    product: dict[str, Any],
    settings: dict[str, Any],
) -> Station:
    drawing = lumber.draw(np.random.default_rng(1), *board)
    rig = ReplayRig(Feed(iter([drawing]), drawing.mm_per_px, drawing.pixels.shape[1]), speed_mm_s, clock, optics)
    return simulated_station(rig, state, {"lumber": product}, threads=1, **settings)
