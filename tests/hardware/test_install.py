"""Which steps install.sh picks. Every program that it calls is a stand-in here; `make test-vm` runs it for real."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

STAND_IN = """#!/bin/sh
echo "${0##*/} $*" >> "$HOME/calls"
case "${0##*/} $*" in
    "id -u") echo "$USER_ID" ;;
    "id -un") echo anna ;;
    "dpkg --print-architecture") echo "$ARCHITECTURE" ;;
    *"import numpy"*) echo 1.24.2 ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    programs = tmp_path / "my code/.venv/bin"
    programs.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / "install.sh", tmp_path / "my code")
    for name in ("id", "sudo", "apt-get", "dpkg", "dpkg-query", "python", "flawline"):
        (programs / name).write_text(STAND_IN)
        (programs / name).chmod(0o755)

    def install(board, **changes):
        environment = {"HOME": str(tmp_path), "PATH": f"{programs}:{os.defpath}", "PYTHON": "python"}
        environment |= {"FLAWLINE_BOARD": board, "USER_ID": "1000", "ARCHITECTURE": "arm64"} | changes
        command = [tmp_path / "my code/install.sh", tmp_path / "saw/station.yaml"]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        return result, (tmp_path / "calls").read_text()

    return install


@pytest.mark.parametrize(
    ("board", "steps"),
    [
        ("pi", ["python3-picamera2", "venv --system-site-packages", "my code numpy==1.24.2", "service compile"]),
        ("jetson", ["venv --system-site-packages", "install --quiet pip>=23", "my code numpy<2", "service compile"]),
        ("other", ["python3-venv\n", "-m venv /", "my code\n", "service compile"]),
    ],
)
def test_each_board_gets_its_steps_in_order(install, board, steps):
    result, calls = install(board)
    assert result.returncode == 0, result.stderr
    places = [calls.index(step) for step in steps]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("changes", "words"), [({"USER_ID": "0"}, "without sudo"), ({"ARCHITECTURE": "armhf"}, "32-bit")]
)
def test_a_wrong_start_changes_nothing(install, changes, words):
    result, calls = install("pi", **changes)
    assert (result.returncode, words in result.stderr, "sudo" in calls) == (2, True, False)
