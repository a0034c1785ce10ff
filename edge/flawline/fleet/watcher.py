"""Takes all stations' messages from the broker into the store, and acknowledges each only once it is there."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from paho.mqtt.client import MQTTMessage

from flawline.errors import DeviceError
from flawline.fleet.collection import Collection
from flawline.fleet.watched import Fleet, split_topic
from flawline.mqtt.client import Connected, Lost, MqttClient
from flawline.mqtt.settings import MqttSettings
from flawline.reporting.messages import ROOT_TOPIC
from flawline.store.outbox import RECORD_KINDS
from flawline.trouble import NOTICE_S, Alarms, Trouble

MAX_STATIONS = 200
RETRY_STORE_S = 5
ASK_AGAIN_AFTER_S = 5
_PASSING = ("availability", "state", "image/#")  # at QoS 0, so that they take no room in the broker's queue
_LARGEST_HEARD_BYTES = 16_000_000
_COMMIT_WITHIN_S = 0.2
_SMALLEST_WINDOW = 10  # a broker may send no more than this until they are acknowledged
_MOST_AT_ONCE = 1000
_MOST_BYTES_AT_ONCE = 8_000_000


class Watcher:
    """One thread repeats `step`; the rest suits any."""

    def __init__(self, mqtt: MqttSettings, collection: Collection, tries_both_protocols: bool = False) -> None:
        self.collection, self.broker_url = collection, mqtt.url
        self.alarms = Alarms(time.monotonic)
        self._client = MqttClient(
            mqtt, f"flawline-watch-{collection.series}", None, _LARGEST_HEARD_BYTES, keeps_session=True
        )
        self._tries_both_protocols = tries_both_protocols
        self._lock = threading.Lock()
        self._fleet = Fleet(MAX_STATIONS)
        self._fleet.stations = collection.stations()
        self._changed: set[str] = set()
        self._batch: list[MQTTMessage] = []
        self._batch_bytes = 0
        self._batch_since_s = self._next_try_s = 0.0
        self._missing, self._missing_since_s = self._count_missing(), float("inf")

    @property
    def is_current(self) -> bool:
        """Whether what it knows of the stations is up to date."""
        return self._client.is_up

    @contextmanager
    def fleet(self) -> Iterator[Fleet]:
        with self._lock:
            yield self._fleet

    def dismiss(self, name: str) -> None:
        with self._lock:
            if station := self._fleet.stations.get(name):
                station.dismiss()
                self._changed.add(name)

    def step(self, wait_s: float) -> None:
        if time.monotonic() < self._next_try_s:
            time.sleep(wait_s)
            return
        try:
            if "disk" in self.alarms.standing:
                self._start_afresh()
            self._listen(wait_s)
            self.collection.maintain()
        except DeviceError as error:
            self._client.reconnect()  # the broker gives again all that was not acknowledged
            self._next_try_s = time.monotonic() + RETRY_STORE_S
            self.alarms.report(Trouble("disk", f"Records cannot be stored, and wait on the broker. {error}"))
        self._ask_again_for_gaps()
        self._update_alarms()

    def close(self) -> None:
        try:
            if "disk" not in self.alarms.standing:
                self._commit()
        finally:
            self._client.close()

    def _listen(self, wait_s: float) -> None:
        """Reads for as long as messages are waiting, so that one sync of the disk serves many."""
        wait_s = 0 if len(self._batch) >= _SMALLEST_WINDOW else min(wait_s, _COMMIT_WITHIN_S / 2)
        while not self._is_full and (heard := self._client.poll(wait_s)):
            wait_s = 0
            for event in heard:
                if isinstance(event, MQTTMessage):
                    self._batch_since_s = self._batch_since_s if self._batch else time.monotonic()
                    self._batch.append(event)
                    self._batch_bytes += len(event.payload)
                elif isinstance(event, Connected) and self._client.is_up:
                    self._subscribe()
                elif isinstance(event, Lost):
                    self._commit()  # now, since their numbers would acknowledge others on the next connection
        is_due = time.monotonic() - self._batch_since_s > _COMMIT_WITHIN_S
        if is_due or self._is_full or len(self._batch) >= _SMALLEST_WINDOW:
            self._commit()

    @property
    def _is_full(self) -> bool:
        return len(self._batch) >= _MOST_AT_ONCE or self._batch_bytes >= _MOST_BYTES_AT_ONCE

    def _subscribe(self) -> None:
        self._tries_both_protocols = False
        for kind in (*RECORD_KINDS, *_PASSING):
            self._client.subscribe(f"{ROOT_TOPIC}/+/{kind}", qos=int(kind in RECORD_KINDS))

    def _commit(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        if not batch and not self._changed:
            return
        with self._lock:
            heard, now_s = [], time.time()
            for message in batch:
                self._changed.add(name := split_topic(topic := message.topic)[0])
                if item := self._fleet.hear(topic, bytes(message.payload), message.retain, now_s):
                    heard.append((name, item))
            self.collection.add(heard, {name: self._fleet.stations.get(name) for name in self._changed})
            self._changed.clear()
        self._client.acknowledge(batch)

    def _start_afresh(self) -> None:
        """After a failed commit, what is in memory has run ahead of the store."""
        self._batch, self._batch_bytes = [], 0
        self.collection.maintain()
        with self._lock:
            self._fleet.stations = self.collection.stations()
            self.collection.add([], self._fleet.stations)  # fails if the disk still takes nothing
        self.alarms.clear("disk")

    def _count_missing(self) -> int:
        with self._lock:
            return sum(station.missing for station in self._fleet.stations.values())

    def _ask_again_for_gaps(self) -> None:
        """A busy mosquitto may skip messages that it still holds, and sends those again only on a new connection."""
        earlier, self._missing = self._missing, self._count_missing()
        if self._missing != earlier:  # it grew, or the last try helped
            self._missing_since_s = min(self._missing_since_s, time.monotonic())
        if not self._missing:
            self._missing_since_s = float("inf")
        elif time.monotonic() - self._missing_since_s > ASK_AGAIN_AFTER_S and not self._batch:
            self._missing_since_s = float("inf")
            self._client.reconnect()

    def _update_alarms(self) -> None:
        if self._tries_both_protocols:
            self._client.fall_back_if_unwelcome()
        self.alarms.set("broker", self._client.trouble)
        if text := self.collection.rescue_text:
            self.collection.rescue_text = None
            self.alarms.report(Trouble("store_damaged", text), NOTICE_S)
        if self._fleet.overflowed:
            self._fleet.overflowed = False
            text = f"Over {MAX_STATIONS} stations publish here. The others' records are kept, but not their state."
            self.alarms.report(Trouble("too_many_stations", text), NOTICE_S)
