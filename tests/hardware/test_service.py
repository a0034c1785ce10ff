import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from flawline.calibration import sharpness
from flawline.cli.main import main
from flawline.errors import SettingsError
from flawline.imaging import correction
from flawline.inspection import stills
from flawline.station import service, watchdog

STATION = "camera: {kind: usb}\ngate: {pin: 17, distance_mm: 900}\nproducts: {a: {profile: a, model: lumber}}\n"


@pytest.fixture
def station_file(tmp_path):
    (tmp_path / "50% $HOME saw").mkdir()
    (path := tmp_path / "50% $HOME saw/station.yaml").write_text(STATION)
    return path


def test_systemd_accepts_the_unit_without_a_remark(station_file, tmp_path):
    if not shutil.which("systemd-analyze"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("systemd-analyze is not installed")
    text = CliRunner().invoke(main, ["service", "install", str(station_file), "--print", "--user", "anna"]).output
    assert f'run "{tmp_path}/50%% $$HOME saw/station.yaml"\n' in text
    assert "\nUser=anna\n" in text

    def verify(unit):
        (tmp_path / service.UNIT).write_text(unit)
        result = subprocess.run(["systemd-analyze", "verify", tmp_path / service.UNIT], capture_output=True, text=True)
        return result.returncode, [line for line in result.stderr.splitlines() if "flawline" in line]

    assert verify(text) == (0, [])
    assert verify(text.replace("WatchdogSec", "WatchdogSecs"))[1]


def test_the_service_may_ask_the_clock_and_write_beside_its_file_but_not_a_whole_home(station_file, monkeypatch):
    def allowed(key):
        return re.search(f"^{key}=(.*)", service.unit_text(station_file, "anna"), re.MULTILINE)[1]

    assert {"adjtimex", "clock_adjtime"} < set(allowed("SystemCallFilter").split())
    assert allowed("ReadWritePaths").count("saw") == 2 and sys.prefix in allowed("ReadOnlyPaths")
    monkeypatch.setattr(pwd, "getpwall", lambda: [SimpleNamespace(pw_name="anna", pw_dir=station_file.parent)])
    assert allowed("ReadWritePaths").count("saw") == 1 and allowed("ReadWritePaths").endswith('/state"')
    station_file.unlink()
    with pytest.raises(SettingsError, match="a folder of its own"):
        allowed("ReadWritePaths")


def test_install_writes_enables_and_starts_and_uninstall_undoes_it(station_file, tmp_path, monkeypatch):
    commands = []

    def run(command, **_):
        commands.append(" ".join(map(str, command)))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(service, "UNIT_PATH", tmp_path / "etc/flawline.service")
    monkeypatch.setattr(service, "RULES_PATH", tmp_path / "etc/99-flawline.rules")
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    arguments = ["service", "install", str(station_file), "--user", "nobody"]
    assert "needs root" in CliRunner().invoke(main, arguments).output
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert CliRunner().invoke(main, [*arguments[:-1], "root"]).exit_code == 2
    assert not commands

    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert "User=nobody" in service.UNIT_PATH.read_text()
    assert service.RULES_PATH.exists() and (station_file.parent / "state").is_dir()
    assert commands[-2:] == ["systemctl enable flawline.service", "systemctl restart --no-block flawline.service"]
    assert CliRunner().invoke(main, ["service", "uninstall"]).exit_code == 0
    assert not list((tmp_path / "etc").iterdir())


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_from_the_station(tmp_path_factory, monkeypatch, abstract):
    name = str(tmp_path_factory.mktemp("s") / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + name)
    watchdog.notify_alive()  # nobody listens yet, and that is no error
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + name)
        watchdog.notify_ready()
        watchdog.notify_alive()
        watchdog.notify_stopping()
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"STOPPING=1"]


def test_compiling_ahead_reaches_the_loops_of_the_belt_and_of_single_pictures():
    result = CliRunner().invoke(main, ["service", "compile"])
    assert result.exit_code == 0, result.output
    assert all(loop.signatures for loop in (correction._level, stills._side_colours, sharpness.edge_sharpness))
