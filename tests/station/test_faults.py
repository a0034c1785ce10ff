import itertools
from dataclasses import replace

import numpy as np
import pytest

from flawline.errors import DeviceError, SettingsError
from flawline.sim.lines import SimOutput, SimTrigger
from tests.station.rigs import piece, rig_for, run_for, station_on

RANDOM = np.random.default_rng(0)
TRIGGERED = {"pieces": {"kind": "triggered"}}


def endless(length_px=600):
    return itertools.repeat(piece(RANDOM, length_px))


def unplugged(timeout_s):
    raise DeviceError("The camera is gone.")


@pytest.mark.parametrize("fault", [unplugged, lambda timeout_s: None], ids=["unplugged", "stalled"])
def test_a_dead_camera_raises_one_alarm_is_reopened_and_the_gap_is_recorded(spot_model, tmp_path, fault):
    rig = rig_for(endless())
    rig.camera.live = True
    red = SimOutput(rig.clock)
    rig.devices = replace(rig.devices, stack_lamp={"red": red})
    gaps, opened, read = [], [], rig.camera.read
    with station_on(rig, tmp_path, spot_model) as station:
        station.reporter.report_gap = lambda length_mm, reason: gaps.append((length_mm, reason))
        run_for(station, rig.clock, 1)
        rig.camera.read, rig.camera.open, failed_s = fault, lambda: opened.append(1), rig.clock.now_s()
        run_for(station, rig.clock, 10)
        assert (station.state().state, red.active) == ("camera_fault", True)
        rig.camera.read = read
        run_for(station, rig.clock, 3)
        assert station.state().state == "running"
        verdicts = [record.verdict for record in station.records]
    raised_s = [time_s for time_s, message, active in station.alarms if active and message.startswith("The camera")]
    assert len(raised_s) == 1
    assert raised_s[0] - failed_s < 5
    assert opened
    assert gaps == [(pytest.approx(9500, abs=800), "the camera gave no pictures")]
    assert "uninspected" in verdicts
    assert verdicts[-1] == "pass"


def test_an_overloaded_loop_gives_uninspected_with_that_reason(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 3000), piece(RANDOM, 500)])
    with station_on(rig, tmp_path, spot_model) as station:
        run_for(station, rig.clock, 0.5)
        for _ in range(20):  # the camera goes on while the loop is held up
            station._capturing.step(0)
        run_for(station, rig.clock, 1)
        assert station.state().state == "overload"
        run_for(station, rig.clock, 10)
    assert [record.verdict for record in station.records] == ["uninspected", "pass"]
    assert "fell behind" in station.records[0].reason


def test_frames_of_another_size_than_the_profile_are_a_camera_fault(spot_model, tmp_path):
    rig = rig_for(endless())
    with station_on(rig, tmp_path, spot_model) as station:
        read = rig.camera.read
        rig.camera.read = lambda timeout_s: replace(frame := read(timeout_s), pixels=frame.pixels[:100])
        run_for(station, rig.clock, 1)
        assert "160 x 100" in station.state().alarms["camera"]


def test_a_thread_that_fails_brings_the_station_down_with_its_outputs_at_rest(spot_model, tmp_path):
    rig = rig_for(endless())
    with pytest.raises(ZeroDivisionError), station_on(rig, tmp_path, spot_model) as station:
        station.reporter.steps = {"broken": lambda wait_s: 1 / 0}
        station.run()
    assert rig.lamp.level == 0


def test_each_trigger_gives_one_record_even_when_no_picture_comes(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 400, [100])], [(0, 0)], is_web=True)
    button = SimTrigger(rig.clock)
    rig.devices = replace(rig.devices, trigger=button)
    with station_on(rig, tmp_path, spot_model, TRIGGERED, belt={"travel": "pictures"}) as station:
        for press in (lambda: None, button.press, station.trigger):
            press()
            run_for(station, rig.clock, 0.5)
        rig.camera.read = unplugged
        button.press()
        run_for(station, rig.clock, 2)
    assert [(record.verdict, record.defect_count) for record in station.records] == [
        ("reject", 1),
        ("reject", 1),
        ("uninspected", 0),
    ]


def test_a_conveyor_takes_no_trigger(spot_model, tmp_path):
    with station_on(rig_for(endless()), tmp_path, spot_model) as station, pytest.raises(SettingsError):
        station.trigger()


def test_lending_the_camera_pauses_and_the_profile_is_set_again_after(spot_model, tmp_path):
    rig = rig_for(endless())
    with station_on(rig, tmp_path, spot_model) as station:
        with station.borrow_devices() as devices:
            devices.lamps["main"].set_level(0.1)
            run_for(station, rig.clock, 1)
            assert station.state().state == "paused"
        run_for(station, rig.clock, 2)
        assert rig.lamp.level == 1
        assert station.state().passed
