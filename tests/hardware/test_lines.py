import time

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.cli.main import main
from flawline.errors import DeviceError

ENCODER = {"pin_a": 23, "pin_b": 24, "mm_per_pulse": 2}
GATE = {"pin": 17, "distance_mm": 900}


@pytest.mark.parametrize("active_low", [False, True])
def test_outputs_start_and_end_at_rest(board, active_low):
    devices = board.devices(
        gate=GATE | {"active_low": active_low}, lamps={"main": {"kind": "pwm", "pin": 18, "active_low": active_low}}
    )

    def pins():
        return board.kernel.levels[17], board.kernel.pwm(2)

    assert pins() == (active_low, (active_low, 40_000))
    devices.gate.set(True)
    devices.lamps["main"].set_level(0.25)
    assert pins() == (not active_low, (0.75 if active_low else 0.25, 40_000))
    devices.close()
    devices.gate.set(True)  # a thread that comes late
    devices.lamps["main"].set_level(1)
    assert pins() == (active_low, (active_low, 40_000))


def test_after_a_crash_service_rest_switches_all_off_despite_other_mistakes(board, tmp_path):
    devices = board.devices(gate=GATE, lamps={"main": {"kind": "pwm", "pin": 18}})
    devices.gate.set(True)
    devices.lamps["main"].set_level(1)
    board.kernel.crash()
    devices.gate._request._req = None
    devices.lamps["main"]._claim.close()
    assert (board.kernel.levels[17], board.kernel.pwm(2)[0]) == (True, 1)
    (tmp_path / "station.yaml").write_text(
        "camera: {kind: usb}\ngate: {pin: 17, distance_mm: 900}\nprodcts: 1\n"
        "lamps: {held: {kind: switch, pin: 7}, main: {kind: pwm, pin: 18}}\n"
    )
    result = CliRunner().invoke(main, ["service", "rest", str(tmp_path / "station.yaml")])
    assert (board.kernel.levels[17], board.kernel.pwm(2)[0]) == (False, 0)
    assert result.exit_code == 1
    assert "lamps.held" in result.output


def test_a_strobe_flashes_for_its_time_and_a_lamp_may_follow_it(board):
    strobe = board.devices(lamps={"main": {"kind": "strobe", "pin": 12, "flashes_per_s": 25, "flash_us": 400}})
    strobe.lamps["main"].set_level(0.5)
    assert board.kernel.pwm(0) == (0.005, 40_000_000)
    strobe.lamps["main"]._claim.close()  # as a crash would, with a duty longer than the next period
    board.devices(lamps={"main": {"kind": "pwm", "pin": 12}})
    assert board.kernel.pwm(0) == (0, 40_000)


@pytest.mark.parametrize(
    ("wiring", "message"),
    [
        ({"trigger": {"pin": 7}}, "in use by spi0 CS1"),
        ({"trigger": {"pin": 99}}, "has no pin 99"),
        ({"trigger": {"pin": "PAC.06"}}, "has no pin PAC.06"),
        ({"trigger": {"pin": 6, "chip": "other"}}, "one of: gpio-brcmstb@107d508500, pinctrl-rp1"),
        ({"lamps": {"a": {"kind": "pwm", "chip": "3280000.pwm"}}}, "has: 1f0009c000.pwm, 1f00098000.pwm"),
        ({"lamps": {"a": {"kind": "pwm", "pin": 12}, "b": {"kind": "pwm", "chip": "1f00098000.pwm"}}}, "another lamp"),
    ],
)
def test_a_pin_that_cannot_be_had_is_explained_and_the_others_are_let_go(board, wiring, message):
    with pytest.raises(DeviceError, match=message):
        board.devices(gate=GATE, **wiring)
    assert 17 not in board.kernel.holders


def test_the_encoder_follows_any_moves_back_and_forth(board):
    encoder = board.devices(encoder=ENCODER).encoder

    @settings(max_examples=30)
    @given(st.lists(st.integers(-40, 40), max_size=8))
    def follows(moves):
        start_mm = encoder.position_mm(time.monotonic() + 1)
        for edges in moves:
            board.turn_encoder(edges)
        assert encoder.position_mm(time.monotonic() + 1) - start_mm == pytest.approx(sum(moves) / 2, abs=1)

    follows()
    assert encoder.lost_edges == 0


def test_the_encoder_tells_past_positions_between_its_edges(board):
    encoder = board.devices(encoder=ENCODER).encoder
    start_s = time.monotonic()
    board.turn_encoder(100, start_s, step_s=0.001)
    assert encoder.position_mm(start_s + 0.0505) == pytest.approx(25.25, abs=0.01)
    assert encoder.position_mm(start_s + 20) == pytest.approx(50, abs=0.5)


def test_lost_edges_are_told(board):
    encoder = board.devices(encoder=ENCODER).encoder
    with encoder._lock:  # as if the process got no turn
        board.turn_encoder(1500)
    assert encoder.position_mm(time.monotonic() + 1) == pytest.approx(750, abs=1.5)
    assert encoder.lost_edges == 1500 - 1024


def test_a_single_line_counts_pulses(board):
    encoder = board.devices(encoder={"pin_a": 23, "mm_per_pulse": 2}).encoder
    start_s = time.monotonic()
    for number in range(20):
        board.kernel.drive(23, number % 2 == 1, start_s + number / 100)
    assert encoder.position_mm(start_s + 0.19) == pytest.approx(20, abs=0.01)
