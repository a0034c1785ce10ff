"""What open pages cost the inspection loop, and how quickly History answers with a million pieces."""

import http.client
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

from bench.open_pages import open_pages
from bench.store import FIRST_DAY, fill_history
from bench.timing import Comparison, race
from flawline.cli.capacity import LoadTest, load_test_feed, load_test_products
from flawline.cli.simulated import simulated_station
from flawline.sim.camera import Optics
from flawline.sim.replay import ReplayRig
from flawline.sim.rig import HurriedClock
from flawline.station.station import Station
from flawline.station.web_settings import WebSettings
from flawline.web.app import serve_page

_LOAD_TEST = LoadTest("lumber", "lumber", (1456, 1088), 0.24, 620, threads=1)
_TURNS, _TURN_S = 5, 3.0


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory(prefix="flawline-bench-") as folder:
        yield from five_pages(Path(folder) / "live")
        fill_history(Path(folder) / "history")
        yield from history(Path(folder) / "history")


def five_pages(state: Path) -> Iterator[Comparison]:
    """The loop runs flat out on this thread, so all other processor time of the process is the page's."""
    turns: dict[int, list[tuple[float, float, float]]] = {0: [], 5: []}
    with _served(state) as (station, url):
        for _ in range(_TURNS):
            for count, results in turns.items():
                with open_pages(url, count) if count else nullcontext():
                    results.append(_run_flat_out(station))
    (clock_ms, idle_clock_ms), (own_ms, idle_own_ms), (share, idle_share) = np.median(
        [turns[5], turns[0]], axis=1
    ).T.tolist()
    yield Comparison("a frame with five pages open, by the clock", clock_ms, "with none", idle_clock_ms, 0.9)
    # As if loop and server shared one core. Unlike the clock, this holds on a busy machine.
    shared_ms, idle_shared_ms = own_ms / (1 - share), idle_own_ms / (1 - idle_share)
    remark = f"other threads take {share:.1%} of a core, and {idle_share:.1%} with no page"
    yield Comparison("the same, by processor time", shared_ms, "with none", idle_shared_ms, 0.9, remark)


def history(state: Path) -> Iterator[Comparison]:
    """The page's one request for all its totals, charts, menus and first pieces."""
    ragged = FIRST_DAY + timedelta(days=20, seconds=4321.5)
    filters: dict[str, dict] = {
        "no filter": {},
        "a shift": {"since": ragged, "until": ragged + timedelta(hours=8)},
        "300 days, a grade": {"since": ragged, "until": ragged + timedelta(days=300), "grade": "A"},
        "a lot": {"lot": "L-9-2"},
        "a supplier": {"supplier": "Mill 3"},
        "a class": {"label": "live_knot"},
        "a class and a verdict": {"label": "crack", "verdict": "reject"},
    }
    with _served(state) as (_, url), closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:

        def ask(values: dict) -> None:
            connection.request("GET", f"/api/history?{urlencode(values)}")
            response = connection.getresponse()
            assert b'"pieces":[{' in response.read()

        times = race({name: partial(ask, values) for name, values in filters.items()}, rounds=3)
    for name, elapsed_ms in times.items():
        yield Comparison(f"History over HTTP, a million pieces: {name}", elapsed_ms, remark="target 200")


@contextmanager
def _served(state: Path) -> Iterator[tuple[Station, str]]:
    rig = ReplayRig(load_test_feed(_LOAD_TEST), 4000, HurriedClock(), Optics(_LOAD_TEST.size_px))
    with (
        simulated_station(rig, state, load_test_products(_LOAD_TEST), threads=1) as station,
        serve_page(station, WebSettings(port=0)) as url,
    ):
        yield station, url


def _run_flat_out(station: Station) -> tuple[float, float, float]:
    """A frame's ms by the clock and by this thread's processor time, and other threads' share of a core."""
    frames, started_s, all_s, own_s = 0, time.perf_counter(), time.process_time(), time.thread_time()
    while (elapsed_s := time.perf_counter() - started_s) < _TURN_S:
        station.step()
        frames += 1
    own_s, all_s = time.thread_time() - own_s, time.process_time() - all_s
    return 1000 * elapsed_s / frames, 1000 * own_s / frames, (all_s - own_s) / elapsed_s
