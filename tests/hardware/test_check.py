import socket

import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.files.bundled import bundled
from flawline.files.settings import read_settings
from flawline.mqtt.embedded_broker import embedded_broker
from flawline.station.settings import StationSettings
from flawline.tracking.conveyor import REACH
from tests.hardware.fake_kernel import CHIPS

PROFILE = "size_px: [128, 96]\nmm_per_px: 0.5\n"
EXAMPLES = sorted((bundled("examples") / "stations").glob("*.yaml"))


@pytest.fixture
def check(board, tmp_path, spot_model):
    def check(more="", *options, profile=PROFILE, name="mine", answers=None, camera=None):
        (tmp_path / "mine").mkdir(exist_ok=True)
        (tmp_path / "mine/profile.yaml").write_text(profile)
        camera = camera or board.camera("usb")
        (tmp_path / "station.yaml").write_text(
            f"camera: {camera}\nproducts: {{pine: {{profile: {name}, model: {spot_model}}}}}\n{more}"
        )
        return CliRunner().invoke(main, ["check", str(tmp_path / "station.yaml"), *options], input=answers)

    return check


def test_a_sound_station_passes_and_is_left_untouched(check, board, tmp_path):
    with embedded_broker() as url:
        result = check(
            f"gate: {{pin: 17, distance_mm: 1500}}\nlamps: {{main: {{kind: pwm, pin: 18}}}}\n"
            f"mqtt: {{url: '{url}', protocol: 3.1.1}}"
        )
    assert result.exit_code == 0, result.output
    assert "up to 1244 mm" in result.output and "accepts the connection" in result.output
    assert not board.kernel.levels and not list(board.kernel.pwm_folder.glob("*/pwm?"))
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("more", "options", "status", "words"),
    [
        ("gaet: {pin: 17}", [], 2, "Did you mean gate?"),
        ("gate: {pin: 17, distance_mm: 900}\ntrigger: {pin: GPIO17}", [], 2, "both use pin"),
        ("lamps: {a: {kind: pwm, pin: 5}}", [], 2, "12, 13, 18 and 19"),
        ("lamps: {a: {kind: strobe, pin: 12, flash_us: 9000}}", [], 2, "shorten flash_us"),
        ("gate: {pin: 17, distance_mm: 900}\ntrigger: {pin: 17, chip: pinctrl-rp1}", [], 1, "both line 17"),
        ("trigger: {pin: 7}", [], 1, "in use by spi0 CS1"),
        ("gate: {pin: 17, distance_mm: 200}", [], 1, "too near the camera"),
        ("gate: {pin: 17, distance_mm: 2000}", ["--longest-piece-mm", "2400"], 1, "Move it to 2656 mm"),
        ("belt: {travel: speed, speed_mm_s: 9000}", [], 1, "Above 7200 mm/s frames no longer overlap"),
        ("state: station.yaml/state", [], 1, "cannot be written"),
    ],
)
def test_a_mistake_is_found_with_its_fix(check, more, options, status, words):
    result = check(more, *options)
    assert (result.exit_code, words in result.output) == (status, True), result.output


def test_a_profile_of_another_camera_and_an_example_are_found(check):
    assert "was made for 640 x 96" in check(profile=PROFILE.replace("128", "640")).output
    assert "not measured on your camera" in check(name="lumber").output


@pytest.mark.parametrize(("kind", "quirk"), [("picamera", "most_frames_per_s"), ("usb", "frames_per_s")])
def test_a_frame_rate_that_the_camera_clamps_is_found_and_sets_the_speed_limit(check, board, kind, quirk):
    output = check("", "--speed", "7000", camera=board.camera(kind, **{quirk: 60})).output
    assert "gives 60 frames a second, not 200" in output
    assert f"Above {REACH * 48 * 60:.0f} mm/s frames no longer overlap" in output


def test_a_jetsons_traps_are_named(check, board, monkeypatch):
    wiring = (
        "gate: {pin: 17, distance_mm: 2000}\ntrigger: {pin: 6}\n"
        "lamps: {flash: {kind: strobe, chip: 1f00098000.pwm, flash_us: 100}}"
    )
    assert "mind" not in check(wiring).output
    monkeypatch.setitem(CHIPS, "gpiochip4", "tegra234-gpio")
    result = check(wiring)
    cautions = [line for line in result.output.splitlines() if line.startswith("mind")]
    assert result.exit_code == 0, result.output
    assert all(words in line for words, line in zip(("pinmux", "ignores `pull`", "over 5 ms"), cautions, strict=True))
    board.kernel.longest_period_ns = 5_000_000
    assert "none under 200 Hz" in check(wiring, "--hardware", "--unattended").output


def test_a_missing_permission_is_found(check, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: "video0" not in str(path))
    assert "usermod -aG video" in check().output


def test_a_broker_that_is_not_there_is_found(check):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = check(f"mqtt: {{url: 'mqtt://127.0.0.1:{reserved.getsockname()[1]}'}}")
    assert (result.exit_code, "cannot be reached" in result.output) == (1, True)


def test_the_hardware_trials_move_the_gate_only_with_consent(check, board, monkeypatch):
    moves = []
    monkeypatch.setattr("flawline.hardware.lines.LineOutput.set", lambda line, active: moves.append(active))
    assert check("gate: {pin: 17, distance_mm: 900}", "--hardware", "--unattended").exit_code == 0
    assert True not in moves
    assert "ok      gate" in check("gate: {pin: 17, distance_mm: 900}", "--hardware", answers="n\ny\ny\ny\n").output
    assert True in moves


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_stations_load(path):
    for product in read_settings(path, StationSettings).products.values():
        assert (bundled("models") / product.model).is_dir()
