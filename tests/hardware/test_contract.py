"""The suite that `flawline check --hardware` ships, over the simulator and over each driver."""

import time
from dataclasses import replace

import cv2
import pytest

from flawline.clock import Clock, ManualClock
from flawline.files.images import encode_image
from flawline.hardware.contract import run_contract
from flawline.sim.belt import Motion
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.lines import SimOutput, SimTrigger
from flawline.sim.rig import Rig
from tests.hardware.scene import RED, SIZE_PX

WIRING = {
    "lamps": {"main": {"kind": "pwm", "pin": 18}, "side": {"kind": "switch", "pin": 5, "active_low": True}},
    "encoder": {"pin_a": 23, "pin_b": 24, "mm_per_pulse": 4},
    "trigger": {"pin": 6},
    "gate": {"pin": 17, "distance_mm": 900},
    "healthy": {"pin": 26},
    "stack_lamp": {"red": {"pin": "GPIO25"}},
}


class AtTheBoard:
    def __init__(self, board):
        self._board = board

    def do(self, request, task):
        if task == "red card":
            self._board.scene.colour = RED
            time.sleep(0.3)  # a hand is slower than a network camera
        elif task == "move belt":
            self._board.turn_encoder(500)
        elif task == "press":
            self._board.kernel.drive(6, False)
            self._board.kernel.drive(6, True)
        return True

    def sees(self, output, active):
        return self._board.kernel.levels[{"gate": 17, "red": 25, "line healthy": 26}[output]] == active


def not_ok(devices, person, clock=None):
    results = list(run_contract(devices, person, clock or Clock()))
    assert len(results) >= 5, results
    return {
        result.subject: result.text if result.status == "failed" else "skipped"
        for result in results
        if result.status != "ok"
    }


def light_by_lamps(board):
    board.scene.light = lambda: 0.7 * board.kernel.pwm(2)[0] + 0.3 * (not board.kernel.levels[5])


@pytest.mark.parametrize("kind", ["picamera", "usb", "jetson"])
def test_a_fully_wired_board_keeps_the_contract(board, kind):
    devices = board.devices(board.camera(kind), **WIRING)
    light_by_lamps(board)
    assert not_ok(devices, AtTheBoard(board)) == {}


@pytest.mark.parametrize("kind", ["rtsp", "http"])
def test_a_network_camera_keeps_it_through_its_real_client(board, kind):
    results = not_ok(board.devices(board.camera(kind)), AtTheBoard(board))
    assert results == {"camera controls": "skipped", "camera exposure": "skipped"}


@pytest.mark.parametrize("kind", ["video", "folder"])
def test_recordings_keep_it(board, tmp_path, kind):
    board.scene.colour = RED
    path = tmp_path / ("red.avi" if kind == "video" else "photos")
    if kind == "video":
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, SIZE_PX)
        for _ in range(10):
            writer.write(board.scene.pixels())
        writer.release()
    else:
        path.mkdir()
        for number in range(10):
            (path / f"{number}.png").write_bytes(encode_image(board.scene.pixels(), ".png"))
    results = not_ok(board.devices({"kind": kind, "path": path}), AtTheBoard(board))
    assert results == {"camera controls": "skipped", "camera exposure": "skipped"}


def test_the_simulator_keeps_it():
    clock = ManualClock()
    rig = Rig(Feed(iter([]), 0.5, 96, belt_colour=(120, 120, 120)), [], clock, Optics((128, 96)))
    rig.belt.has_ended = lambda *_: False
    devices = replace(rig.devices, trigger=SimTrigger(clock), stack_lamp={"red": SimOutput(clock)})

    class AtTheSimulator:
        def do(self, request, task):
            if task == "move belt":
                rig.belt.motion = Motion([(1, 500), (0, 0)], clock.now_s())
                clock.sleep(2)
            elif task == "press":
                devices.trigger.press()
            return True

        def sees(self, output, active):
            return devices.stack_lamp.get(output, devices.gate).active == active

    assert not_ok(devices, AtTheSimulator(), clock) == {}


def test_wrong_wiring_and_a_deaf_camera_are_named(board):
    wiring = WIRING | {
        "lamps": {"main": {"kind": "pwm", "pin": 18}, "side": {"kind": "switch", "pin": 5}},
        "encoder": WIRING["encoder"] | {"reverse": True},
        "trigger": {"pin": 16},
        "gate": WIRING["gate"] | {"active_low": True},
    }
    devices = board.devices(board.camera("usb", ignores_exposure=True), **wiring)
    light_by_lamps(board)
    results = not_ok(devices, AtTheBoard(board))
    assert set(results) >= {"camera exposure", "lamp side", "encoder", "trigger", "gate"}
    assert "reverse" in results["encoder"]
    assert "active_low" in results["gate"]


def test_swapped_colours_fail(board):
    devices = board.devices(board.camera("usb"))
    pixels = board.scene.pixels
    board.scene.pixels = lambda *args: pixels(*args)[..., ::-1].copy()
    assert set(not_ok(devices, AtTheBoard(board))) == {"camera colours"}
