import bisect

import numpy as np

from flawline.clock import ManualClock
from flawline.hardware.settings import GateSettings
from flawline.station.gate import Gate
from flawline.tracking.gate_schedule import GateResult
from flawline.trouble import MISHAP_S, Alarms
from tests.station.rigs import MM_PER_PX, OPTICS, piece, random_pieces, rig_for, run_for, station_on

RANDOM = np.random.default_rng(0)
GATE = GateSettings(pin=17, distance_mm=400, delay_ms=60, margin_mm=40)  # the gate steps with the frames here


def run_gate(rig, state, model, gate=GATE, seconds=10_000, during=lambda station: None, **settings):
    outcomes = {}
    rig.belt.has_ended = lambda top_px, height_px: rig.belt._exhausted and top_px > rig.belt._next_px + 1500
    with station_on(rig, state, model, gate=gate, **settings) as station:
        station.reporter.report_gate = lambda piece_id, outcome, lateness_ms: outcomes.update({piece_id: outcome})
        during(station)
        run_for(station, rig.clock, seconds)
    return station, [outcomes.get(record.id) for record in station.records]


def gate_along(rig, start_mm, end_mm, speed_mm_s, gate=GATE):
    """Whether the arm is out as a piece's ends and middle go by it."""
    changes = list(rig.gate.changes)
    offset_mm = gate.distance_mm - OPTICS.size_px[1] * MM_PER_PX / 2 - rig.belt.position_mm(1) + speed_mm_s
    times_s = [(mm + offset_mm) / speed_mm_s - gate.delay_ms / 1000 for mm in np.linspace(start_mm, end_mm, 3)]
    return {changes[bisect.bisect(changes, (time_s, True)) - 1][1] for time_s in times_s}


def test_over_250_pieces_every_reject_and_no_pass_is_gated(spot_model, tmp_path):
    rig = rig_for(random_pieces(250, longest_px=400)[0], [(0, 1100)])
    station, outcomes = run_gate(rig, tmp_path, spot_model)
    rejected = [record.verdict == "reject" for record in station.records]
    assert len(rejected) == 250
    assert 70 < sum(rejected) < 130
    assert [gate_along(rig, *laid, 1100) for laid in rig.belt.laid_mm] == [{reject} for reject in rejected]
    assert outcomes == ["diverted" if reject else "passed" for reject in rejected]


def test_a_pass_that_comes_late_is_diverted(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 1500)])
    station, outcomes = run_gate(rig, tmp_path, spot_model)
    assert (station.records[0].verdict, outcomes) == ("pass", ["diverted_late_verdict"])
    assert gate_along(rig, *rig.belt.laid_mm[0], 900) == {True}
    assert any("came late" in message for _, message, _ in station.alarms)


def test_a_piece_that_went_by_wholly_unseen_is_diverted(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 200) for _ in range(3)], is_dropped=range(17, 27).__contains__)
    station, _ = run_gate(rig, tmp_path, spot_model)
    assert len(station.records) == 2
    assert [gate_along(rig, *laid, 900) for laid in rig.belt.laid_mm] == [{False}, {True}, {False}]


def test_while_paused_all_is_diverted_but_the_gate_rests_after_its_longest_time(spot_model, tmp_path):
    rig = rig_for(piece(RANDOM, 200) for _ in range(50))
    rig.camera.live = True
    gate = GATE.model_copy(update={"longest_on_s": 2})
    station, _ = run_gate(rig, tmp_path, spot_model, gate, 5, lambda station: station.pause())
    (on_s, _), (off_s, _) = rig.gate.changes
    assert 2 <= off_s - on_s < 2.1
    assert any("unsorted" in message for _, message, _ in station.alarms)


def test_outputs_rest_when_the_station_ends(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 3000, [100])])
    with station_on(rig, tmp_path, spot_model, gate=GATE) as station:
        run_for(station, rig.clock, 1.2)
        assert rig.gate.active
    assert not rig.gate.active
    assert rig.lamp.level == 0


def test_the_alarm_for_a_missed_piece_outlasts_the_next_pieces():
    clock = ManualClock()
    alarms = Alarms(clock.now_s)
    gate = Gate("gate", GATE, None, None, alarms, clock, lambda result: None)
    for outcome in ("diverted_late_verdict", "missed", "passed", "diverted_late_verdict"):
        gate._note(GateResult("piece", outcome, 0))
        clock.sleep(1)
    assert "Sort the last pieces by hand" in alarms.standing["gate"]
    clock.sleep(MISHAP_S)
    gate._note(GateResult("piece", "passed", 0))
    assert not alarms.standing
