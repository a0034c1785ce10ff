"""A rig with no belt: a library, a state folder, and a broker that is often out of reach."""

import time
from contextlib import ExitStack
from pathlib import Path

from flawline.errors import FlawlineError
from flawline.mqtt.settings import MqttSettings
from flawline.reporting.identity import default_station_id
from flawline.species.delivery import count_waiting, last_station_name, send_identifications
from flawline.species.last_library import note_library
from flawline.species.library import Library
from flawline.store.state_folder import StateFolder
from flawline.store.store import Store

RETRY_S = 5


class FieldRig:
    """Locks the state folder, as a station does."""

    def __init__(self, library: Path, state: Path, name: str | None, mqtt: MqttSettings | None) -> None:
        self.library, self._mqtt = Library(library, create=True), mqtt
        with ExitStack() as stack:
            self._folder = StateFolder(state)
            stack.callback(self._folder.release)
            self._rescue = self._folder.prepare()
            note_library(state, library)
            self.name = name or last_station_name(state) or default_station_id()
            self.store = Store(state)
            stack.callback(self.store.close)
            self._held = stack.pop_all()
        self._problem: str | None = None
        self._waiting, self._next_try_s = 0, 0.0

    @property
    def notices(self) -> list[tuple[str, str]]:
        """Each is a title and a sentence."""
        waiting = self._problem and f"{self._waiting} saved here and waiting. {self._problem}"
        return [(title, text) for title, text in (("Disk trouble", self._rescue), ("Not sent yet", waiting)) if text]

    def step(self) -> str | None:
        """Sends what waits. Returns a sentence if there is news."""
        if self._mqtt is None:
            return None
        earlier, delivered = self._problem, 0
        try:
            self._waiting = count_waiting(self.store)
            if not self._waiting:
                self._problem = None
            elif time.monotonic() >= self._next_try_s:
                delivery = send_identifications(self._folder.path, self.name, self._mqtt)
                delivered, self._waiting, self._problem = delivery.delivered, delivery.waiting, delivery.problem
                self._next_try_s = time.monotonic() + (RETRY_S if delivery.problem else 0)
        except FlawlineError as error:
            self._problem = str(error)
        if delivered:
            return f"Delivered: {delivered}. Waiting: {self._waiting}."
        return self._problem if self._problem != earlier else None

    def close(self) -> None:
        self._held.close()
