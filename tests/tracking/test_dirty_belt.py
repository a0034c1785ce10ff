"""The whole station on a used belt, with the users' defaults: travel from the pictures, and a clean calibration."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from flawline.clock import ManualClock
from flawline.sim.belt import DARK_BELT
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig
from flawline.sim.wear import Wear
from tests.inspection.dark_spots import SPOT
from tests.station.rigs import MM_PER_PX, run_for, station_on

WIDTH_PX = 150
OPTICS = Optics(size_px=(280, 256))
GREEN, WHITE, GREY = (70, 115, 40), (205, 208, 208), (110, 110, 110)
DIRTY = Wear(dust=0.35, chips_per_m=12, chip_mm=25, seam_mm=15, shadow_mm=10, skew_degrees=2, parallax=0.03)


def board(seed, length_px=500, width_px=WIDTH_PX, colour=(120, 175, 210)):
    """Grain along, and speckle."""
    random = np.random.default_rng(seed)
    grain = cv2.resize(random.normal(0, 9, (length_px // 200 + 2, width_px // 8)), (width_px, length_px))
    speckle = cv2.resize(random.normal(0, 5, (length_px // 2, width_px // 4)), (width_px, length_px))
    pixels = np.clip((grain + speckle)[..., None] + colour, 0, 255).astype(np.uint8)
    return Drawing(pixels, MM_PER_PX, mask=np.ones(pixels.shape[:2], bool))


def rig_with(drawings, wear=DIRTY, belt=DARK_BELT, optics=OPTICS, stretches=((0, 1200),)):
    feed = Feed(iter(drawings), MM_PER_PX, WIDTH_PX, belt_colour=belt, wear=wear)
    return Rig(feed, list(stretches), ManualClock(), optics)


def run(rig, state, model, product=None):
    with station_on(rig, state, model, product) as station:
        run_for(station, rig.clock, 10_000)
    return station.records, [message for _, message, _ in station.alarms]


def sizes(records):
    return [(record.length_mm, record.width_mm) for record in records]


def test_each_piece_on_a_dirty_belt_gives_a_record_and_no_alarm(spot_model, tmp_path):
    boards = [board(seed, 200 + 20 * seed) for seed in range(10)]
    for spotted in boards[::5]:
        cv2.circle(spotted.pixels, (60, 90), 8, SPOT, -1)
    records, alarms = run(rig_with(boards * 5, stretches=[(0, 1900)]), tmp_path, spot_model)
    assert (len(records), alarms) == (50, [])
    assert {record.verdict for record in records[::5]} == {"reject"}
    assert sum(record.verdict == "pass" for record in records) >= 39
    errors_mm = np.subtract(sizes(records), [(len(each.pixels) * MM_PER_PX, 75) for each in boards] * 5)
    assert np.quantile(np.abs(errors_mm), 0.95) < 1.5


@pytest.mark.parametrize(
    ("belt", "wear", "colour"),
    [
        (GREEN, DIRTY, (120, 175, 210)),
        (WHITE, replace(DIRTY, shadow_mm=20), (120, 175, 210)),
        (GREY, replace(DIRTY, penumbra_mm=0), (120, 175, 210)),
        (DARK_BELT, replace(DIRTY, rollers=True, dust=0.05, seam_mm=0), (120, 175, 210)),
        (GREY, replace(DIRTY, dust=0, seam_mm=25), (90, 125, 140)),
        (DARK_BELT, DIRTY, (170, 170, 170)),
    ],
    ids=["green", "white", "hard shadows", "rollers", "dim over a seam", "steel on black"],
)
def test_clear_pieces_pass_at_their_true_size(spot_model, tmp_path, belt, wear, colour):
    records, alarms = run(rig_with([board(n, colour=colour) for n in range(6)], wear, belt), tmp_path, spot_model)
    assert ([record.reason for record in records], alarms) == ([None] * 6, [])
    assert np.allclose(sizes(records), (250, 75), atol=1.5)


def test_pieces_on_dusty_rollers_are_seen_over_the_gap_between_two(spot_model, tmp_path):
    wear = replace(DIRTY, rollers=True, seam_mm=0)
    records, alarms = run(rig_with([board(n) for n in range(4)], wear, stretches=[(0, 750)]), tmp_path, spot_model)
    assert ([record.reason for record in records], alarms) == ([None] * 4, [])
    assert np.allclose(sizes(records), (250, 75), atol=1.5)


def test_grey_pieces_on_a_white_belt_are_not_taken_for_shadows(spot_model, tmp_path):
    boards = [board(n, colour=(150, 150, 150)) for n in range(4)]
    records, _ = run(rig_with(boards, replace(DIRTY, penumbra_mm=10), WHITE), tmp_path, spot_model)
    assert np.allclose(sizes(records), [(250, 75)] * 4, atol=7)


def test_a_chip_in_the_shadow_behind_a_piece_is_no_part_of_it(spot_model, tmp_path):
    followed = board(0, 524)
    followed.mask[500:] = False
    followed.mask[510:, 60:74], followed.pixels[510:] = True, (20, 20, 200)
    rig = rig_with([followed], Wear(shadow_mm=25), GREEN)
    with station_on(rig, tmp_path, spot_model) as station:
        run_for(station, rig.clock, 10)
        sections = station.reporter.store.piece(station.records[0].id).piece.sections
    assert sum(section.height_px for section in sections) == pytest.approx(500, abs=4)


def test_a_streaky_grey_stain_on_a_white_belt_is_part_of_the_piece(spot_model, tmp_path):
    stained = board(0)
    stained.pixels[:, :80] = 130 + 6 * np.sin(np.arange(80) / 3)[:, None]
    (record,), _ = run(rig_with([stained], Wear(shadow_mm=10), WHITE), tmp_path, spot_model)
    assert record.width_mm == pytest.approx(75, abs=1.5)


def test_a_stain_of_the_belt_s_own_colour_is_not_cut_off(spot_model, tmp_path):
    stained = board(0, width_px=220)
    cover = np.clip((130 - np.arange(220)) / 40, 0, 1)[:, None]
    lines = 7 * np.sin(np.arange(220) / 2)[:, None]  # growth rings of 6 mm
    stained.pixels[:] = (1 - cover) * stained.pixels + cover * (lines + GREY)
    (record,), _ = run(rig_with([stained], Wear(), GREY), tmp_path, spot_model)
    assert record.width_mm == pytest.approx(110, abs=6)


def test_dust_that_falls_while_the_belt_runs_is_learnt(spot_model, tmp_path):
    rig = rig_with([board(n) for n in range(12)], Wear())
    with station_on(rig, tmp_path, spot_model) as station:
        for dust in np.linspace(0, 0.3, 11):
            rig.belt.wear = Wear(dust=dust)
            run_for(station, rig.clock, 0.5)
    assert ([record.verdict for record in station.records], station.alarms) == (["pass"] * 12, [])


def test_offcuts_under_a_stated_length_are_debris(spot_model, tmp_path):
    rig = rig_with([board(0, 500), board(1, 700)])
    records, _ = run(rig, tmp_path, spot_model, {"pieces": {"shortest_mm": 300}})
    assert np.allclose(sizes(records), [(350, 75)], atol=2)


def test_chips_and_seams_alone_make_no_record(spot_model, tmp_path):
    rig = rig_with([], replace(DIRTY, chips_per_m=30))
    rig.belt.has_ended = lambda top_px, height_px: top_px > 9000
    assert run(rig, tmp_path, spot_model) == ([], [])


@pytest.mark.parametrize("belt", [DARK_BELT, WHITE])
def test_notches_holes_and_broken_corners_are_found_and_the_size_is_kept(spot_model, tmp_path, belt):
    y, x = np.mgrid[:500, :WIDTH_PX]
    gaps = [np.hypot(x, y - 250) < 32, np.hypot(x - 150, y - 200) < 25, np.hypot(x - 70, y - 300) < 14]
    gaps += [x + y < 45, x + y > 595]
    boards = [replace(board(n), mask=~gap) for n, gap in enumerate(gaps)]
    records, _ = run(rig_with(boards, replace(DIRTY, chips_per_m=0), belt), tmp_path, spot_model)
    assert [record.verdict for record in records] == ["reject"] * 5
    assert np.allclose(sizes(records), (250, 75), atol=1.5)
    for record, gap in zip(records, gaps, strict=True):
        place = record.defects[0].across_mm, record.defects[0].along_mm
        assert place == pytest.approx((x[gap].mean() * MM_PER_PX, y[gap].mean() * MM_PER_PX), abs=8)


@pytest.mark.parametrize("wear", [Wear(), DIRTY], ids=["clean", "dirty"])
@pytest.mark.parametrize("colour", [(12, 24, 31), (8, 8, 8)], ids=["dark wood", "black paint"])
def test_a_dark_band_is_a_defect_and_no_gap(spot_model, tmp_path, wear, colour):
    banded = board(0, 800)
    banded.pixels[380:430] = colour
    (record,), _ = run(rig_with([banded], wear), tmp_path, spot_model)
    assert (record.verdict, record.length_mm) == ("reject", pytest.approx(400, abs=1.5))


def test_pieces_side_by_side_each_get_a_record(spot_model, tmp_path):
    pair = board(0, 900, 220)
    pair.mask[:, 100:124] = pair.mask[700:, :100] = pair.mask[:100, 100:] = False
    cv2.circle(pair.pixels, (164, 300), 8, SPOT, -1)
    records, _ = run(rig_with([pair], replace(DIRTY, skew_degrees=1), GREEN), tmp_path, spot_model)
    assert [record.verdict for record in records] == ["pass", "reject"]
    assert np.allclose(sizes(records), [(350, 50), (400, 48)], atol=1.5)
    assert (records[1].defects[0].across_mm, records[1].defects[0].along_mm) == pytest.approx((20, 100), abs=1.5)


def test_butted_boards_do_not_pass_as_one_but_a_pencil_line_is_no_joint(spot_model, tmp_path):
    butted = Drawing(np.vstack([board(0).pixels, board(1).pixels]), MM_PER_PX)
    marked = board(2, 1000)
    marked.pixels[500:502] = 125
    records, _ = run(rig_with([butted, marked]), tmp_path, spot_model)
    assert [record.verdict for record in records] == ["uninspected", "pass"]
    assert "end to end" in records[0].reason


def test_a_long_split_from_the_leading_end_leaves_one_piece(spot_model, tmp_path):
    split = board(0)
    split.mask[:200, 70:82] = False
    (record,), _ = run(rig_with([split], belt=GREEN), tmp_path, spot_model)
    assert (record.verdict, round(record.width_mm)) == ("reject", 75)


def test_a_piece_of_the_dust_s_own_colour_does_not_go_by_in_silence(spot_model, tmp_path):
    hidden = Drawing(np.full((900, WIDTH_PX, 3), (74, 92, 102), np.uint8), MM_PER_PX)
    records, alarms = run(rig_with([board(0), hidden], Wear(dust=0.45)), tmp_path, spot_model)
    assert records[0].verdict == "pass"
    assert "pass" not in [record.verdict for record in records[1:]]
    assert records[1:] or "too like the belt" in alarms[0]


def test_automatic_exposure_is_named_and_the_lamp_is_not_blamed(spot_model, tmp_path):
    _, alarms = run(rig_with([board(0)], Wear(), optics=replace(OPTICS, auto_exposure=True)), tmp_path, spot_model)
    assert "automatic exposure" in alarms[0]
    assert not any("lamp" in alarm for alarm in alarms)


def test_a_failing_lamp_is_still_noticed_on_a_dirty_belt(spot_model, tmp_path):
    rig = rig_with([board(n) for n in range(8)])
    rig.lamp.health = lambda time_s: 1.0 if time_s < 1.5 else 0.5
    records, alarms = run(rig, tmp_path, spot_model)
    assert "check the lamp" in alarms[0]
    assert [record.verdict for record in records][:2] == ["pass"] * 2
    assert records[-1].verdict == "uninspected"
