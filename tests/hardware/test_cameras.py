import os
import sys
import time

import cv2
import numpy as np
import pytest

from flawline.errors import DeviceError
from flawline.files.images import encode_image
from flawline.hardware.devices import CameraControls, EndOfFrames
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


@pytest.mark.parametrize("kind", ["picamera", "usb", "jetson", "rtsp"])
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
    assert camera.read(5).pixels[:8, -8:].max() == 0


@pytest.mark.parametrize("kind", ["picamera", "usb", "jetson"])
def test_controls_are_clamped_and_stay_locked_when_the_light_changes(board, kind):
    camera = opened(board, board.camera(kind))
    assert camera.apply(CameraControls(exposure_us=1, gain=0)).exposure_us <= 100
    assert camera.apply(CameraControls(exposure_us=800)).exposure_us == pytest.approx(800, abs=20)
    bright = camera.read(5).pixels.mean()
    board.scene.light = lambda: 0.5
    camera.apply(CameraControls())
    assert camera.read(5).pixels.mean() == pytest.approx(bright / 2, rel=0.05)


def test_a_pi_camera_without_a_motor_has_no_focus(board):
    camera = opened(board, board.camera("picamera", has_focus=False))
    got = camera.apply(CameraControls(500, 2, (1.5, 2.5), focus=3))
    assert (got.gain, got.white_balance, got.focus) == (2, (1.5, 2.5), None)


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


def test_a_wrong_rtsp_password_is_not_shown(board, capfd):
    settings = board.camera("rtsp")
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
