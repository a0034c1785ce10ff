"""Changes of light and focus, through the whole station."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.calibration import calibrate, light_changes, run_in_light
from flawline.calibration.drift import DriftWatch
from flawline.calibration.profile import Profile
from flawline.calibration.record import ProfileRecord
from flawline.calibration.steps import Plan
from flawline.clock import ManualClock
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig
from flawline.types import Frame
from tests.inspection.dark_spots import surface

PIECES, MM_PER_PX, SPEED_MM_S = 6, 0.4, 800
DURATION_S = {False: PIECES * 0.7, True: PIECES * 0.5}


def rig_of(is_web):
    """Surfaces so near the model's threshold that a fifth less light, uncorrected, is one great defect."""
    random = np.random.default_rng(0)
    sheets = [surface(random, 1000, 200 if is_web else 110, [(50, 500, 8)] * (n % 2), 6) for n in range(PIECES)]
    drawings = (Drawing((sheet * 0.78).astype(np.uint8), MM_PER_PX) for sheet in sheets)
    optics = Optics((160, 192), vignetting=0.4, cast=(0.7, 0.9, 1), barrel=0.03 * is_web, blur_px=0.3)
    return Rig(Feed(drawings, MM_PER_PX, 0, is_web), [(0, SPEED_MM_S)], ManualClock(), optics)


@pytest.fixture(scope="module", params=["boards", "web"])
def run(request, tmp_path_factory, spot_model):
    is_web, folder = request.param == "web", tmp_path_factory.mktemp("profile")
    calibrate(rig_of(is_web).devices, Plan("web" if is_web else "belt", SPEED_MM_S), folder)
    pieces = {"kind": "continuous", "length_mm": 400} if is_web else {}
    product = {"model": str(spot_model), "profile": str(folder), "pieces": pieces}

    def run(health, rig=None):
        return run_in_light(rig or rig_of(is_web), product, health)

    run.is_web, run.duration_s, run.steady = is_web, DURATION_S[is_web], run(lambda time_s: 1.0)
    assert run.steady.verdicts[1:5] == ["reject", "pass"] * 2 and not run.steady.alarms
    return run


@pytest.mark.parametrize("change", [name for name in light_changes(1, 1) if "20%" in name])
def test_a_fifth_more_or_less_light_changes_no_verdict(run, change):
    changed = run(light_changes(run.duration_s, 0.42 * run.duration_s)[change])
    assert (changed.verdicts, changed.defect_count) == (run.steady.verdicts, run.steady.defect_count)
    assert not changed.alarms


@pytest.mark.parametrize("light", [0.0, 0.5, 1.7])
def test_a_large_change_raises_one_alarm_passes_nothing_meanwhile_and_finds_no_defects(run, light):
    changed = run(lambda time_s: light if time_s > 0.42 * run.duration_s else 1.0)
    assert changed.verdicts[:2] == run.steady.verdicts[:2]
    assert set(changed.verdicts[2:]) == {"uninspected"}
    assert changed.defect_count == 1
    assert len(changed.alarms) == 1, changed.alarms


def test_a_lamp_that_is_dead_from_the_start_is_not_an_empty_belt(run):
    dark = run(lambda time_s: 0.0)
    assert "pass" not in dark.verdicts
    assert "no light" in dark.alarms[0]


def test_inspection_goes_on_once_the_light_is_back(run):
    changed = run(lambda time_s: 0.0 if time_s < 0.1 else 1.0)
    assert changed.verdicts[-1] == run.steady.verdicts[-1]


def test_a_blurred_picture_of_boards_raises_the_alarm(run):
    if run.is_web:
        pytest.skip("a web has no edges")
    rig = rig_of(False)
    rig.camera.defocus_px = 3.5
    blurred = run(lambda time_s: 1.0, rig)
    assert ["out of focus" in alarm for alarm in blurred.alarms] == [True]
    assert set(blurred.verdicts[1:]) == {"uninspected"}


def watch_of(**record):
    watch = DriftWatch(Profile("test", ProfileRecord(size_px=(128, 96), mm_per_px=1, **record)))
    times_s = iter(np.arange(10_000) / 30)
    return lambda pixels, frames=1: [watch.observe(Frame(pixels, next(times_s))) for _ in range(frames)][-1]


