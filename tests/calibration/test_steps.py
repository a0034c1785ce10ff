from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.calibration import POOR_LENS, calibrate, calibration_errors
from flawline.calibration.dots import find_dots
from flawline.calibration.lens import fit_geometry, source_map
from flawline.calibration.profile import drive, load_profile
from flawline.calibration.session import Calibration
from flawline.calibration.snapshot import take_picture
from flawline.calibration.steps import Plan
from flawline.calibration.target import draw_target
from flawline.cli.main import main
from flawline.clock import ManualClock
from flawline.errors import InputError
from flawline.files.images import encode_image
from flawline.hardware.devices import Devices
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig
from flawline.sim.targets import draw_card
from flawline.species.library import Library
from tests.inspection.dark_spots import save_dark_spot_model

SMALL = Optics((160, 128), **POOR_LENS)
MM_PER_PX = 0.4


def small_rig(optics=SMALL, is_web=False, **feed):
    sheet = Drawing(np.full((2000, 300, 3), 180, np.uint8), MM_PER_PX)
    return Rig(Feed(iter([sheet]), MM_PER_PX, 300, is_web, **feed), [], ManualClock(), optics)


def test_a_poor_lens_is_corrected_to_two_percent_shading_and_half_a_percent_in_length(tmp_path):
    errors = calibration_errors(Optics((640, 480), **POOR_LENS), tmp_path)
    assert errors["raw"][0] > 0.4 and errors["raw"][1] > 0.05
    assert errors["corrected"][0] < 0.02 and errors["corrected"][1] < 0.005


@settings(max_examples=15)
@given(st.floats(0, 6.3), st.floats(-0.15, 0.15), st.floats(-0.1, 0.1))
def test_any_turn_tilt_and_distortion_is_undone(turn, tilt, bend):
    def seen(places_mm):
        turned = places_mm @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) / 100
        tilted = turned / (1 + tilt * turned[:, :1])
        return tilted * (1 + bend * (tilted**2).sum(axis=1, keepdims=True)) * 400 + (319.5, 239.5)

    places = np.mgrid[-110:110:10.0, -110:110:10.0].reshape(2, -1).T
    places = places[(np.abs(seen(places) - (319.5, 239.5)) < (320, 240)).all(axis=1)]
    geometry = fit_geometry(places, seen(places), (640, 480))
    corrected = np.array([[10.0, 10], [630, 470], [320, 10], [320, 470]])
    columns, rows = corrected.astype(int).T
    raw = source_map(geometry.lens, (640, 480))[rows, columns] if geometry.lens else corrected
    true = np.zeros((4, 2))
    for _ in range(40):  # the places that truly lie at those raw pixels
        true += (raw - seen(true)) @ np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) / 5
    for one, other in ((0, 1), (2, 3)):
        measured_mm = np.linalg.norm(corrected[one] - corrected[other]) * geometry.mm_per_px
        assert measured_mm == pytest.approx(np.linalg.norm(true[one] - true[other]), rel=0.002)


def test_the_printed_sheet_on_a_dark_belt_gives_its_scale_and_its_line_is_thirty_pitches():
    page = np.asarray(draw_target().convert("L").reduce(8))
    mm_per_px = 8 * 25.4 / 600
    assert (page < 128).sum(axis=1).max() * mm_per_px == pytest.approx(150, abs=0.5)
    turn = cv2.getRotationMatrix2D((400, 300), 12, 1) + np.array([[0, 0, 80], [0, 0, 70]])
    view = cv2.cvtColor(cv2.warpAffine(page, turn, (1000, 760), borderValue=20), cv2.COLOR_GRAY2BGR)
    places, seen_px = find_dots(view)
    assert len(places) == 51 * 34
    assert fit_geometry(places * 5, seen_px, (1000, 760)).mm_per_px == pytest.approx(mm_per_px, rel=0.001)


def test_a_shrunken_print_the_lens_motor_and_the_belt_speed_all_count(tmp_path):
    rig = small_rig(replace(SMALL, sharpest_focus=6.1))
    profile = calibrate(rig.devices, Plan(belt_mm_s=5000), tmp_path, line_mm=144)
    assert profile.mm_per_px == pytest.approx(MM_PER_PX * 144 / 150, rel=0.005)
    assert profile.controls.focus == pytest.approx(6.1, abs=0.15)
    assert profile.max_speed_mm_s == pytest.approx(5000, rel=0.01)
    assert profile.controls.gain > 2
    assert load_profile(tmp_path).digest == profile.digest


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rig: setattr(rig.camera, "defocus_px", 3), "blurred|dots"),
        (lambda rig: setattr(rig.lamp, "ripple", 0.2), "flickers"),
        (lambda rig: setattr(rig.lamp, "set_level", lambda level: None), "Lamp main does not change"),
        (lambda rig: setattr(rig.lamp, "health", lambda time_s: 0.03), "too little light"),
        (lambda rig: setattr(rig.belt, "colour", (3, 3, 3)), "dead lamp would look the same"),
    ],
)
def test_a_fault_of_the_rig_stops_the_step_with_its_remedy(tmp_path, spoil, words):
    spoil(rig := small_rig())
    with pytest.raises(InputError, match=words):
        calibrate(rig.devices, Plan(belt_mm_s=500), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("index", "wrong"), [(0, "card"), (3, "target"), (4, "card"), (5, "cap"), (5, "target")])
