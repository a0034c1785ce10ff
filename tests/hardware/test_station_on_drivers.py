"""The real station, with its threads, on the drivers."""

import os
import socket
import threading
import time

from flawline.clock import Clock
from flawline.hardware.wiring import open_devices
from flawline.station.settings import StationSettings
from flawline.station.station import Station


def wait_for(condition, limit_s):
    deadline_s = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def test_it_drives_its_profile_outlives_a_pulled_camera_and_ends_at_rest(board, tmp_path, spot_model, monkeypatch):
    (tmp_path / "profile.yaml").write_text(
        "size_px: [128, 96]\nmm_per_px: 0.5\nlamps: {main: 0.6}\ncontrols: {exposure_us: 800}\nbelt_rgb: [48, 48, 48]"
    )
    settings = StationSettings(
        state=tmp_path / "state",
        camera=board.camera("usb"),
        lamps={"main": {"kind": "pwm", "pin": 18}},
        stack_lamp={"red": {"pin": 25}},
        belt={"travel": "speed", "speed_mm_s": 100},
        products={"a": {"profile": str(tmp_path), "model": str(spot_model)}},
    )
    board.scene.light, board.scene.noise = lambda: board.kernel.pwm(2)[0], 1.5
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{tmp_path.name}-{os.getpid()}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path.name}-{os.getpid()}")
        with Station(settings, open_devices(settings), Clock()) as station:
            (running := threading.Thread(target=station.run)).start()
            try:
                wait_for(station.live, 30)
                assert board.kernel.pwm(2)[0] == 0.6
                board.scene.plugged = False
                wait_for(lambda: station.state().state == "camera_fault", 5)
                wait_for(lambda: board.kernel.levels[25], 5)
                board.scene.plugged = True
                wait_for(lambda: station.state().state != "camera_fault", 10)
            finally:
                station.stop()
                running.join()
        assert systemd.recv(99) == b"READY=1"
    assert (board.kernel.pwm(2)[0], board.kernel.levels[25]) == (0, False)
