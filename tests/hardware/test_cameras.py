import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from flawline.errors import DeviceError
from flawline.files.images import encode_image
from flawline.hardware.controls import mismatches
from flawline.hardware.devices import CameraControls, EndOfFrames
from flawline.hardware.discovery import find_cameras
from flawline.hardware.frames import turned
from tests.hardware.rtsp_server import PASSWORD


def opened(board, settings):
    camera = board.devices(settings).camera
    camera.open()
    return camera


@pytest.mark.parametrize(
    ("belt_moves", "step"), [("up", (-1, 0)), ("down", (1, 0)), ("left", (0, -1)), ("right", (0, 1))]
)
def test_frames_are_turned_so_that_the_belt_moves_up(belt_moves, step):
    before = np.random.default_rng(0).integers(0, 255, (6, 8, 3), np.uint8)
    after = np.roll(before, step, axis=(0, 1))
    assert np.array_equal(turned(after, belt_moves), np.roll(turned(before, belt_moves), -1, axis=0))


@pytest.mark.parametrize("kind", ["picamera", "usb", "jetson", "rtsp", "http"])
def test_a_pulled_camera_goes_quiet_or_fails_and_can_be_reopened(board, kind):
    camera = opened(board, board.camera(kind) | {"belt_moves": "left"})
    assert camera.read(5).pixels.shape == (128, 96, 3)
    board.scene.plugged = False
    with pytest.raises(DeviceError):
        while camera.read(0.3):
            pass
        camera.open()  # picamera2 says nothing until then
    board.scene.plugged = True
    camera.open()
    assert camera.read(5).pixels[:8, -8:].max() <= 1


@pytest.mark.parametrize("kind", ["picamera", "usb", "jetson"])
def test_controls_are_clamped_and_stay_locked_when_the_light_changes(board, kind):
    camera = opened(board, board.camera(kind))
    assert camera.apply(CameraControls(exposure_us=1, gain=0)).exposure_us <= 100
    assert camera.apply(CameraControls(exposure_us=800)).exposure_us == pytest.approx(800, abs=20)
    bright = camera.read(5).pixels.mean()
    board.scene.light = lambda: 0.5
    camera.apply(CameraControls())
    assert camera.read(5).pixels.mean() < 0.8 * bright
    camera.apply(CameraControls(exposure_us=1600))
    assert camera.read(5).pixels.mean() == pytest.approx(bright, rel=0.02)


@pytest.mark.parametrize(("exposure_us", "gain"), [(480, 1.0), (57, 2.7), (2790, 6.0)])
def test_a_pi_camera_asked_for_what_it_reported_stays_put_even_after_a_restart(board, exposure_us, gain):
    camera = opened(board, board.camera("picamera"))
    board.scene.light = lambda: 1000 / exposure_us / gain
    first = got = camera.apply(CameraControls(exposure_us, gain))
    level = camera.read(5).pixels.mean()
    for _ in range(4):
        assert (got := camera.apply(got)) == first
    camera.open()
    assert not mismatches(first, camera.apply(first))
    assert camera.read(5).pixels.mean() == pytest.approx(level, abs=1)


def test_a_pi_cameras_levels_follow_a_power_law_and_not_the_rest_of_the_scene(board):
    settings = board.camera("picamera")
    assert [found.settings for found in find_cameras()] == [{"kind": "picamera", "number": 0, "size_px": [1456, 1088]}]
    camera = opened(board, settings)  # listing has started libcamera, with the stock tuning
    camera.apply(CameraControls(1008, 1, (2.2, 1.8)))
    for surroundings in ((20, 20, 20), (60, 150, 240)):
        board.scene.drawing = drawing = np.full((96, 128, 3), surroundings, np.uint8)
        drawing[40:56] = np.linspace(45, 245, 128)[:, None]
        camera.apply(CameraControls())
        assert np.abs(camera.read(5).pixels[40:56] - drawing[40:56].astype(int)).max() <= 1


def test_two_pi_cameras_that_start_together_both_get_the_fixed_tuning(board):
    settings = board.camera("picamera", models=("imx296", "imx296"))
    cameras = [board.devices(settings | {"number": number}).camera for number in (0, 1)]
    board.scene.drawing = drawing = np.full((96, 128, 3), np.linspace(45, 245, 128)[:, None], np.uint8)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda camera: camera.open(), cameras))
    for camera in cameras:
        camera.apply(CameraControls(1008, 1, (2.2, 1.8)))
        assert np.abs(camera.read(5).pixels[40:56] - drawing[40:56].astype(int)).max() <= 1