def test_the_wrong_thing_in_view_is_noticed_and_the_step_can_be_tried_again(index, wrong):
    rig = small_rig()
    with Calibration(rig.devices, Plan()) as calibration:
        for _ in range(index):
            calibration.measure()
        rig.camera.show(wrong)
        assert not calibration.measure().ok
        rig.camera.show(calibration.step.target)
        assert calibration.measure().ok
        assert calibration.index == index + 1


@pytest.mark.parametrize(("scene", "level"), [("web", 180), ("backlit", 235 * (180 / 235) ** 2.2)])
def test_material_that_fills_the_view_becomes_the_reference(tmp_path, scene, level):
    rig = small_rig(is_web=True)
    profile = calibrate(rig.devices, Plan(scene), tmp_path)
    assert profile.record.reference_level == pytest.approx(level, abs=3)
    assert take_picture(rig.devices, profile)[8:-8, 8:-8].mean() == pytest.approx(level, abs=3)


def test_the_lane_of_a_rough_web_ends_inside_its_edges(tmp_path):
    rough = np.random.default_rng(0).choice([60, 170], (100, 20, 1), p=[0.15, 0.85]).astype(np.uint8)
    web = Drawing(np.kron(rough, np.ones((12, 6, 3), np.uint8)), MM_PER_PX)
    rig = Rig(Feed(iter([web]), MM_PER_PX, 120, is_web=True), [], ManualClock(), replace(SMALL, barrel=0))
    assert calibrate(rig.devices, Plan("web"), tmp_path).record.lane_px == pytest.approx((24, 136), abs=2)


def by_hand(board, devices, plan, folder):
    """A person who lays each thing before a fake camera."""
    belt = small_rig(belt_colour=(45, 45, 45)).belt
    with Calibration(devices, plan) as calibration:
        while calibration.step:
            board.scene.drawing = draw_card(calibration.step.target, (128, 96), belt)
            if not (outcome := calibration.measure(150)).ok:
                raise InputError(outcome.text)
        return calibration.save(folder)


@pytest.mark.parametrize("kind", ["picamera", "usb", "jetson"])
def test_each_driver_is_calibrated_to_give_even_ordinary_pictures(board, tmp_path, kind):
    quirks = {"has_focus": False} if kind == "picamera" else {}
    devices = board.devices(board.camera(kind, **quirks), lamps={"main": {"kind": "pwm", "pin": 18}})
    board.scene.light = lambda: board.kernel.pwm(2)[0]
    board.scene.vignetting = 0.4
    devices.camera.open()
    profile = by_hand(board, devices, Plan(belt_mm_s=500), tmp_path / "profile")
    assert kind != "picamera" or "table" not in profile.fields
    assert profile.max_speed_mm_s > 480
    devices.camera.open()
    drive(load_profile(tmp_path / "profile"), devices)
    for level in (60, 150, 210):
        board.scene.drawing = np.full((96, 128, 3), level, np.uint8)
        assert np.abs(take_picture(devices, profile).astype(int) - level).max() <= max(3, level / 40)


def test_previews_leave_a_pi_cameras_exposure_where_it_is(board):
    devices = board.devices(board.camera("picamera"))
    devices.camera.open()
    with Calibration(devices, Plan()) as calibration:
        levels = {calibration.preview().pixels.mean() for _ in range(12)}
    assert len(levels) == 1


def test_a_camera_that_its_strobe_triggers_is_calibrated_from_the_dark(board, tmp_path):
    def flash_us():
        return np.prod(board.kernel.pwm(2)) / 1000

    camera = board.camera("picamera", has_focus=False, trigger_us=flash_us) | {"external_trigger": True}
    strobe = {"kind": "strobe", "pin": 18, "flash_us": 500, "flashes_per_s": 200}
    devices = board.devices(camera, lamps={"flash": strobe})
    devices.camera.open()
    profile = by_hand(board, devices, Plan(belt_mm_s=1000), tmp_path)
    assert (profile.controls.exposure_us, profile.max_speed_mm_s) == (None, pytest.approx(1000, rel=0.02))
    board.scene.drawing = np.full((96, 128, 3), 150, np.uint8)
    assert take_picture(devices, profile).mean() == pytest.approx(150, abs=3)


def test_an_exposure_that_reads_back_but_does_not_act_is_caught(board, tmp_path):
    devices = board.devices(board.camera("usb", ignores_exposure=True))
    devices.camera.open()
    with pytest.raises(InputError, match="exposure control does not change"):
        by_hand(board, devices, Plan(), tmp_path)