def view(belt, piece=None, patch=None):
    pixels = np.full((96, 128, 3), belt, np.uint8)
    pixels[:, 50:110] = belt if piece is None else piece
    pixels[:, :24] = belt if patch is None else patch
    return pixels


def test_a_patch_shows_slow_drift_however_the_pieces_look():
    observe = watch_of(lane_px=(32, 128), patch_px=(4, 4, 20, 92), reference_level=120)
    for step in range(100):
        light = observe(view(2, piece=60 + 150 * (step % 2), patch=round(120 - 0.24 * step)))
    assert (light.drift_gain, light.trouble) == (pytest.approx(1.25, abs=0.02), None)
    assert "no light" in observe(view(0)).trouble.sentence


def test_a_hand_written_profile_learns_that_its_belt_is_black():
    observe = watch_of()
    assert "no light" in observe(view(0)).trouble.sentence
    assert observe(view(0, piece=150)).trouble is None
    assert observe(view(0), frames=99).trouble is None


def test_a_hand_written_profile_notices_a_dead_lamp_over_a_grey_belt():
    observe = watch_of()
    assert observe(view(25, piece=150), frames=9).trouble is None
    assert "no light" in observe(view(3, piece=4)).trouble.sentence


def test_the_bare_backlight_between_sheets_is_no_drift():
    observe = watch_of(scene="backlit", reference_level=200)
    lights = [observe(pixels, frames=60) for pixels in (view(200), view(255), view(255, piece=200), view(200))]
    assert [(round(light.drift_gain, 2), light.trouble) for light in lights] == [(1, None)] * 4


def test_a_dark_piece_that_hides_a_light_belt_is_no_drift():
    observe = watch_of(belt_rgb=(200, 200, 200))
    belt, piece = view(200), view(110)
    for top in range(96, -1, -8):
        observe(np.vstack([belt[:top], piece[top:]]))
    assert observe(piece, frames=90).drift_gain == pytest.approx(1)


def test_a_jump_that_a_rolling_shutter_splits_is_caught_on_the_next_frame():
    observe = watch_of(belt_rgb=(25, 25, 25))
    before, after = view(25, piece=150), view(20, piece=120)
    observe(before, frames=3)
    observe(np.vstack([before[:48], after[48:]]))
    assert observe(after).drift_gain == pytest.approx(1.25, abs=0.02)


@pytest.mark.parametrize("rows_a_frame", [30, 48, 64, 85, 96])
@pytest.mark.parametrize(
    ("belt", "piece", "known"), [(20, 155, True), (20, 155, False), (0, 90, False), (200, 120, True)]
)
def test_a_wide_piece_on_a_fast_belt_is_no_change_of_light(rows_a_frame, belt, piece, known):
    observe = watch_of(**{"belt_rgb": (belt,) * 3} if known else {})
    strip = np.full((1500, 128, 3), belt, np.uint8)
    strip[:96, 40:90] = strip[400:900, 6:-6] = piece
    lights = [observe(strip[top : top + 96]) for top in range(0, 1400, rows_a_frame)]
    assert {(round(light.drift_gain, 1), light.trouble) for light in lights} == {(1, None)}


def test_a_lamp_that_dims_until_a_piece_looks_like_belt_is_noticed():
    observe = watch_of(belt_rgb=(20, 20, 20))
    lit = np.full((96, 128, 3), 20, np.uint8)
    lit[:, 12:-12] = 155
    observe(lit, frames=3)
    assert "darker" in observe(lit // 7).trouble.sentence


@settings(max_examples=150)
@given(
    st.integers(10, 96),
    st.lists(
        st.tuples(st.integers(10, 400), st.integers(5, 150), st.integers(60, 230), st.integers(6, 50)), max_size=8
    ),
)
def test_no_train_of_pieces_at_any_speed_passes_for_a_change_of_light(rows_a_frame, pieces):
    strip = [np.full((96, 128, 3), 20, np.uint8)]
    for length, gap, level, beside in pieces:
        strip.append(np.full((length + gap, 128, 3), 20, np.uint8))
        strip[-1][:length, beside:-beside] = level
    belt, observe = np.vstack(strip), watch_of(belt_rgb=(20, 20, 20))
    for top in range(0, len(belt) - 96, rows_a_frame):
        light = observe(belt[top : top + 96])
        assert (light.drift_gain, light.trouble) == (pytest.approx(1, abs=0.02), None)
