from dataclasses import replace

import numpy as np
import pytest
import yaml

from flawline.calibration.profile import save_profile
from flawline.clock import ManualClock
from flawline.errors import SettingsError
from flawline.files.settings import read_settings
from flawline.hardware.settings import SortingGateSettings
from flawline.sim.feeds import drawn_feed
from flawline.sim.lines import SimOutput
from flawline.sim.rig import Rig
from flawline.station.checks import Demands, run_checks
from flawline.station.settings import StationSettings
from tests.station.rigs import OPTICS, piece, rig_for, run_for, station_on
from tests.station.test_gate import GATE, gate_along

RANDOM = np.random.default_rng(0)
RULES = """
grades:
  - {name: A, rules: [{count: 0}]}
  - {name: B, rules: [{count: 1}]}
  - {name: C, rules: [{count: 2}], verdict: reject}
"""


def sorting(distance_mm, **takes):
    return SortingGateSettings(**GATE.model_dump() | {"distance_mm": distance_mm}, **takes)


def with_spots(count, length_px=400):
    return piece(RANDOM, length_px, [60 + 80 * n for n in range(count)])


def sort(tmp_path, model, drawings, gates, reject=GATE, **options):
    """For each piece, the first gate that is out as it goes by; the outcomes; and the station."""
    (tmp_path / "rules.yaml").write_text(RULES)
    rig, outcomes = rig_for(drawings, **options), []
    rig.belt.has_ended = lambda top_px, height_px: rig.belt._exhausted and top_px > rig.belt._next_px + 2500
    outputs = {name: SimOutput(rig.clock) for name in gates}
    rig.devices = replace(rig.devices, gates=outputs)
    product, belt = {"rules": tmp_path / "rules.yaml"}, {"travel": "encoder"}
    with station_on(rig, tmp_path / "state", model, product, gate=reject, gates=gates, belt=belt) as station:
        station.reporter.report_gate = lambda piece_id, outcome, lateness_ms: outcomes.append((piece_id, outcome))
        run_for(station, rig.clock, 1000)
    assert not any(output.active for output in outputs.values())
    outputs, gates = outputs | {"gate": rig.gate}, gates | ({"gate": reject} if reject else {})

    def taker(laid):
        for name in sorted(gates, key=lambda name: gates[name].distance_mm):
            rig.gate = outputs[name]
            rig.gate.changes.appendleft((-1, False))
            (is_out,) = gate_along(rig, *laid, 900, gates[name])  # it never moves under a piece
            if is_out:
                return name
        return None

    assert len(dict(outcomes)) == len(outcomes)
    return list(map(taker, rig.belt.laid_mm)), [dict(outcomes).get(each.id) for each in station.records], station


def test_each_piece_goes_to_the_gate_of_its_grade_or_verdict(spot_model, tmp_path):
    counts = RANDOM.integers(4, size=24)
    gates = {"good": sorting(500, verdicts=["pass"]), "best": sorting(900, grades="A"), "c": sorting(700, grades="C")}
    takers, outcomes, _ = sort(tmp_path, spot_model, [with_spots(count) for count in counts], gates)
    assert takers == [("best", "good", "c", "gate")[count] for count in counts]
    assert outcomes == ["diverted"] * 24


def test_only_a_gate_for_uninspected_pieces_takes_what_was_not_seen(spot_model, tmp_path):
    gates = {"best": sorting(400, grades="A"), "again": sorting(700, verdicts="uninspected")}
    lost = {*range(20, 31), *range(52, 56)}  # all of the second piece, and some of the fourth
    drawings = [with_spots(count) for count in (0, 0, 1, 0, 3)]
    takers, outcomes, _ = sort(tmp_path, spot_model, drawings, gates, None, is_dropped=lost.__contains__)
    assert takers == ["best", "again", None, "again", None]
    assert outcomes == ["diverted", "passed", "diverted", "passed"]


def test_a_sorting_gate_rests_for_a_late_verdict_and_says_so(spot_model, tmp_path):
    gates = {"near": sorting(300, grades=["A", "C"])}
    reject = GATE.model_copy(update={"distance_mm": 900})
    takers, outcomes, station = sort(tmp_path, spot_model, [with_spots(0, 900), with_spots(2, 900)], gates, reject)
    assert (takers, outcomes) == ([None, "gate"], ["missed", "missed"])
    assert any("went by gate near" in message for _, message, _ in station.alarms)


def checked(tmp_path, **gates):
    rig = Rig(drawn_feed("lumber", length_mm=50), [], ManualClock(), OPTICS)
    profile = rig.find_profile("simulated")
    save_profile(replace(profile, record=profile.record.model_copy(update={"lamps": {}})), tmp_path / "bench")
    values = {
        "camera": {"kind": "folder", "path": "."},
        "products": {"pine": {"profile": "./bench", "model": "lumber", "rules": "softwood"}},
        "web": False,
        **gates,
    }
    (tmp_path / "station.yaml").write_text(yaml.safe_dump(values))
    results = run_checks(read_settings(tmp_path / "station.yaml", StationSettings), Demands(500))
    return {result.subject: (result.status, result.text) for result in results}


def test_check_tells_where_each_grade_goes_and_what_is_wrong(tmp_path):
    best = {"pin": 22, "distance_mm": 3000, "grades": "A"}
    results = checked(tmp_path, gate={"pin": 17, "distance_mm": 2000}, gates={"best": best})
    status, text = results["sorting of pine"]
    assert (status, results["gates.best for pine"][0], results["grades of the gates"][0]) == ("ok",) * 3
    assert text.startswith("To gates.best: grade A. To the end of the belt: grade B")

    results = checked(tmp_path, gates={"best": best | {"distance_mm": 100, "grades": ["AA"]}})
    assert "would mix at the end of the belt" in results["sorting of pine"][1]
    assert "would go by before their verdict" in results["gates.best for pine"][1]
    assert "no product has a grade AA" in results["grades of the gates"][1]

    with pytest.raises(SettingsError, match="say which pieces it takes"):
        checked(tmp_path, gates={"best": {"pin": 22, "distance_mm": 3000}})
    with pytest.raises(SettingsError, match="both use pin 22"):
        checked(tmp_path, gates={"best": best, "next": best})