@pytest.mark.parametrize(("model", "is_fixed"), [("imx708", True), ("imx296", False)])
def test_a_second_pi_camera_never_runs_under_a_tuning_that_is_not_its_own(board, model, is_fixed):
    settings = board.camera("picamera", models=("imx296", model))
    first, second = opened(board, settings), board.devices(settings | {"number": 1}).camera
    second.tune(is_fixed)
    with pytest.raises(DeviceError, match="share one tuning"):
        second.open()
    first.close()
    second.open()
    assert second.read(5) is not None


def test_a_triggered_pi_camera_outlasts_a_dark_strobe(board):
    pulse_us = 0
    camera = opened(board, board.camera("picamera", trigger_us=lambda: pulse_us) | {"external_trigger": True})
    assert camera.read(1.2) is None
    pulse_us = 300
    assert camera.read(5) is not None
    assert "LIBCAMERA_RPI_CONFIG_FILE" not in os.environ


@pytest.mark.parametrize("quirks", [{"chunked": True}, {"tells_length": False}, {"tears": True}])
def test_mjpeg_is_read_as_each_maker_sends_it_and_never_through_a_proxy(board, quirks, monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        camera = opened(board, board.camera("http", **quirks))
    for _ in range(5):
        assert np.abs(camera.read(5).pixels - board.scene.pixels().astype(int)).max() <= 2


@pytest.mark.parametrize(("path", "words"), [("/", "not a stream"), ("/moved", "status 302")])
def test_a_url_that_is_not_the_stream_is_explained(board, path, words):
    settings = board.camera("http")
    with pytest.raises(DeviceError, match=words):
        opened(board, settings | {"url": settings["url"].replace("/stream", path)})


def test_a_pi_camera_without_a_motor_has_no_focus(board):
    camera = opened(board, board.camera("picamera", has_focus=False))
    got = camera.apply(CameraControls(500, 2, (1.5, 2.5), focus=3))
    assert (got.gain, got.white_balance, got.focus) == (pytest.approx(2, rel=0.01), (1.5, 2.5), None)


def test_a_numpy_clash_names_its_fix(board, tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "picamera2", raising=False)
    with pytest.raises(DeviceError, match="pip install numpy=="):
        opened(board, {"kind": "picamera"})


def test_a_jetson_with_the_wrong_opencv_names_its_fix(board, monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:   NO")
    with pytest.raises(DeviceError, match="pip uninstall opencv-python-headless"):
        opened(board, {"kind": "jetson"})


@pytest.mark.parametrize("kind", ["rtsp", "http"])
def test_a_wrong_password_is_not_shown(board, capfd, kind):
    settings = board.camera(kind)
    settings["url"] = settings["url"].replace(PASSWORD, "wr0ng-word") + "?token=wr0ng-too"
    with pytest.raises(DeviceError, match=r"127\.0\.0\.1:\d+ cannot be opened") as refusal:
        opened(board, settings)
    assert "wr0ng" not in str(refusal.value) + "".join(capfd.readouterr())


def test_a_folder_gives_each_whole_picture_once(board, tmp_path):
    def drop(name, content, age_s):
        (tmp_path / "in" / name).write_bytes(content)
        os.utime(tmp_path / "in" / name, (time.time() - age_s,) * 2)

    (tmp_path / "in").mkdir()
    camera = opened(board, {"kind": "folder", "path": tmp_path / "in"})
    picture = encode_image(board.scene.pixels(), ".png")
    drop("a.png", picture[:100], age_s=-0.4)  # still being written
    assert camera.read(0.05) is None
    drop("a.png", picture, age_s=5)
    drop("b.png", picture[:100], age_s=5)
    drop("c.PNG", picture, age_s=5)
    assert camera.read(5) is not None
    with pytest.raises(DeviceError, match=r"b\.png"):
        camera.read(5)
    camera.close()
    camera.open()
    assert [camera.read(0.05) is None for _ in range(2)] == [False, True]


def test_a_damaged_video_is_reported_once_and_then_ends(board, tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"no video")
    camera = opened(board, {"kind": "video", "path": tmp_path / "a.mp4"})
    with pytest.raises(DeviceError, match="not a video"):
        camera.read(0)
    camera.open()
    with pytest.raises(EndOfFrames):
        camera.read(0)
