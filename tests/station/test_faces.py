import json
from dataclasses import replace
from datetime import timedelta
from itertools import groupby

import numpy as np
import pytest
import yaml

from flawline.clock import ManualClock
from flawline.errors import SettingsError
from flawline.files.images import decode_image
from flawline.files.settings import read_settings
from flawline.hardware.settings import GateSettings
from flawline.inspection.pipeline import Inspecting
from flawline.inspection.replay import inspect_again
from flawline.models.folder import load_model
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig
from flawline.station.settings import StationSettings
from flawline.store.corrected import labelled_spans
from flawline.store.defect_pictures import defect_picture
from flawline.store.store import Store
from tests.inspection.dark_spots import surface
from tests.station.rigs import MM_PER_PX, WIDTH_PX, piece, records_of, rig_for, run_for, station_on, two_faced
from tests.station.test_gate import gate_along

RANDOM = np.random.default_rng(0)
SECOND_CAMERA = {"back": {"profile": "simulated"}}
TURNED = {"back": {"turned_over": True}}


def face(length_px, spot_row, column=24):
    return Drawing(surface(RANDOM, length_px, WIDTH_PX, [(column, spot_row, 8)], 12), MM_PER_PX)


def numbered_boards(lengths_px):
    """The place of each face's spot tells which board it belongs to."""
    return [two_faced(face(length, 30 + 6 * n), face(length, 130 + 6 * n)) for n, length in enumerate(lengths_px)]


def numbers(record):
    first_row = {"front": 30, "back": 130}
    return {round((defect.along_mm / MM_PER_PX - first_row[defect.face]) / 6) for defect in record.defects}


def paired(records):
    """The numbers of the boards that got a verdict, each of which must be one board's two faces."""
    judged = [record for record in records if record.verdict != "uninspected"]
    assert all([defect.face for defect in record.defects] == ["front", "back"] for record in judged)
    assert all(len(numbers(record)) == 1 for record in judged)
    return [numbers(record).pop() for record in judged]


def two_cameras(rig, state, model, between_mm=300, travel="encoder", **settings):
    belt = {"travel": travel, "between_cameras_mm": between_mm}
    return station_on(rig, state, model, SECOND_CAMERA, belt=belt, **settings)


def records_of_two(rig, state, model, **settings):
    with two_cameras(rig, state, model, **settings) as station:
        run_for(station, rig.clock, 1000)
    return station.records


def runs(boards):
    return [each for board in boards for each in (board, board.back)]


@pytest.mark.parametrize(
    ("between_mm", "travel"), [(300, "encoder"), (0, "encoder"), (-150, "encoder"), (900, "pictures")]
)
def test_two_cameras_give_one_record_in_one_frame(spot_model, tmp_path, between_mm, travel):
    rig = rig_for(numbered_boards([400] * 6), between_cameras_mm=between_mm)
    records = records_of_two(rig, tmp_path, spot_model, between_mm=between_mm, travel=travel)
    assert (len(records), paired(records)) == (6, list(range(6)))
    assert [defect.across_mm for defect in records[0].defects] == pytest.approx([12, 36], abs=1)
    assert records[0].inspected_m2 == pytest.approx(2 * 0.2 * 0.048, rel=0.03)


def test_a_back_camera_of_another_view_is_placed_by_its_middle(spot_model, tmp_path):
    boards = numbered_boards([400] * 3)
    rig = rig_for(boards)
    back = Rig(Feed((board.back for board in boards), MM_PER_PX, WIDTH_PX), [], rig.clock, Optics(size_px=(160, 480)))
    # A first board lies one view ahead, so the two middles are half the views' difference apart.
    rig.back, rig.devices = back, replace(rig.devices, back=back.devices)
    own_profile = rig.find_profile
    rig.find_profile = lambda name: back.find_profile("simulated") if name == "under" else own_profile(name)
    belt = {"travel": "encoder", "between_cameras_mm": (480 - 192) / 2 * MM_PER_PX}
    assert paired(records_of(rig, tmp_path, spot_model, {"back": {"profile": "under"}}, belt=belt)) == [0, 1, 2]


@pytest.mark.parametrize("side", ["front", "back"])
def test_dropped_frames_on_one_camera_never_make_a_wrong_pair(spot_model, tmp_path, side):
    random, lost = np.random.default_rng(1), set()
    for start in random.integers(30, 500, 9):
        lost.update(range(start, start + random.choice([3, 6, 25])))
    rig = rig_for(numbered_boards([400] * 40), between_cameras_mm=300)
    (rig if side == "front" else rig.back).camera._is_dropped = lost.__contains__
    records = records_of_two(rig, tmp_path, spot_model)
    judged = paired(records)
    assert 20 < len(judged) < 36
    assert judged == sorted(set(judged))
    assert len(records) == 40
    assert any(f"its {side} was not seen" in record.reason for record in records)


