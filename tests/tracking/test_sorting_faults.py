"""Ways in which a bad piece could go through the gate unnoticed."""

from dataclasses import replace

import numpy as np
import pytest

from flawline.clock import ManualClock
from flawline.hardware.settings import GateSettings
from flawline.sim.lines import SimTrigger
from flawline.sim.wear import Wear
from flawline.station.checks import Demands, gate_reach
from flawline.tracking.frozen import FreezeWatch
from flawline.tracking.gate_schedule import GateSchedule
from flawline.types import Frame
from tests.station.rigs import piece, rig_for, run_for, station_on
from tests.station.test_gate import GATE, gate_along
from tests.tracking.test_dirty_belt import board, rig_with, run

RANDOM = np.random.default_rng(0)


def overlay_clock(rig):
    read = rig.camera.read

    def stamped_read(timeout_s):
        frame = read(timeout_s)
        pixels = frame.pixels.copy()
        pixels[:10, :40] = 20 + round(frame.time_s * 30) % 3
        return Frame(pixels, frame.time_s)

    rig.camera.read = stamped_read


@pytest.mark.parametrize("has_clock", [False, True])
@pytest.mark.parametrize("from_s", [0.55, 0.68], ids=["on a board", "between two"])
def test_a_frozen_camera_is_no_stopped_belt(spot_model, tmp_path, from_s, has_clock):
    rig = rig_with([board(n) for n in range(9)])
    if has_clock:
        overlay_clock(rig)
    with station_on(rig, tmp_path, spot_model, gate=GATE) as station:
        run_for(station, rig.clock, from_s)
        rig.camera.fault = "frozen"
        run_for(station, rig.clock, 0.7)
        assert (station.state().state, rig.gate.active) == ("camera_fault", True)
        rig.camera.fault = None
        run_for(station, rig.clock, 10)
        assert "frozen" not in station.state().alarms
    assert station.records[-1].verdict == "pass"


def compress(rig):
    """As H.264 does: a scene that stands is repeated exactly, but for a key frame every four seconds."""
    read, sent = rig.camera.read, []

    def compressed_read(timeout_s):
        frame = read(timeout_s)
        place_mm = rig.belt.position_mm(frame.time_s)
        is_still = sent and place_mm == sent[-1][0] and len(sent) % 120
        sent.append((place_mm, sent[-1][1] if is_still else frame.pixels))
        return Frame(sent[-1][1], frame.time_s)

    rig.camera.read = compressed_read


def test_a_stopped_belt_on_a_compressed_stream_is_no_frozen_camera(spot_model, tmp_path):
    slowing = [(1 / 30, speed) for speed in range(1000, 0, -200)]
    rig = rig_with([board(0, 1500)], stretches=[(0.5, 1200), *slowing, (20, 0), (0, 600)])
    compress(rig)
    (record,), alarms = run(rig, tmp_path, spot_model)
    assert (record.verdict, record.length_mm, alarms) == ("pass", pytest.approx(750, abs=2), [])


def test_a_camera_that_freezes_while_the_belt_stands_is_noticed_when_no_key_frame_comes():
    watch, pixels = FreezeWatch(), RANDOM.integers(0, 255, (64, 64, 3), np.uint8)
    frozen = [watch.observe(Frame(pixels, time_s), 0.0) or watch.is_frozen for time_s in range(15)]
    assert frozen == [False] * 13 + [True] * 2


def test_a_frame_that_a_stream_sends_twice_costs_nothing(spot_model, tmp_path):
    rig = rig_with([board(0, 1500)])
    with station_on(rig, tmp_path, spot_model) as station:
        for number in range(60):
            rig.camera.fault = "frozen" if number % 6 == 5 else None
            station.step()
    assert [(record.verdict, record.length_mm) for record in station.records] == [("pass", pytest.approx(750, abs=2))]


def test_a_leap_back_that_no_belt_could_make_is_not_believed(spot_model, tmp_path):
    rig = rig_with([board(0, 1500)], Wear())
    read, frames = rig.camera.read, []

    def slipping_read(timeout_s):
        frames.append(read(timeout_s))
        return replace(frames[-1], pixels=frames[-4].pixels) if len(frames) == 16 else frames[-1]

    rig.camera.read = slipping_read
    (record,), _ = run(rig, tmp_path, spot_model)
    assert (record.verdict, record.length_mm) == ("uninspected", pytest.approx(750, abs=10))


def test_a_delayed_trigger_books_the_place_where_the_picture_is_taken(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 8000, range(24, 7900, 60))], is_web=True)
    rig.devices, outcomes = replace(rig.devices, trigger=SimTrigger(rig.clock)), []
    triggered = {"pieces": {"kind": "triggered"}}
    with station_on(rig, tmp_path, spot_model, triggered, gate=GATE, belt={"travel": "encoder"}) as station:
        station._trigger_delay_s = 0.4
        station.reporter.report_gate = lambda piece_id, outcome, *_: outcomes.append(outcome)
        run_for(station, rig.clock, 1)
        rig.devices.trigger.press()
        taken_mm = rig.belt.position_mm(rig.clock.now_s() + 0.4)
        run_for(station, rig.clock, 2)
    assert ([record.verdict for record in station.records], outcomes) == (["reject"], ["diverted"])
    assert gate_along(rig, taken_mm, taken_mm + 96, 900) == {True}


def test_the_simulated_encoder_knows_only_the_past():
    rig = rig_for([], clock=ManualClock())
    rig.belt.has_ended = lambda top_px, height_px: False
    rig.start_belt()
    rig.clock.sleep(1)
    assert rig.encoder.position_mm(rig.clock.now_s() + 1) == pytest.approx(900, abs=0.25)


@pytest.mark.parametrize("pieces", [{"kind": "continuous", "length_mm": 100}, {}], ids=["web", "separate"])
def test_a_gate_at_the_distance_that_check_asks_for_passes_what_is_good(spot_model, tmp_path, pieces):
    drawings = [piece(RANDOM, 9000)] if pieces else [piece(RANDOM, 600) for _ in range(9)]
    rig, outcomes = rig_for(drawings, is_web=bool(pieces)), []
    with station_on(
        rig_for([piece(RANDOM, 900)], is_web=bool(pieces)), tmp_path / "a", spot_model, {"pieces": pieces}
    ) as station:
        reach = gate_reach(GATE, station.product, 900, Demands())
    gate = GateSettings(**GATE.model_dump() | {"distance_mm": sum(reach)})
    with station_on(rig, tmp_path / "b", spot_model, {"pieces": pieces}, gate=gate) as station:
        station.reporter.report_gate = lambda piece_id, outcome, *_: outcomes.append(outcome)
        run_for(station, rig.clock, 100)
    assert len(outcomes) > 6
    assert set(outcomes[1:]) == {"passed"}


def test_a_piece_that_was_diverted_before_its_verdict_came_is_recorded_as_diverted():
    schedule = GateSchedule(margin_mm=10)
    schedule.mark_seen(-100, 1000)
    schedule.book("late", 0)
    for at_mm in range(-50, 500, 10):
        assert schedule.record(at_mm, 100, schedule.must_divert(at_mm)) == []
    schedule.settle("late", 100, passed=True)
    assert [result.outcome for result in schedule.record(500, 100, False)] == ["diverted_late_verdict"]
