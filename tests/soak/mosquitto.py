"""A mosquitto of one's own on a free loopback port, and a subscriber that keeps what it hears."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from flawline.errors import DeviceError

# Not 0, for no limit: with that, mosquitto 2.0.11 hangs up on each message that an ACL refuses.
_QUEUE = "max_queued_messages 1000000"


def mosquitto_program() -> str | None:
    return shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")


def wait_until(condition: Callable[[], object], timeout_s: float = 20, pause_s: float = 0.01) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"not within {timeout_s} s")
        time.sleep(pause_s)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Listener:
    """Is subscribed by the time it is made, and hears until the broker stops."""

    def __init__(self, port: int, topic: str, login: tuple[str, str] | None, qos: int) -> None:
        self.heard: list[MQTTMessage] = []
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self._client.on_connect = lambda client, *_: client.subscribe(topic, qos=qos)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = lambda client, data, message: self.heard.append(message)
        if login:
            self._client.username_pw_set(*login)
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        wait_until(subscribed.is_set)

    def payloads(self, ending: str) -> list[bytes]:
        return [bytes(message.payload) for message in list(self.heard) if message.topic.endswith(f"/{ending}")]

    def json(self, ending: str) -> list[Any]:
        """The messages whose topic ends so, such as `piece`."""
        return [json.loads(payload) for payload in self.payloads(ending)]

    def wait_for(self, ending: str, count: int = 1, timeout_s: float = 20) -> list[Any]:
        wait_until(lambda: len(self.payloads(ending)) >= count, timeout_s)
        return self.json(ending)

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(10)

    def finish(self) -> None:
        """Reads all that a killed broker had sent."""
        wait_until(lambda: not self._client.is_connected())
        self._client.loop_stop()


class Mosquitto:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._process: subprocess.Popen[bytes] | None = None
        self._listeners: list[Listener] = []

    def __enter__(self) -> "Mosquitto":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, *lines: str, users: Mapping[str, str] | None = None, acl: str | None = None) -> None:
        """Starts it, or starts it again, with more lines of configuration. With `users`, only they may connect."""
        self.kill()
        if (program := mosquitto_program()) is None:
            raise DeviceError("mosquitto is not installed. Run `apt install mosquitto`.")
        base = [f"listener {self.port} 127.0.0.1", f"user {getpass.getuser()}", _QUEUE]
        configuration = self.folder / "mosquitto.conf"
        configuration.write_text("\n".join([*base, *self._access(users, acl), *lines, ""]))
        with (self.folder / "mosquitto.log").open("ab") as log:
            self._process = subprocess.Popen([program, "-c", configuration], stdout=log, stderr=log)
        wait_until(self._answers)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        while self._listeners:
            self._listeners.pop().finish()

    def listen(self, topic: str = "flawline/#", login: tuple[str, str] | None = None, qos: int = 1) -> Listener:
        self._listeners.append(Listener(self.port, topic, login, qos))
        return self._listeners[-1]

    def _access(self, users: Mapping[str, str] | None, acl: str | None) -> list[str]:
        lines = [f"allow_anonymous {'false' if users else 'true'}"]
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
            subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
            lines.append(f"password_file {passwords}")
        if acl:
            (self.folder / "acl").write_text(acl)
            lines.append(f"acl_file {self.folder / 'acl'}")
        return lines

    def _answers(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            raise DeviceError(f"mosquitto stopped: {(self.folder / 'mosquitto.log').read_text()[-500:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
