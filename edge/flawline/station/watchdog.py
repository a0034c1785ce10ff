"""Tells systemd that the station is up, alive or stopping. Without systemd these do nothing."""

import os
import socket
from contextlib import suppress


def notify_ready() -> None:
    _notify(b"READY=1")


def notify_alive() -> None:
    _notify(b"WATCHDOG=1")


def notify_stopping() -> None:
    _notify(b"STOPPING=1")


def _notify(message: bytes) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    # A message that cannot go at once is dropped: the loop must not wait, and systemd has its own time limits.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
        channel.sendto(message, socket.MSG_DONTWAIT, "\0" + address[1:] if address.startswith("@") else address)
