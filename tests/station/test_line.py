from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from flawline.sim.materials.drawing import Drawing
from tests.inspection.dark_spots import POISON, SPOT, surface
from tests.station.rigs import (
    ENCODER,
    MM_PER_PX,
    OPTICS,
    WIDTH_PX,
    piece,
    random_pieces,
    records_of,
    rig_for,
    run_for,
    station_on,
)

RANDOM = np.random.default_rng(0)


def restless_belt(seed, count):
    """Runs at changing speed, stops and creeps back."""
    random = np.random.default_rng(seed)
    stretches = []
    for _ in range(count):
        stretches += [(random.uniform(0.3, 1.5), random.uniform(300, 1100)), (random.uniform(0, 0.2), 0)]
        stretches += [(random.uniform(0, 0.3), -random.uniform(10, 150))]
    return [*stretches, (0, 900)]


def test_200_pieces_with_stops_reversals_and_dropped_frames_give_200_true_records(spot_model, tmp_path):
    drawings, spots = random_pieces(200)
    dropped = {start + n for index, start in enumerate(range(40, 9000, 37)) for n in range(index % 5)}
    rig = rig_for(drawings, restless_belt(1, 200), is_dropped=dropped.__contains__)
    read, tops_mm = rig.camera.read, []

    def noting_read(timeout_s):
        if frame := read(timeout_s):
            tops_mm.append(rig.belt.position_mm(frame.time_s))
        return frame

    rig.camera.read = noting_read
    records = records_of(rig, tmp_path, spot_model, belt=ENCODER)

    view_mm = OPTICS.size_px[1] * MM_PER_PX
    holes = [(a + view_mm, b) for a, b in pairwise(np.maximum.accumulate(tops_mm)) if b > a + view_mm]
    assert [record.seq for record in records] == list(range(1, 201))
    for record, (start_mm, end_mm), rows in zip(records, rig.belt.laid_mm, spots, strict=True):
        along_mm = [defect.along_mm for defect in record.defects]
        assert all(later - earlier > 10 for earlier, later in pairwise(along_mm))
        if any(start < end_mm and end > start_mm for start, end in holes):
            assert record.verdict == "uninspected"
            assert "went by unseen" in record.reason
        elif record.verdict != "uninspected":
            assert along_mm == pytest.approx([row * MM_PER_PX for row in rows], abs=1)
            assert [defect.across_mm for defect in record.defects] == pytest.approx([20] * len(rows), abs=1)
            assert (record.length_mm, record.width_mm) == pytest.approx((end_mm - start_mm, 48), abs=1)
            assert record.verdict == ("reject" if rows else "pass")
    assert 10 < sum(record.verdict == "uninspected" for record in records) < 70


def test_an_inspector_that_fails_costs_one_piece(spot_model, tmp_path):
    drawings = [piece(RANDOM, 300) for _ in range(3)]
    drawings[1].pixels[100:120, 30:50] = POISON
    records = records_of(rig_for(drawings), tmp_path, spot_model)
    assert [record.verdict for record in records] == ["pass", "uninspected", "pass"]
    assert "poisoned" in records[1].reason


def test_pieces_cut_off_by_the_start_or_the_stop_are_uninspected(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 1000), piece(RANDOM, 1000)])
    with station_on(rig, tmp_path, spot_model) as station:
        rig.clock.sleep(0.7)
        run_for(station, rig.clock, 0.6)
    assert [record.verdict for record in station.records] == ["uninspected"] * 2
    assert "already under the camera" in station.records[0].reason
    assert "stopped" in station.records[1].reason


def test_debris_is_no_piece_and_a_dark_band_does_not_split_one(spot_model, tmp_path):
    banded = piece(RANDOM, 400)
    banded.pixels[200:210] = 20
    (record,) = records_of(rig_for([piece(RANDOM, 12), banded]), tmp_path, spot_model)
    assert (record.verdict, record.defect_count, round(record.length_mm)) == ("reject", 1, 200)


def test_no_part_of_an_endless_piece_passes(spot_model, tmp_path):
    records = records_of(rig_for([piece(RANDOM, 1500)]), tmp_path, spot_model, {"pieces": {"longest_mm": 300}})
    assert len(records) > 1
    assert {record.verdict for record in records} == {"uninspected"}


def test_a_frozen_picture_does_not_pass(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 2000)])
    read, frames = rig.camera.read, []

    def freezing_read(timeout_s):
        frames.append(read(timeout_s))
        return type(frames[0])(frames[19].pixels, frames[-1].time_s) if 20 < len(frames) < 30 else frames[-1]

    rig.camera.read = freezing_read
    (record,) = records_of(rig, tmp_path, spot_model)
    assert "stood still" in record.reason


def web_records(pixels, state, model, **options):
    rig = rig_for([Drawing(pixels, MM_PER_PX)], is_web=True, **options)
    return records_of(rig, state, model, {"pieces": {"kind": "continuous", "length_mm": 250}})


def test_a_defect_on_the_cut_of_a_web_counts_once_and_spoils_both_pieces(spot_model, tmp_path):
    first_frame_px = 60
    records = web_records(surface(RANDOM, 3200, WIDTH_PX, [(40, first_frame_px + 1000, 15)]), tmp_path, spot_model)
    assert [record.length_mm for record in records[:5]] == [250] * 5
    assert [record.verdict for record in records[:5]] == ["pass", "reject", "reject", "pass", "pass"]
    (defect,) = [defect for record in records for defect in record.defects]
    assert defect.area_mm2 == pytest.approx(np.pi * 7.5**2, rel=0.05)


def test_an_endless_scratch_rejects_every_piece_and_counts_once(spot_model, tmp_path):
    pixels = surface(RANDOM, 9000, WIDTH_PX)
    pixels[700:, 40:44] = SPOT
    records = web_records(pixels, tmp_path, spot_model)
    assert [record.verdict for record in records] == ["pass"] + ["reject"] * (len(records) - 1)
    assert sum(record.defect_count for record in records) == 1


def test_a_gap_in_a_web_spoils_only_the_pieces_that_it_touches(spot_model, tmp_path):
    records = web_records(surface(RANDOM, 4000, WIDTH_PX), tmp_path, spot_model, is_dropped=range(21, 36).__contains__)
    assert [record.verdict for record in records[:6]] == ["pass", "pass", *["uninspected"] * 3, "pass"]
    assert records[3].inspected_m2 == 0


def test_travel_from_pictures_gives_true_lengths_on_a_restless_belt(spot_model, tmp_path):
    drawings, spots = random_pieces(12, seed=3)
    rig = rig_for(drawings, restless_belt(2, 20))
    records = records_of(rig, tmp_path, spot_model, belt={"travel": "pictures"})
    assert [record.length_mm for record in records] == pytest.approx([b - a for a, b in rig.belt.laid_mm], rel=0.01)
    assert [record.defect_count for record in records] == [len(rows) for rows in spots]
    assert "uninspected" not in {record.verdict for record in records}


def test_where_pictures_cannot_tell_the_travel_the_piece_is_uninspected(spot_model, tmp_path):
    drawings = [piece(RANDOM, 900, texture=0), piece(RANDOM, 900)]
    records = records_of(rig_for(drawings), tmp_path, spot_model, belt={"travel": "pictures"})
    assert [record.verdict for record in records] == ["uninspected", "pass"]
    assert "travel" in records[0].reason


def test_a_set_speed_stands_in_for_an_encoder(spot_model, tmp_path):
    belt = {"travel": "speed", "speed_mm_s": 900}
    (record,) = records_of(rig_for([piece(RANDOM, 800, [400])]), tmp_path, spot_model, belt=belt)
    assert (record.length_mm, record.defect_count) == (pytest.approx(400, abs=1), 1)


def test_lost_encoder_pulses_spoil_the_piece(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 1500)])
    with station_on(rig, tmp_path, spot_model, belt=ENCODER) as station:
        run_for(station, rig.clock, 0.6)
        rig.encoder.lost_edges = 3
        run_for(station, rig.clock, 5)
    assert [record.reason for record in station.records] == ["encoder pulses were lost"]


def test_a_belt_that_stops_under_a_set_speed_spoils_the_piece(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 1500), piece(RANDOM, 500)], [(0.7, 900), (1.5, 0), (0, 900)])
    records = records_of(rig, tmp_path, spot_model, belt={"travel": "speed", "speed_mm_s": 900})
    assert [record.verdict for record in records] == ["uninspected", "pass"]
    assert "set speed" in records[0].reason


def test_an_encoder_that_stands_while_the_belt_moves_raises_an_alarm(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 6000)])
    stuck = SimpleNamespace(lost_edges=0, position_mm=lambda time_s: rig.belt.position_mm(min(time_s, 1)), close=list)
    rig.devices = replace(rig.devices, encoder=stuck)
    with station_on(rig, tmp_path, spot_model, belt=ENCODER) as station:
        run_for(station, rig.clock, 2.5)
        assert "than its encoder says" in station.state().alarms["travel"]


def test_a_piece_wider_than_the_view_does_not_pass(spot_model, tmp_path):
    (record,) = records_of(rig_for([Drawing(surface(RANDOM, 400, 300), MM_PER_PX)]), tmp_path, spot_model)
    assert (record.verdict, "beyond the side" in record.reason) == ("uninspected", True)


def askew(pixels, degrees):
    """On a patch of belt, with edges as soft as a real lens makes them."""
    patch = np.pad(pixels, ((20, 20), (22, 22), (0, 0)), constant_values=20)
    turn = cv2.getRotationMatrix2D((patch.shape[1] / 2, patch.shape[0] / 2), degrees, 1)
    turned = cv2.warpAffine(patch, turn, patch.shape[1::-1], borderValue=(20, 20, 20))
    return Drawing(cv2.GaussianBlur(turned, (0, 0), 1.2), MM_PER_PX)


@pytest.mark.parametrize("degrees", [0, 1, -1.3])
def test_belt_and_soft_edges_are_no_defects_but_a_notch_and_an_edge_knot_are(spot_model, tmp_path, degrees):
    clear, notched, knotty = (surface(RANDOM, 1600, WIDTH_PX) for _ in range(3))
    cv2.circle(notched, (0, 700), 22, (20, 20, 20), -1)
    cv2.circle(knotty, (WIDTH_PX - 14, 300), 8, SPOT, -1)
    drawings = [askew(pixels, degrees) for pixels in (clear, notched, knotty)]
    drawings[0].pixels[800:830, :17] = 200  # a chip on the belt
    records = records_of(rig_for(drawings), tmp_path, spot_model)
    assert [(record.verdict, record.defect_count) for record in records] == [("pass", 0), ("reject", 1), ("reject", 1)]
    assert records[2].defects[0].across_mm == pytest.approx((WIDTH_PX - 14) * MM_PER_PX, abs=1.5)