def test_a_dead_back_camera_passes_nothing_and_raises_its_own_alarm(spot_model, tmp_path):
    rig = rig_for([two_faced(piece(RANDOM, 400), piece(RANDOM, 400)) for _ in range(16)], between_cameras_mm=300)
    with two_cameras(rig, tmp_path, spot_model) as station:
        run_for(station, rig.clock, 1.9)
        rig.back.camera.fault = "unplugged"
        run_for(station, rig.clock, 2.5)
        assert (station.state().state, list(station.state().alarms)) == ("camera_fault", ["back_camera"])
        assert station.records[-1].reason == "its back was not seen"
        rig.back.camera.fault = None
        run_for(station, rig.clock, 100)
    verdicts = [record.verdict for record in station.records]
    assert (len(verdicts), verdicts[:2], verdicts[-2:]) == (16, ["pass"] * 2, ["pass"] * 2)
    assert set(verdicts[4:9]) == {"uninspected"}


def test_faces_of_different_sizes_and_a_wrong_distance_are_named(spot_model, tmp_path):
    rig = rig_for([two_faced(piece(RANDOM, 400), piece(RANDOM, 440))], between_cameras_mm=300)
    (record,) = records_of_two(rig, tmp_path / "size", spot_model)
    assert (record.verdict, record.reason) == ("uninspected", "the faces differ in size: 200 x 48 mm and 220 x 48 mm")
    rig = rig_for(numbered_boards([800]), between_cameras_mm=450)
    (record,) = records_of_two(rig, tmp_path / "place", spot_model)
    assert record.reason.startswith("its back came 150 mm late")


def test_the_gate_acts_on_both_faces(spot_model, tmp_path):
    spots = [((), ()), ((100,), ()), ((), (100,)), ((), ())]
    rig = rig_for([two_faced(piece(RANDOM, 400, a), piece(RANDOM, 400, b)) for a, b in spots], between_cameras_mm=300)
    rig.belt.has_ended = lambda top_px, height_px: top_px > 6000
    gate = GateSettings(pin=17, distance_mm=800, delay_ms=60, margin_mm=40)
    records = records_of_two(rig, tmp_path, spot_model, gate=gate)
    assert [(record.reason or "")[:5] for record in records] == ["", "front", "back:", ""]
    assert [gate_along(rig, *laid, 900, gate) for laid in rig.belt.laid_mm] == [{False}, {True}, {True}, {False}]