@pytest.mark.parametrize("kind", ["folder", "video"])
def test_the_command_calibrates_from_a_recording_and_finds_rail_and_patch(tmp_path, spot_model, kind):
    rig = small_rig(replace(SMALL, size_px=(256, 192), barrel=0))
    shots = []
    for target in ("red", "target", "card", "cap", "empty"):
        rig.camera.show(target)
        if target == "empty":
            rig.camera._target[40:150, 8:44] = 130
        shots += [rig.camera.read(0).pixels for _ in range(1 if kind == "folder" else 4)]
    source = tmp_path / ("photos" if kind == "folder" else "steps.avi")
    if kind == "folder":
        source.mkdir()
        for number, pixels in enumerate(shots):
            (source / f"{number}.png").write_bytes(encode_image(pixels, ".png"))
    else:
        writer = cv2.VideoWriter(str(source), cv2.VideoWriter.fourcc(*"FFV1"), 25, (256, 192))
        for pixels in shots:
            writer.write(pixels)
        writer.release()
    camera = f"{{kind: {kind}, path: {source.name}{', watch: false' * (kind == 'folder')}}}"
    station = tmp_path / "station.yaml"
    station.write_text(f"camera: {camera}\nproducts: {{a: {{profile: lumber, model: {spot_model}}}}}\n")

    assert "--line-mm" in CliRunner().invoke(main, ["calibrate", str(station), "--yes"]).output
    result = CliRunner().invoke(main, ["calibrate", str(station)], input="\n150\n\n\n\n\n")
    assert result.exit_code == 0, result.output
    profile = load_profile(tmp_path / "lumber")
    assert profile.mm_per_px == pytest.approx(MM_PER_PX, rel=0.002)
    assert profile.max_speed_mm_s is None
    assert profile.record.lane_px == pytest.approx((48, 256), abs=3)
    assert profile.record.patch_px == pytest.approx((14, 46, 38, 144), abs=3)
    assert profile.record.reference_level == pytest.approx(130, abs=3)


def test_the_command_runs_on_the_simulator_going_back_and_skipping(tmp_path):
    result = CliRunner().invoke(main, ["calibrate", "--simulate", "-o", str(tmp_path)], input="\n\n\nb\n\n\ns\n\n")
    assert result.exit_code == 0, result.output
    assert result.output.count("3 of 6") == 2
    assert set(load_profile(tmp_path).fields) - {"table"} == {"gain", "belt"}


def calibrate_station(folder, devices, text, *options):
    (folder / "station.yaml").write_text(f"camera: {{kind: usb}}\n{text}")
    with mock.patch("flawline.hardware.wiring.open_devices", return_value=devices):
        return CliRunner().invoke(main, ["calibrate", str(folder / "station.yaml"), "--yes", *options])


def test_the_back_camera_gets_a_profile_of_its_own(tmp_path, spot_model):
    front, back = small_rig(), small_rig(replace(SMALL, size_px=(192, 128)))
    devices = replace(front.devices, back=Devices(back.camera, {"below": back.lamp}))
    text = (
        "back_camera: {kind: usb, device: other}\nbelt: {between_cameras_mm: 400}\n"
        f"products: {{a: {{model: {spot_model}, profile: top, back: {{profile: underside}}}}}}"
    )
    result = calibrate_station(tmp_path, devices, text, "--back")
    assert result.exit_code == 0, result.output
    profile = load_profile(tmp_path / "underside")
    assert (profile.size_px, list(profile.lamp_levels)) == ((192, 128), ["below"])
    assert profile.mm_per_px == pytest.approx(MM_PER_PX, rel=0.05)
    assert not (tmp_path / "top").exists()

    shared = calibrate_station(tmp_path, devices, text.replace("top", "underside"))
    assert "is the back camera's profile" in shared.output
    assert load_profile(tmp_path / "underside").digest == profile.digest
    one_camera = f"products: {{a: {{model: {spot_model}, profile: top, back: {{turned_over: true}}}}}}"
    assert "has no `back_camera`" in calibrate_station(tmp_path, front.devices, one_camera, "--back").output
    assert CliRunner().invoke(main, ["calibrate", "--simulate", "--back"]).exit_code == 2


@pytest.mark.usefixtures("spot_model")
def test_too_coarse_a_scale_is_refused_before_it_replaces_the_profile(tmp_path):
    save_dark_spot_model(tmp_path / "fine", mm_per_px=0.1)
    (tmp_path / "top").mkdir()
    (tmp_path / "top/profile.yaml").write_text("size_px: [160, 128]\nmm_per_px: 0.1\n")
    result = calibrate_station(tmp_path, small_rig().devices, "products: {a: {model: fine, profile: top}}")
    assert "too coarse" in result.output and "3 of 6" not in result.output
    assert load_profile(tmp_path / "top").mm_per_px == 0.1


def test_a_rig_for_species_is_calibrated_with_no_belt(tmp_path):
    Library(tmp_path / "timbers", create=True)
    devices = small_rig(is_web=True).devices
    result = calibrate_station(tmp_path, devices, "products: {wood: {profile: lens, model: timbers}}")
    assert result.exit_code == 0, result.output
    assert load_profile(tmp_path / "lens").record.scene == "web"
