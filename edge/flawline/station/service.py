"""Installs a station as a systemd service."""

import grp
import os
import pwd
import re
import subprocess
import sys
from pathlib import Path

from flawline.errors import DeviceError, SettingsError
from flawline.files.bundled import bundled
from flawline.files.durable import write_durably
from flawline.station.settings import StationSettings

UNIT = "flawline.service"
OWN_USER = "flawline"
UNIT_PATH = Path("/etc/systemd/system") / UNIT
RULES_PATH = Path("/etc/udev/rules.d/99-flawline.rules")
_DEVICE_GROUPS = ("video", "render", "gpio")


def unit_text(station_file: Path, settings: StationSettings, user: str) -> str:
    if not re.fullmatch(r"[a-zA-Z_][\w.-]*", user) or user == "root":
        raise SettingsError(f"The service cannot run as {user}. Name an ordinary user with --user.")
    program = f"{_quoted(Path(sys.executable))} -m flawline"
    argument = _quoted(station_file.absolute()).replace("$", "$$")
    values = {
        "User": user,
        "SupplementaryGroups": " ".join(name for name in _DEVICE_GROUPS if name in _group_names()),
        "ExecStart": f"{program} run {argument}",
        "ExecStopPost": f"{program} service rest {argument}",
        "ReadWritePaths": _quoted(settings.state.resolve()),
        "PrivateTmp": "no" if settings.camera.kind == "jetson" else "yes",  # Argus listens in /tmp
    }
    lines = (line.partition("=") for line in (bundled("systemd") / UNIT).read_text().splitlines()[1:])
    return "".join(f"{key}{sign}{values.get(key, value)}\n" for key, sign, value in lines)


def install(station_file: Path, settings: StationSettings, user: str) -> None:
    """Write, enable and start the unit. Doing it again replaces it."""
    unit_text(station_file, settings, user)  # refuses before anything is changed
    _require_root()
    if any(settings.pins()):
        _run("groupadd", "--force", "--system", "gpio")
        write_durably(RULES_PATH, (bundled("systemd") / RULES_PATH.name).read_bytes())
        _run("udevadm", "control", "--reload")
        _run("udevadm", "trigger", "--subsystem-match=gpio", "--subsystem-match=pwm")
    account = _account(user)
    if not settings.state.exists():
        settings.state.mkdir(parents=True)
        os.chown(settings.state, account.pw_uid, account.pw_gid)
    for test, path in (("-x", Path(sys.executable)), ("-r", station_file.absolute()), ("-w", settings.state)):
        if subprocess.run(["runuser", "-u", user, "--", "test", test, path], check=False).returncode:
            raise SettingsError(f"{path}: user {user} may not use it. Change its owner, or name its owner with --user.")
    write_durably(UNIT_PATH, unit_text(station_file, settings, user).encode())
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


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise DeviceError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
