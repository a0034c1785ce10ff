"""Sends saved identifications to a broker, whether or not a station runs on the state folder."""

import time
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from flawline.mqtt.client import MqttClient
from flawline.mqtt.outbox_sender import OutboxSender
from flawline.mqtt.settings import MqttSettings
from flawline.reporting.messages import ROOT_TOPIC
from flawline.store import outbox
from flawline.store.database import FILE_NAME
from flawline.store.store import Store

_KINDS = ("identification",)


@dataclass(frozen=True)
class Delivery:
    delivered: int
    waiting: int
    problem: str | None


def last_station_name(state: Path) -> str | None:
    """The name under which the newest identification was saved, so that a rig need be told its name only once."""
    if not (state / FILE_NAME).is_file():
        return None
    with closing(Store(state)) as store:
        return next((newest["station"] for newest in store.events("identification", limit=1)), None)


def send_identifications(state: Path, station: str, mqtt: MqttSettings, wait_s: float = 5) -> Delivery:
    """Gives up at the first failure, or after `wait_s` without progress. A running station may do the sending."""
    with closing(Store(state)) as store:
        at_first = waiting = count_waiting(store)
        client = MqttClient(mqtt, f"flawline-{station}-{uuid.uuid4().hex[:8]}")
        with (
            closing(client),
            closing(OutboxSender(store, client, f"{ROOT_TOPIC}/{station}", mqtt.max_message_kb, _KINDS)) as sender,
        ):
            deadline_s = time.monotonic() + wait_s
            while waiting and not client.trouble and not sender.refusals and time.monotonic() < deadline_s:
                for event in client.poll(0.1):
                    sender.hear(event)
                sender.work()
                if (left := count_waiting(store)) < waiting:
                    deadline_s = time.monotonic() + wait_s
                waiting = left
        waiting = count_waiting(store)
    remedy = mqtt.refusal_remedy(station) + (" --station sets the name." * (mqtt.username not in (None, station)))
    refused = [
        f"The broker refuses {ROOT_TOPIC}/{station}/{kind} ({why}). {remedy}" for kind, why in sender.refusals.items()
    ]
    problem = (
        client.trouble.sentence
        if client.trouble
        else next(iter(refused), f"The broker at {mqtt.url} did not answer in time.")
    )
    return Delivery(max(at_first - waiting, 0), waiting, problem if waiting else None)


def count_waiting(store: Store) -> int:
    with store.database.reading() as sql:
        return outbox.backlog(sql, _KINDS)
