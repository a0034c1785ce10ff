"""The whole station in real time: its share of a core, its fastest belt, and how late its gate is."""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.belt import DIRTY
from bench.open_pages import open_pages
from bench.timing import Comparison, race
from bench.yolo import PEER_NAME, yolo_runner
from flawline.cli.capacity import HEADROOM, LoadTest, load_test_feed, load_test_products, measure_capacity
from flawline.cli.simulated import simulated_station
from flawline.clock import Clock, ManualClock
from flawline.hardware.settings import GateSettings
from flawline.models.folder import bundled_models
from flawline.mqtt.embedded_broker import embedded_broker
from flawline.sim.camera import Optics
from flawline.sim.feeds import drawn_mm_per_px
from flawline.sim.replay import ReplayRig
from flawline.sim.rig import PROFILE_NAME
from flawline.station.station import Station
from flawline.station.web_settings import WebSettings
from flawline.web.app import serve_page

_SIZE_PX = (1456, 1088)
_BOARD_PX, _WIDE_BOARD_PX = 620, 1240
_SECONDS = 12.0


def comparisons() -> Iterator[Comparison]:
    yolo = yolo_runner()
    yolo_ms = yolo and 30 * race({"yolo": yolo})["yolo"]
    for travel, width_px in (("pictures", _BOARD_PX), ("encoder", _BOARD_PX), ("pictures", _WIDE_BOARD_PX)):
        busy_ms, remark = _second_of_belt(LoadTest("lumber", "lumber", _SIZE_PX, 0.24, width_px, travel=travel))
        job = f"1 m/s for a second, {width_px * 0.24:.0f} mm boards, travel by {travel}"
        yield Comparison(job, busy_ms, f"{PEER_NAME}, on 30 frames", yolo_ms, remark=remark)
    for name in bundled_models():
        yield _fastest_belt(name, threads=1)
    yield _fastest_belt("lumber", threads=None)
    yield _gate_lateness()
    yield two_cameras()


def _second_of_belt(load_test: LoadTest) -> tuple[float, str]:
    feed = replace(load_test_feed(load_test), wear=replace(DIRTY, skew_degrees=0))  # one board comes round and round
    rig = ReplayRig(feed, 1000, Clock(), Optics(load_test.size_px))
    with ExitStack() as stack:
        mqtt = {"url": stack.enter_context(_broker_elsewhere()), "protocol": "3.1.1"}
        station = stack.enter_context(_running(rig, load_test, None, mqtt=mqtt))
        stack.enter_context(open_pages(stack.enter_context(serve_page(station, WebSettings(port=0))), 1))
        time.sleep(2)
        busy_s = time.process_time()
        time.sleep(_SECONDS)
        share = (time.process_time() - busy_s) / _SECONDS
        state = station.state()
    return share * 1000, f"{share:.1%} of a core; {state.passed + state.rejected} judged, {state.uninspected} not"


def _fastest_belt(model: str, threads: int | None) -> Comparison:
    material = model.split("-")[0]
    mm_per_px = drawn_mm_per_px(material)
    width_px = _BOARD_PX if material == "lumber" else _SIZE_PX[0]
    capacity = measure_capacity(LoadTest(material, model, _SIZE_PX, mm_per_px, width_px, 30, "encoder", threads), 4)
    job = f"{model}, a metre {width_px * mm_per_px:.0f} mm wide, {'one thread' if threads else 'all cores'}"
    processor_m_s, camera_m_s = capacity.processor_mm_s / 1000, capacity.camera_mm_s / 1000
    remark = f"{processor_m_s:.1f} m/s at {HEADROOM:.0%} busy; the camera allows {camera_m_s:.1f}"
    return Comparison(job, HEADROOM * 1e6 / capacity.processor_mm_s, remark=remark)


def two_cameras(rounds: int = 40) -> Comparison:
    """Two stations take turns at a second of belt, on one thread. The two faces are alike."""
    load_test = LoadTest("lumber", "lumber", _SIZE_PX, 0.24, _BOARD_PX)
    with ExitStack() as stack:
        stations = []
        for cameras, back, belt in ((1, None, {}), (2, {"profile": PROFILE_NAME}, {"between_cameras_mm": 0})):
            rig = ReplayRig(load_test_feed(load_test), 1000, ManualClock(), Optics(_SIZE_PX), cameras)
            products = {name: product | {"back": back} for name, product in load_test_products(load_test).items()}
            state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stations.append(stack.enter_context(simulated_station(rig, state, products, belt=belt, threads=1)))
        seconds = [[_busy_s(station, 30) for station in stations] for _ in range(3 + rounds)]
        one_ms, two_ms = np.mean(seconds[3:], axis=0) * 1000
        judged = " and ".join(str(each.state().passed + each.state().rejected) for each in stations)
    remark = f"{two_ms / one_ms:.2f} times the {one_ms:.0f} ms of one; {judged} judged; target 2.1"
    return Comparison("1 m/s for a second, two cameras", float(two_ms), remark=remark)


def _busy_s(station: Station, frame_count: int) -> float:
    started_s = time.process_time()
    for _ in range(frame_count):
        station.step()
    return time.process_time() - started_s


def _gate_lateness() -> Comparison:
    """Short wide boards at the camera's fastest speed, with five pages open."""
    load_test = LoadTest("lumber", "lumber", _SIZE_PX, 0.24, _WIDE_BOARD_PX, piece_rows=1500)
    rig = ReplayRig(load_test_feed(load_test), 5000, Clock(), Optics(load_test.size_px))
    gate = GateSettings(pin=0, distance_mm=2500, delay_ms=20)
    lateness_ms: list[float] = []
    with _running(rig, load_test, gate, {"lumber": {"model": "lumber"}}) as station:
        station.reporter.report_gate = lambda piece_id, outcome, late_ms: lateness_ms.append(late_ms)  # type: ignore[method-assign, assignment]
        with serve_page(station, WebSettings(port=0)) as url, open_pages(url, 5):
            lateness_ms.clear()
            time.sleep(4 * _SECONDS)
    remark = (
        f"{len(lateness_ms)} pieces; median {np.median(lateness_ms):.2f} ms, worst {max(lateness_ms):.1f}; target 10"
    )
    return Comparison("gate lateness at 5 m/s, 99th percentile", float(np.percentile(lateness_ms, 99)), remark=remark)


@contextmanager
def _running(
    rig: ReplayRig, load_test: LoadTest, gate: GateSettings | None, products: dict | None = None, **settings: Any
) -> Iterator[Station]:
    settings["belt"] = {"travel": "encoder" if gate else load_test.travel}
    with (
        tempfile.TemporaryDirectory() as state,
        simulated_station(rig, Path(state), products or load_test_products(load_test), gate, **settings) as station,
    ):
        thread = threading.Thread(target=station.run)
        thread.start()
        try:
            yield station
        finally:
            station.stop()
            thread.join()


@contextmanager
def _broker_elsewhere() -> Iterator[str]:
    """In another process, as a real station's is."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve_broker, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


def _serve_broker(pipe: Any) -> None:
    with embedded_broker() as url:
        pipe.send(url)
        pipe.recv()