def test_both_faces_are_stored_replayed_and_learnt_from(spot_model, tmp_path):
    (record,) = records_of_two(rig_for(numbered_boards([400]), between_cameras_mm=300), tmp_path, spot_model)
    store = Store(tmp_path)
    store.annotations.add(record.id, "miss", box_mm=(2, 150, 12, 160), face="back", label="crack")
    stored = store.piece(record.id)
    again = inspect_again(stored.piece, Inspecting(load_model(spot_model)))
    for then, now in zip(record.defects, again.defects, strict=True):
        assert (now.face, now.along_mm, now.across_mm) == pytest.approx(
            (then.face, then.along_mm, then.across_mm), abs=0.6
        )
    for index in (0, 1):
        picture = decode_image(defect_picture(stored.piece, index), "a defect")
        assert picture[len(picture) // 2, picture.shape[1] // 2].max() < 90
    (_, on_front), (span, on_back) = labelled_spans(stored)
    assert (len(on_front), len(on_back)) == (1, 2)
    left, top, right, bottom = map(round, on_back[0][1])
    assert span.pixels[(top + bottom) // 2, (left + right) // 2].max() < 90
    assert on_back[1][1][0] * MM_PER_PX + span.left_mm == pytest.approx(36, abs=1)
    store.close()


def test_a_message_of_one_camera_says_nothing_of_faces(spot_model, tmp_path):
    (record,) = records_of(rig_for([piece(RANDOM, 400, [100])]), tmp_path, spot_model)
    message = json.loads(record.payload())
    assert "back" not in message
    assert "face" not in message["defects"][0]


def test_boards_that_are_turned_over_are_paired_and_only_the_second_run_may_pass_the_gate(spot_model, tmp_path):
    rig = rig_for([*runs(numbered_boards([400] * 3)), piece(RANDOM, 400), piece(RANDOM, 400)])
    rig.belt.has_ended = lambda top_px, height_px: top_px > 8500
    gate = GateSettings(pin=17, distance_mm=400, delay_ms=60, margin_mm=40)
    records = records_of(rig, tmp_path, spot_model, TURNED, gate=gate)
    assert (paired(records[:3]), [record.verdict for record in records[3:]]) == ([0, 1, 2], ["pass"])
    assert [gate_along(rig, *laid, 900, gate) for laid in rig.belt.laid_mm] == [{True}] * 7 + [{False}]


@pytest.mark.parametrize("lost", [2, 3], ids=["front", "back"])
def test_a_run_that_is_left_out_costs_only_its_own_board(spot_model, tmp_path, lost):
    drawings = runs(numbered_boards([400, 460, 340, 420]))
    del drawings[lost]
    records = records_of(rig_for(drawings), tmp_path, spot_model, TURNED)
    assert (len(records), paired(records)) == (4, [0, 2, 3])


def stray(length_px):
    return piece(np.random.default_rng(length_px), length_px)


@pytest.mark.parametrize(
    ("place", "instead"),
    [
        (slice(3, 3), [stray(200)]),
        (slice(2, 3), [stray(424)]),
        (slice(3, 4), [stray(300)]),
        (slice(2, 3), [stray(160), stray(220)]),
    ],
    ids=["an offcut between the runs", "a front measured long", "a back measured short", "a front in fragments"],
)
def test_an_odd_run_shifts_no_later_pair_of_equal_boards(spot_model, tmp_path, place, instead):
    drawings = runs(numbered_boards([400, 400, 400, 400, 520, 520]))
    drawings[place] = instead
    assert paired(records_of(rig_for(drawings), tmp_path, spot_model, TURNED)) == [0, 4, 5]


def test_a_front_that_goes_by_in_a_pause_shifts_no_pair(spot_model, tmp_path):
    rig = rig_for(runs(numbered_boards([400, 400, 400, 520])))
    rig.camera.live = True
    with station_on(rig, tmp_path, spot_model, TURNED) as station:
        awaited = []
        while not station.records:
            station.step()
            awaited.append(station.next_run)
        assert [run for run, _ in groupby(awaited)] == ["front", "back", "front"]
        station.pause()
        run_for(station, rig.clock, 0.4)
        station.resume()
        assert station.next_run == "unknown"
        run_for(station, rig.clock, 100)
    assert paired(station.records) == [0, 3]


@pytest.mark.parametrize(("stopped_min", "next_run"), [(1, "unknown"), (60, "front")])
def test_a_restart_in_the_middle_of_work_asks_for_a_new_board(spot_model, tmp_path, stopped_min, next_run):
    (record,) = records_of(rig_for(runs(numbered_boards([400]))), tmp_path, spot_model, TURNED)
    rig = rig_for([], clock=ManualClock(record.time + timedelta(minutes=stopped_min)))
    rig.camera.live = True
    with station_on(rig, tmp_path, spot_model, TURNED) as station:
        assert station.next_run == next_run
        station.trigger()
        assert station.next_run == "front"


def hide(rig, run):
    """The camera gives no frame while that run goes by."""
    first = (192 + 400 + 800 * run - 250) // 60
    rig.camera._is_dropped = lambda number: first <= number < first + 13


@pytest.mark.parametrize("lost", [2, 3], ids=["front", "back"])
def test_after_an_unseen_run_boards_of_one_size_are_not_paired(spot_model, tmp_path, lost):
    rig = rig_for(runs(numbered_boards([400, 400, 400, 400, 460, 460])))
    hide(rig, lost)
    records = records_of(rig, tmp_path, spot_model, TURNED)
    assert paired(records) == [0, 4, 5]
    assert "press New board" in records[-3].reason


def test_a_late_back_is_not_taken_for_a_front_until_a_new_board_is_announced(spot_model, tmp_path):
    rig = rig_for(runs(numbered_boards([400] * 3)), [(0.58, 900), (3, 0), (0.89, 900), (1, 0), (0, 900)])
    with station_on(rig, tmp_path, spot_model, {"back": {"turned_over": True, "within_s": 2}}) as station:
        run_for(station, rig.clock, 3.5)
        assert [record.reason for record in station.records] == [
            "its back was not seen: it was not turned over in time"
        ]
        run_for(station, rig.clock, 0.5)
        station.trigger()
        run_for(station, rig.clock, 100)
    assert (len(station.records), paired(station.records)) == (4, [1, 2])


TWO = {
    "camera": {"kind": "usb"},
    "back_camera": {"kind": "usb", "device": "/dev/video2"},
    "belt": {"between_cameras_mm": 400},
    "products": {"oak": {"profile": "a", "model": "lumber", "back": {"profile": "b"}}},
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"back_camera": {"kind": "usb"}}, "are the same one"),
        ({"back_camera": None}, "go together"),
        ({"belt": {}}, "needs `back_camera`"),
        ({"back_camera": {"kind": "video", "path": "a.mp4"}}, "cannot keep step"),
        ({"products": {"oak": {"profile": "a", "model": "lumber"}}}, "product oak needs `back"),
        ({"products": {"oak": {"profile": "a", "model": "lumber", "back": {}}}}, "give either"),
        ({"lamps": {"a": {"kind": "switch", "pin": 5}}, "back_lamps": {"a": {"kind": "switch", "pin": 5}}}, "pin 5"),
    ],
)
def test_half_a_second_camera_is_refused(tmp_path, change, words):
    file = tmp_path / "station.yaml"
    file.write_text(yaml.safe_dump(TWO))
    read_settings(file, StationSettings)
    file.write_text(yaml.safe_dump(TWO | change))
    with pytest.raises(SettingsError, match=words):
        read_settings(file, StationSettings)
