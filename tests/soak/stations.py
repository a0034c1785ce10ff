"""The real station on a belt that repeats one drawn board, so that nearly all the time goes to the station."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.clock import Clock
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials import lumber
from flawline.sim.replay import ReplayRig
from flawline.sim.rig import HurriedClock, Rig
from flawline.station.station import Station


def small_station(state: Path, **settings: Any) -> Station:
    """Pieces of 30 x 24 mm, each rejected for its one defect, as fast as it can inspect them."""
    rig = ReplayRig(_feed(30, 24, 1), 1900, HurriedClock(), Optics((160, 448)))
    product = {"model": "lumber", "pieces": {"shortest_mm": 15}}  # by default these would be debris
    return simulated_station(rig, state, {"lumber": product}, threads=1, **settings)


def full_size_station(state: Path, live: bool, **settings: Any) -> Station:
    """Boards of 1200 x 150 mm with the demo's grades and cut list.

    Live, at 0.5 m/s, it replays frames to save time. Otherwise it draws each frame, to save memory.
    """
    feed = _feed(1200, 150, 8)
    rig = ReplayRig(feed, 500, Clock(), Optics()) if live else Rig(feed, [(0, 2500)], HurriedClock(), Optics())
    return simulated_station(rig, state, {"lumber": MATERIALS["lumber"]}, threads=1, **settings)


def _feed(length_mm: float, width_mm: float, defect_count: int) -> Feed:
    drawing = lumber.draw(np.random.default_rng(1), length_mm, width_mm, defect_count)
    return Feed(itertools.repeat(drawing), drawing.mm_per_px, drawing.pixels.shape[1])
