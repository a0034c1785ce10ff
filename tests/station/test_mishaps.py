"""Everyday mishaps on a belt. None may stop the station, or let something unseen pass."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from flawline.sim.belt import DARK_BELT, Placement
from flawline.sim.lines import SimTrigger
from flawline.sim.materials.drawing import Drawing
from flawline.types import Frame
from tests.inspection.dark_spots import surface
from tests.station.rigs import ENCODER, MM_PER_PX, WIDTH_PX, piece, records_of, rig_for, run_for, station_on
from tests.station.test_gate import GATE, gate_along, run_gate

RANDOM = np.random.default_rng(0)
TRIGGERED = {"pieces": {"kind": "triggered"}}
GREEN = (60, 115, 40)


def bare_belt(rows, width=WIDTH_PX):
    return np.full((rows, width, 3), DARK_BELT, np.uint8)


def with_encoder_reading(rig, share):
    encoder = SimpleNamespace(lost_edges=0, position_mm=lambda time_s: share * rig.belt.position_mm(time_s), close=list)
    rig.devices = replace(rig.devices, encoder=encoder)
    return rig


def freeze(rig):
    read, frames = rig.camera.read, []

    def frozen_read(timeout_s):
        frames.append(read(timeout_s))
        return Frame(frames[0].pixels, frames[-1].time_s)

    rig.camera.read = frozen_read


def alarm_texts(station):
    return " ".join(message for _, message, _ in station.alarms)


def test_two_chips_that_share_no_column_do_not_stop_the_station(spot_model, tmp_path):
    chips = bare_belt(44)
    chips[:20, 5:30] = chips[24:, 60:90] = 160
    records = records_of(rig_for([Drawing(chips, MM_PER_PX), piece(RANDOM, 300)]), tmp_path, spot_model)
    assert records[-1].verdict == "pass"


def test_a_lug_is_inspected_with_its_piece(spot_model, tmp_path):
    part = bare_belt(400)
    part[:, :50], part[170:230, 50:] = surface(RANDOM, 400, 50), surface(RANDOM, 60, 46, [(25, 30, 8)])
    (record,) = records_of(rig_for([Drawing(part, MM_PER_PX)]), tmp_path, spot_model)
    assert any((d.across_mm, d.along_mm) == pytest.approx((37.5, 100), abs=1) for d in record.defects)


@pytest.mark.parametrize(("share", "belt"), [(0.6, {"travel": "encoder"}), (1, {"travel": "speed", "speed_mm_s": 730})])
def test_too_little_travel_skips_rows_so_nothing_passes(spot_model, tmp_path, share, belt):
    rig = with_encoder_reading(rig_for([piece(RANDOM, 600) for _ in range(10)]), share)
    assert [record.verdict for record in records_of(rig, tmp_path, spot_model, belt=belt)] == ["uninspected"] * 10


def test_an_encoder_that_counts_backwards_is_named(spot_model, tmp_path):
    station, _ = run_gate(with_encoder_reading(rig_for([piece(RANDOM, 900)]), -1), tmp_path, spot_model, belt=ENCODER)
    assert "`reverse`" in alarm_texts(station)


def test_a_camera_that_freezes_on_empty_belt_diverts_all(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 300) for _ in range(3)])
    freeze(rig)
    station, _ = run_gate(rig, tmp_path, spot_model, belt=ENCODER)
    assert [gate_along(rig, *laid, 900) for laid in rig.belt.laid_mm] == [{True}] * 3
    assert "repeats one picture" in alarm_texts(station)


def test_a_piece_laid_down_after_the_belt_ran_back_is_inspected(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 200)], [(1.5, 900), (1, -900), (0, 900)])
    rig.belt.has_ended = lambda top_px, height_px: False
    with station_on(rig, tmp_path, spot_model) as station:
        run_for(station, rig.clock, 2.5)
        rig.belt._placements.append(Placement(1600, piece(RANDOM, 400, [200])))
        run_for(station, rig.clock, 3)
    assert [record.verdict for record in station.records] == ["pass", "reject"]


def test_a_new_lot_does_not_let_the_tail_of_an_endless_piece_pass(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 1000)])
    with station_on(rig, tmp_path, spot_model, {"pieces": {"longest_mm": 300}}) as station:
        run_for(station, rig.clock, 0.5)
        station.jobs.start_lot("7")
        run_for(station, rig.clock, 5)
    assert [record.verdict for record in station.records] == ["uninspected"] * 2


def test_a_gate_over_a_belt_whose_travel_cannot_be_seen_stays_out(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 300, [100])], [(0.62, 900), (3, 0), (0, 900)])
    rig.belt.has_ended = lambda top_px, height_px: False
    rig.belt._empty = lambda top_px, width, height: bare_belt(height, width)
    with station_on(rig, tmp_path, spot_model, gate=GATE, belt={"travel": "pictures"}) as station:
        run_for(station, rig.clock, 3.9)
        assert rig.gate.active
    assert "draw marks" in alarm_texts(station)


def test_a_piece_triggered_during_a_pause_is_diverted(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 8000)], is_web=True)
    rig.camera.live, rig.devices = True, replace(rig.devices, trigger=SimTrigger(rig.clock))
    with station_on(rig, tmp_path, spot_model, TRIGGERED, gate=GATE, belt=ENCODER) as station:
        run_for(station, rig.clock, 1)
        station.pause()
        run_for(station, rig.clock, 0.05)
        rig.devices.trigger.press()
        pressed_mm = rig.belt.position_mm(rig.clock.now_s())
        run_for(station, rig.clock, 0.1)
        station.resume()
        run_for(station, rig.clock, 2)
    assert gate_along(rig, pressed_mm, pressed_mm + 96, 900) == {True}


def test_a_frozen_camera_passes_no_second_triggered_piece(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 400)], [(0, 0)], is_web=True)
    rig.devices = replace(rig.devices, trigger=SimTrigger(rig.clock))
    freeze(rig)
    with station_on(rig, tmp_path, spot_model, TRIGGERED) as station:
        for _ in range(2):
            station.trigger()
            run_for(station, rig.clock, 0.3)
    assert [record.verdict for record in station.records] == ["pass", "uninspected"]


def test_a_recording_waits_while_the_station_is_paused(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 400)])
    with station_on(rig, tmp_path, spot_model) as station:
        station.pause()
        for _ in range(100):
            station.step()
        station.resume()
        run_for(station, rig.clock, 5)
    assert [record.verdict for record in station.records] == ["pass"]


def green_belt_rig(drawings):
    """Here the inspector takes nothing of the belt for a spot."""
    rig = rig_for(drawings)
    rig.belt.colour = GREEN
    return rig


@pytest.mark.parametrize(
    "lacking",
    [np.s_[300:400, :40], np.s_[:250, 44:54], np.s_[650:, 60:], np.s_[400:430, 30:60]],
    ids=["notch", "split", "corner", "hole"],
)
def test_missing_material_is_a_defect_unless_any_outline_will_do(spot_model, tmp_path, lacking):
    board = piece(RANDOM, 800)
    board.pixels[lacking] = GREEN
    whole, broken = records_of(green_belt_rig([piece(RANDOM, 800), board]), tmp_path / "a", spot_model)
    assert (whole.verdict, broken.verdict, broken.defect_count) == ("pass", "reject", 1)
    assert "missing material" in broken.reason
    assert broken.defects[0].area_mm2 == pytest.approx(board.pixels[lacking][..., 0].size * MM_PER_PX**2, rel=0.35)
    (shaped,) = records_of(green_belt_rig([board]), tmp_path / "b", spot_model, {"pieces": {"outline": "any"}})
    assert shaped.verdict == "pass"


def test_a_piece_too_like_the_belt_is_still_found_and_diverted(spot_model, tmp_path):
    dark = piece(RANDOM, 600)
    dark.pixels[:] //= 4
    rig = rig_for([piece(RANDOM, 300), dark, piece(RANDOM, 300)])
    station, _ = run_gate(rig, tmp_path, spot_model)
    assert [gate_along(rig, start + 20, end - 20, 900) for start, end in rig.belt.laid_mm] == [{False}, {True}, {False}]
    assert [round(record.length_mm) for record in station.records] == [150, 300, 150]


def test_a_belt_too_fast_to_follow_in_pictures_gives_uninspected_pieces(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 900) for _ in range(3)], [(0, 2650)])
    records = records_of(rig, tmp_path, spot_model, belt={"travel": "pictures"})
    assert [record.verdict for record in records] == ["uninspected"] * 3


@pytest.mark.parametrize(("rule", "verdict"), [("all", "reject"), ("[spot, missing_material]", "pass")])
def test_missing_material_rejects_unless_the_rules_allow_it(spot_model, tmp_path, rule, verdict):
    (tmp_path / "rules.yaml").write_text(
        f"grades:\n- name: A\n  rules: [{{defects: {rule}, largest: 99}}]\n- {{name: B, verdict: reject}}\n"
    )
    board = piece(RANDOM, 800)
    board.pixels[300:400, :40] = GREEN
    (record,) = records_of(green_belt_rig([board]), tmp_path, spot_model, {"rules": str(tmp_path / "rules.yaml")})
    assert record.verdict == verdict
