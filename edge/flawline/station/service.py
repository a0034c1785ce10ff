"""Installs a station as a systemd service."""

import grp
import os
import pwd
import re
import subprocess
import sys
import time
from pathlib import Path

from flawline.errors import DeviceError, SettingsError
from flawline.files.bundled import bundled
from flawline.files.durable import write_durably
from flawline.files.settings import read_settings
from flawline.station.settings import StationSettings

UNIT = "flawline.service"
OWN_USER = "flawline"
UNIT_PATH = Path("/etc/systemd/system") / UNIT
RULES_PATH = Path("/etc/udev/rules.d/99-flawline.rules")
_DEVICE_GROUPS = ("video", "render", "gpio")
_JETPACK_MARK = Path("/etc/nv_tegra_release")
_PACKAGE = Path(__file__).resolve().parents[1]
_POLL_S = 1.0
_LINES_OF_FAILURE = 12


def unit_text(station_file: Path, user: str) -> str:
    if not re.fullmatch(r"[a-zA-Z_][\w.-]*", user) or user == "root":
        raise SettingsError(f"The service cannot run as {user}. Name an ordinary user with --user.")
    program = f"{_quoted(Path(sys.executable))} -m flawline"
    argument = _quoted(station_file.absolute()).replace("$", "$$")
    values = {
        "User": user,
        "SupplementaryGroups": " ".join(name for name in _DEVICE_GROUPS if name in _group_names()),
        "ExecStart": f"{program} run {argument}",
        "ExecStopPost": f"{program} service rest {argument}",
        "ReadWritePaths": " ".join(map(_quoted, _written_folders(station_file, user))),
        "ReadOnlyPaths": " ".join(map(_quoted, (Path(sys.prefix), _PACKAGE))),  # even beside the station file
        "PrivateTmp": "no" if _JETPACK_MARK.exists() else "yes",  # Argus listens in /tmp
    }
    lines = (line.partition("=") for line in (bundled("systemd") / UNIT).read_text().splitlines()[1:])
    return "".join(f"{key}{sign}{values.get(key, value)}\n" for key, sign, value in lines)


def install(station_file: Path, user: str) -> None:
    """Write, enable and start the unit. Doing it again replaces it. A file that is not there is made on the page."""
    unit_text(station_file, user)  # refuses before anything is changed
    _require_root()
    account = _account(user)
    _run("groupadd", "--force", "--system", "gpio")  # also with no pins yet: the page can add them
    write_durably(RULES_PATH, (bundled("systemd") / RULES_PATH.name).read_bytes())
    _run("udevadm", "control", "--reload")
    _run("udevadm", "trigger", "--subsystem-match=gpio", "--subsystem-match=pwm")
    for folder in (folders := _written_folders(station_file, user)):
        if not folder.exists():
            folder.mkdir(parents=True)
            os.chown(folder, account.pw_uid, account.pw_gid)
    read = [("-r", station_file.absolute())] if station_file.exists() else []
    for test, path in (("-x", Path(sys.executable)), *read, ("-w", folders[-1])):
        if subprocess.run(["runuser", "-u", user, "--", "test", test, path], check=False).returncode:
            raise SettingsError(f"{path}: user {user} may not use it. Change its owner, or name its owner with --user.")
    write_durably(UNIT_PATH, unit_text(station_file, user).encode())
    _run("systemctl", "daemon-reload")
    _run("systemctl", "enable", UNIT)
    _run("systemctl", "restart", "--no-block", UNIT)


def uninstall() -> None:
    """Records, profiles and the user stay."""
    _require_root()
    if not UNIT_PATH.exists():
        raise SettingsError(f"{UNIT_PATH}: the service is not installed.")
    _run("systemctl", "disable", "--now", UNIT)
    UNIT_PATH.unlink()
    RULES_PATH.unlink(missing_ok=True)
    _run("systemctl", "daemon-reload")


def wait_for_address() -> list[str]:
    """Once the service is up, the lines in which it told how to reach its page. systemd limits the wait."""
    _require_root()
    while True:
        shown = _run("systemctl", "show", "--property=SubState,InvocationID,Job", UNIT)
        unit = dict(line.split("=", 1) for line in shown.splitlines())
        if unit["SubState"] in ("running", "auto-restart", "failed", "dead") and not unit["Job"]:
            break
        time.sleep(_POLL_S)
    if unit["SubState"] == "dead":
        raise DeviceError("The service is stopped or not installed. Try `sudo systemctl start flawline`.")
    _run("journalctl", "--sync")
    said = _run("journalctl", "--output=cat", f"_SYSTEMD_INVOCATION_ID={unit['InvocationID']}").splitlines()
    if unit["SubState"] != "running":
        raise DeviceError("\n".join(["The station does not start:", *said[-_LINES_OF_FAILURE:]]))
    return [line for line in said if re.search(r"https?://|\bcode\b", line)]


def _written_folders(station_file: Path, user: str) -> list[Path]:
    """The station file's, which the page edits, and last the state folder. Never the user's whole home."""
    folder = station_file.resolve().parent
    homes = [Path(entry.pw_dir).resolve() for entry in pwd.getpwall() if entry.pw_name == user]
    folders = [] if any(home.is_relative_to(folder) for home in homes) else [folder]
    if station_file.exists():
        folders.append(read_settings(station_file, StationSettings).state.resolve())
    if not folders:
        raise SettingsError(f"{station_file}: there is no such file. A new one needs a folder of its own.")
    return folders


def _account(user: str) -> pwd.struct_passwd:
    if user not in {entry.pw_name for entry in pwd.getpwall()}:
        if user != OWN_USER:
            raise SettingsError(f"There is no user {user}. Name one that exists, or {OWN_USER} to have it made.")
        _run("useradd", "--system", "--no-create-home", "--shell", "/usr/sbin/nologin", user)
    return pwd.getpwnam(user)


def _group_names() -> set[str]:
    return {group.gr_name for group in grp.getgrall()}


def _quoted(path: Path) -> str:
    if not str(path).isprintable() or any(sign in str(path) for sign in '"\\'):
        raise SettingsError(f"{str(path)!r}: systemd cannot take this name. Rename it without quotes or backslashes.")
    return '"' + str(path).replace("%", "%%") + '"'


def _require_root() -> None:
    if os.geteuid() != 0:
        raise SettingsError(f"This needs root: `sudo {sys.executable} -m flawline service ...`.")


def _run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise DeviceError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout
