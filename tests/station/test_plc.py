"""Modbus as an independent client sees it, and the line healthy output."""

import os
import re
import shutil
import socket
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest

from flawline.hardware.settings import GateSettings
from flawline.plc.registers import ticket_of
from flawline.plc.server import MAX_CONNECTIONS
from flawline.sim.lines import SimOutput
from flawline.station.workers import Workers
from tests.station.rigs import piece, random_pieces, rig_for, run_for, station_on

RANDOM = np.random.default_rng(0)
CLEAR = piece(RANDOM, 300, [])
READ = struct.pack(">3H2B2H", 1, 0, 6, 1, 3, 10, 125)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def mbpoll(port):
    """Each call is a process and a connection of its own."""
    if not shutil.which("mbpoll"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mbpoll is not on the PATH")

    def call(address, *values, count=1, table="4"):
        how = ["-t", table] if values else ["-c", str(count), "-t", f"{table}:hex"]
        command = ["mbpoll", "-0", "-1", "-o", "10", "-p", str(port), "-r", str(address), *how, "127.0.0.1"]
        done = subprocess.run([*command, *map(str, values)], capture_output=True, text=True, check=False)
        return done.stderr if done.returncode else [int(word, 16) for word in re.findall(r"\]:\s+(\w+)", done.stdout)]

    return call


@pytest.fixture
def start(spot_model, tmp_path, port):
    """The test moves the belt, while the server has its thread."""
    (tmp_path / "parts.csv").write_text("name,length_mm\nRail,100.5\nPeg,30")
    (tmp_path / "rules.yaml").write_text("grades: [{name: A, rules: [{count: 0}]}, {name: B, rules: [{count: 1}]}]")
    graded = {"model": str(spot_model), "rules": tmp_path / "rules.yaml", "cutting": {"parts": tmp_path / "parts.csv"}}
    products = {"graded": graded, "plain": {"model": str(spot_model)}}

    @contextmanager
    def start(drawings, **modbus):
        rig, modbus = rig_for(drawings, [(0, 1800)]), {"host": "127.0.0.1", "port": port, **modbus}
        with station_on(rig, tmp_path, None, products=products, modbus=modbus) as station:
            station.serve, station._plc.step = station._plc.step, lambda wait_s: None
            station.serve(0)
            station.go = lambda seconds=10_000: run_for(station, rig.clock, seconds)
            with Workers({"plc": station.serve}) as workers:
                yield station
            assert not workers.failure

    return start


def eventually(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def as_documented(record):
    """Addresses 20 to 22, and from 25 on."""

    def long(length_mm):
        return divmod(round(10 * length_mm), 65536)

    verdict, grade = 1 + (record.verdict == "reject"), {"A": 1, "B": 2, None: 0}[record.grade]
    words = [record.seq, 0, record.seq, verdict, grade, 1, record.defect_count]
    words += [*long(record.length_mm), *long(record.width_mm), len(record.cuts), *[0] * 6]
    for cut in record.cuts:
        words += [*long(cut.start_mm), *long(cut.end_mm - cut.start_mm), 1 + (cut.part == "Peg")]
    return words + [0] * (98 - len(words))


def test_mbpoll_reads_200_pieces_in_order_across_its_disconnects_and_a_restart(start, mbpoll):
    drawings, records, taken = random_pieces(200, longest_px=250)[0], [], []

    def take():
        words = mbpoll(20, count=100)
        if words[0] and RANDOM.random() > 0.1:  # or it is gone before it has handled the piece
            taken.append(words[:3] + words[5:])
            for _ in range(1 + (RANDOM.random() < 0.1)):  # it missed the answer, and writes again
                assert mbpoll(0, words[0]) == []

    for half, until in ((drawings[:100], 80), (drawings[100:], 200)):
        with start(half) as station:
            while len(taken) < until:
                station.go(0.2)
                take()
            station.go()
            left = mbpoll(16, count=2)
        records += station.records
        assert left == [len(records) - until, 0]
    assert len(taken) == len(records) == 200
    assert {record.grade for record in records} == {"A", "B", None}
    assert taken == [as_documented(record) for record in records]


def test_a_full_queue_raises_an_alarm_and_stray_writes_change_nothing(start, mbpoll):
    with start([CLEAR] * 5, queue=2) as station:
        station.go()
        eventually(lambda: "plc_overflow" in station.state().alarms and mbpoll(16, count=2) == [2, 3])
        assert mbpoll(0, 4) == []  # not read yet
        assert mbpoll(20, table="3") == [4]
        for ticket in (0, 3, 5):
            assert mbpoll(0, ticket) == []
        for address, *values in ((1, 2), (0, 4, 2), (12, 1), (20, 5), (20_000, 1)):
            assert "Illegal data address" in mbpoll(address, *values)
        assert "Illegal function" in mbpoll(0, 1, table="0")
        assert (mbpoll(20), station.state().state) == ([4], "running")
        version, beat, healthy, state = mbpoll(10, count=4)
        assert (version, healthy, state) == (1, 1, 1) and beat > 0
    assert [ticket_of(seq) for seq in (1, 65535, 65536)] == [1, 65535, 1]


def test_only_enabled_commands_act_and_only_on_a_new_value(start, mbpoll):
    def command(address, *values):
        assert mbpoll(address, *values) == []
        eventually(lambda: mbpoll(5) != [1])
        return mbpoll(5)

    with start([], commands=["pause", "trigger", "product", "lot"]) as station:
        assert command(1, 2, 0, 2, 77) == [2]
        state = station.state()
        assert (state.state, state.product, state.lot) == ("paused", "plain", "77")
        station.resume()
        assert command(1, 2, 0, 2, 77) == [2]
        assert station.state().state == "idle"
        assert "Illegal data address" in mbpoll(1, 1)
        assert "Illegal data value" in mbpoll(3, 3)
        assert command(2, 1) == [3]  # the product takes no triggers
    with start([], commands=True) as station:
        job = station.jobs.job
        assert (command(3, 2, 77), station.jobs.job) == ([2], job)


def test_confused_clients_keep_no_other_from_its_pieces(start, mbpoll, port):
    with start([CLEAR]) as station, ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(MAX_CONNECTIONS + 3)
        ]
        assert clients[0].recv(1) == b""
        for client, data in zip(clients[-3:], (READ[:5], RANDOM.bytes(3000), READ * 100), strict=True):
            with suppress(ConnectionError):
                client.sendall(data)
        station.go()
        assert mbpoll(20) == [1]


def test_a_port_in_use_raises_an_alarm_and_inspection_goes_on(start, mbpoll, port):
    with socket.create_server(("127.0.0.1", port)) as other, start([CLEAR]) as station:
        station.go()
        assert "Address already in use" in station.state().alarms["plc"]
        other.close()
        station._clock.sleep(6)
        eventually(lambda: "plc" not in station.state().alarms)
        assert mbpoll(20) == [1]


def with_healthy(rig):
    rig.devices = replace(rig.devices, healthy=SimOutput(rig.clock))
    return rig.devices.healthy


def test_line_healthy_drops_in_the_dark_in_a_pause_and_at_the_end(spot_model, tmp_path):
    rig = rig_for([CLEAR] * 100, [(0, 300)])
    healthy = with_healthy(rig)
    with station_on(rig, tmp_path, spot_model) as station:
        assert not healthy.active
        for change, seconds, expected in (
            (lambda: None, 2, True),
            (lambda: rig.lamp.set_level(0), 1, False),
            (lambda: rig.lamp.set_level(1), 14, True),
            (station.pause, 0.1, False),
            (station.resume, 1, False),
            (lambda: None, 4, True),
        ):
            change()
            run_for(station, rig.clock, seconds)
            assert healthy.active == expected
    assert [active for _, active in healthy.changes] == [True, False] * 3


@pytest.mark.parametrize("cause", ["resting gate", "unseen pieces"])
def test_line_healthy_stops_the_belt_and_then_lets_it_start_again(spot_model, tmp_path, cause):
    drawing = piece(RANDOM, 1500, [100]) if cause == "resting gate" else CLEAR
    gate = GateSettings(pin=17, distance_mm=400, longest_on_s=2) if cause == "resting gate" else None
    rig = rig_for([drawing] * 30, [(5.2, 250), (5, 0), (0, 250)])
    healthy = with_healthy(rig)
    with station_on(rig, tmp_path, spot_model, None if gate else {"pieces": {"longest_mm": 100}}, gate=gate) as station:
        seen = []
        for seconds in (1, 4.1, 5):
            run_for(station, rig.clock, seconds)
            seen.append(healthy.active)
        run_for(station, rig.clock, 4)
        assert [*seen, healthy.active] == [True, False, True, False]
