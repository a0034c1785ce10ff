"""The installed service on a real kernel and systemd, with the kernel's `vivid` as its webcam: `make test-vm`.

The trials run in order, on one machine.
"""

import base64
import csv
import json
import os
import re
from pathlib import Path

import pytest
import simplejpeg

from tests.vm.machine import Machine

POWER_CUTS = int(os.environ.get("POWER_CUTS", 2))
PYTHON = "/home/pi/flawline/.venv/bin/python"
FLAWLINE = "/home/pi/flawline/.venv/bin/flawline"
FOLDER = "/home/pi/station"
STATION = """camera: {kind: usb, size_px: [320, 180], frames_per_s: 5, pixel_format: YUYV}
threads: 1
products: {plates: {profile: profile, model: lumber, pieces: {kind: triggered}}}
"""
PROFILE = "size_px: [320, 180]\nmm_per_px: 0.24\nscene: web\ncontrols: {gain: 37}\n"
PAGE = "curl -sSf -H 'x-flawline: 1' http://127.0.0.1:8080/api"
TRIGGER = f"{PAGE}/trigger -X POST -H 'content-type: application/json' -d '{{}}' -o /dev/null"
JOURNAL = "journalctl -b -o cat -u flawline"
NOISE = 21  # among vivid's test patterns
RECORD_LINE = re.compile(r"^ *(\d+)  (?:pass|reject|uninspected)", re.IGNORECASE | re.MULTILINE)
MARK_CLOCK_SYNCED = """import ctypes, struct
ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(struct.pack('I', 0x4 | 0x10), 512))"""  # no error, no flags


@pytest.fixture(scope="module")
def machine():
    machine = Machine(Path(os.environ["VM"]))
    try:
        machine.boot()
        machine.wait_for("ls /dev/video0", "^/dev/video0")
        yield machine
    finally:
        machine.cut_power()


def as_user(command):
    return f"runuser -u pi -- env NUMBA_CPU_NAME=generic {command}"


def unit(machine, name):
    return machine.run(f"systemctl show --value -p {name} flawline")


def wait_until_inspecting(machine):
    machine.wait_for("systemctl is-active flawline", "^active")
    machine.wait_for(f"{PAGE}/status", '"state": ?"(running|idle)"')


def inspect_a_piece(machine):
    """Gives its record's number."""
    machine.run(f"v4l2-ctl -c test_pattern={NOISE}")  # a still pattern is a frozen camera, and is not even inspected
    before = RECORD_LINE.findall(machine.run(JOURNAL))
    machine.run(TRIGGER)
    machine.wait_for(f"{JOURNAL} | grep -ciE '^ *[0-9]+  (pass|reject|uninspected)'", f"^{len(before) + 1}$")
    return int(RECORD_LINE.findall(machine.run(JOURNAL))[-1])


def records(machine):
    exported = machine.run(as_user(f"{FLAWLINE} export {FOLDER}/station.yaml")).lstrip("\ufeff")
    return {int(row["seq"]): row for row in csv.DictReader(exported.splitlines())}


def has_picture(machine, record):
    """Fails unless the picture is either whole, or told to be gone."""
    piece = f"{PAGE}/pieces/{record['id']}"
    if not json.loads(machine.run(piece))["sections"]:
        assert "404" in machine.run(f"{piece}/sections/0.jpg || true")
        return False
    simplejpeg.decode_jpeg(base64.b64decode(machine.run(f"{piece}/sections/0.jpg | base64 -w 0")), strict=True)
    return True


def test_a_new_station_tells_its_address_and_code_and_waits_for_its_owner(machine):
    machine.run(f"{FLAWLINE} service install {FOLDER}/station.yaml --user pi")
    told = machine.run(f"{FLAWLINE} service address")
    assert ":8080/" in told and "code" in told
    assert machine.run("curl -s -o /dev/null -w '%{http_code}' http://127.0.0.1:8080/api/status") == "401"
    machine.run("sleep 25")  # longer than the watchdog waits
    assert (unit(machine, "SubState"), unit(machine, "NRestarts")) == ("running", "0")
    machine.run("systemctl stop flawline")


def write_station_file(machine):
    machine.run(
        f"mkdir -p {FOLDER}/profile && printf %s '{STATION}' > {FOLDER}/station.yaml"
        f" && printf %s '{PROFILE}' > {FOLDER}/profile/profile.yaml && chown -R pi: {FOLDER}"
    )


