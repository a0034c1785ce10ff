"""Small simulated stations that run on one thread, with a clock that waits for them."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from flawline.cli.simulated import simulated_station
from flawline.clock import ManualClock
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig
from tests.inspection.dark_spots import surface

MM_PER_PX = 0.5
WIDTH_PX = 96
OPTICS = Optics(size_px=(160, 192))
STEADY = [(0, 900)]
ENCODER = {"travel": "encoder"}


def piece(random, length_px, spot_rows=(), texture=12):
    return Drawing(surface(random, length_px, WIDTH_PX, [(40, y, 8) for y in spot_rows], texture), MM_PER_PX)


def random_pieces(count, seed=0, longest_px=1500):
    """The drawings, and the rows of each one's spots; half are clear."""
    random = np.random.default_rng(seed)
    lengths = random.integers(150, longest_px, count)
    rows = [
        [y for y in range(24, length - 24, 40) if random.random() < 0.3 * (n % 2)] for n, length in enumerate(lengths)
    ]
    return [piece(random, length, spots) for length, spots in zip(lengths, rows, strict=True)], rows


def two_faced(front, back):
    return replace(front, back=back)


def rig_for(drawings, stretches=STEADY, is_web=False, clock=None, **options):
    optics = replace(OPTICS, size_px=(WIDTH_PX, OPTICS.size_px[1])) if is_web else OPTICS
    return Rig(Feed(iter(drawings), MM_PER_PX, WIDTH_PX, is_web), stretches, clock or ManualClock(), optics, **options)


@contextmanager
def station_on(rig, state, model, product=None, products=None, **settings):
    """Travel is from the pictures, as is the users' default. The station's `records` and `alarms` fill as it runs."""
    products = products or {"spots": {"model": str(model), **(product or {})}}
    with simulated_station(rig, state, products, **{"belt": {}, "threads": 1} | settings) as station:
        station.records, station.alarms = [], []
        station.reporter.on_stored = station.records.append
        station.on_alarm = lambda message, active: station.alarms.append((rig.clock.now_s(), message, active))
        yield station


def run_for(station, clock, seconds):
    until_s = clock.now_s() + seconds
    while clock.now_s() < until_s:
        before_s = clock.now_s()
        if not station.step():
            return
        if clock.now_s() == before_s:
            clock.sleep(1 / 30)


def records_of(rig, state, model, product=None, **settings):
    with station_on(rig, state, model, product, **settings) as station:
        run_for(station, rig.clock, 10_000)
    return station.records