def test_the_camera_is_listed_and_checked(machine):
    write_station_file(machine)
    listing = "from flawline.hardware.discovery import find_cameras; print(find_cameras())"
    assert "'kind': 'usb', 'device': '/dev/video0'" in machine.run(as_user(f"{PYTHON} -c '{listing}'"))
    checked = machine.run(as_user(f"{FLAWLINE} check {FOLDER}/station.yaml"))
    assert float(re.search(r"frame rate: (\S+) a second", checked)[1]) == pytest.approx(5, rel=0.1)


def test_the_service_starts_and_tells_its_address(machine):
    write_station_file(machine)
    machine.run("v4l2-ctl -c gain_automatic=0,gain=200; v4l2-ctl -c gain_automatic=1; touch /run/installed")
    machine.run(f"{FLAWLINE} service install {FOLDER}/station.yaml --user pi")
    assert "http://127.0.0.1:8080/" in machine.run(f"{FLAWLINE} service address")
    wait_until_inspecting(machine)


def test_the_profiles_controls_are_set_in_the_kernel(machine):
    assert machine.run("v4l2-ctl -C gain_automatic,gain").split() == ["gain_automatic:", "0", "gain:", "37"]


def test_the_hardened_unit_inspects_with_nothing_left_to_compile(machine):
    inspect_a_piece(machine)
    assert machine.run("find /var/cache/flawline -name '*.nbc' -newer /run/installed") == ""
    assert unit(machine, "NRestarts") == "0"
    process = unit(machine, "MainPID")
    status = machine.run(f"cat /proc/{process}/status")
    assert re.search(r"Seccomp:\s+2", status) and re.search(r"CapBnd:\s+0+\n", status)
    places = (f"{FOLDER}/state", FOLDER, "/var/cache/flawline", "/home/pi", "/home/pi/flawline/.venv")
    writing = "; ".join(f"touch {place}/probe 2>/dev/null && rm {place}/probe && echo {place}" for place in places)
    written = machine.run(f"nsenter -m -t {process} setpriv --reuid pi sh -c '{writing}; true'")
    assert written.split() == list(places[:3])


def test_records_tell_whether_the_clock_is_synced(machine):
    before = inspect_a_piece(machine)
    machine.run(f'python3 -c "{MARK_CLOCK_SYNCED}"')
    after = inspect_a_piece(machine)
    stored = records(machine)
    assert [stored[number]["clock_synced"].lower() for number in (before, after)] == ["false", "true"]


def test_a_camera_that_is_removed_raises_an_alarm_and_is_taken_up_again(machine):
    process = unit(machine, "MainPID")
    machine.run("echo vivid.0 > /sys/bus/platform/drivers/vivid/unbind")
    machine.wait_for(JOURNAL, r"Alarm: .*/dev/video0")
    machine.run("echo vivid.0 > /sys/bus/platform/drivers/vivid/bind")
    machine.wait_for(JOURNAL, r"Cleared: .*/dev/video0")
    inspect_a_piece(machine)
    assert machine.run("v4l2-ctl -C gain") == "gain: 37"
    assert unit(machine, "MainPID") == process


def test_the_watchdog_restarts_a_hung_station(machine):
    machine.run(f"kill -STOP {unit(machine, 'MainPID')}")
    machine.wait_for(JOURNAL, "Watchdog timeout")
    machine.wait_for("systemctl show --value -p NRestarts flawline", "^1$")
    wait_until_inspecting(machine)
    inspect_a_piece(machine)


@pytest.mark.parametrize("cut", range(POWER_CUTS))
def test_every_record_that_was_announced_outlives_a_power_cut(machine, cut):
    wait_until_inspecting(machine)
    synced = inspect_a_piece(machine)
    machine.run("sync")
    announced = []
    for line in machine.follow(f"while sleep 0.4; do {TRIGGER}; done & {JOURNAL} --follow --lines 0"):
        announced += map(int, RECORD_LINE.findall(line))
        if len(announced) == 5 + 2 * cut:
            break
    machine.cut_power()
    machine.boot()
    wait_until_inspecting(machine)
    stored = records(machine)
    assert set(range(1, announced[-1] + 1)) <= set(stored)
    assert has_picture(machine, stored[synced])
    lost = [number for number in announced if not has_picture(machine, stored[number])]
    print(f"{len(announced)} records were announced since the last sync, and {len(lost)} of them lost their picture")
    assert "damaged" not in machine.run(f"ls {FOLDER}/state")
