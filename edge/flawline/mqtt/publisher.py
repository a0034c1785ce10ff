"""A station's presence on the broker: availability, state, discovery and commands, around the outbox sender."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version

from paho.mqtt.client import MQTTMessage

from flawline.mqtt import home_assistant
from flawline.mqtt.client import Connected, MqttClient
from flawline.mqtt.commands import CommandHandler
from flawline.mqtt.outbox_sender import OutboxSender
from flawline.mqtt.settings import MqttSettings
from flawline.reporting import host
from flawline.reporting.identity import device_id
from flawline.reporting.messages import ROOT_TOPIC, Command, ReplyMessage, StateMessage, StationState
from flawline.reporting.stamps import Stamper
from flawline.store.recorder import Recorder
from flawline.trouble import NOTICE_S, Alarms, Trouble

HEARTBEAT_S = 10
_LARGEST_HEARD_BYTES = 64_000
_ANSWER_BIRTH_EVERY_S = 1
_GOODBYE_S = 1
_FLUCTUATING = {"belt_mm_s", "belt_limit_mm_s"}  # these wait for the heartbeat or another change
_STALL = Trouble(
    "broker_stall",
    "The broker left messages unanswered, so they are sent again more slowly. Check its rate limits and the network.",
)


class Publisher:
    def __init__(
        self,
        settings: MqttSettings,
        recorder: Recorder,
        stamper: Stamper,
        alarms: Alarms,
        backlog: Callable[[], int],
        on_command: Callable[[Command], None],
    ) -> None:
        self._settings, self._recorder, self._stamper, self._backlog = settings, recorder, stamper, backlog
        self._alarms = alarms
        self._root = f"{ROOT_TOPIC}/{stamper.station}"
        self._device, self._firmware = device_id(), version("flawline")
        # Stations that were given one name by mistake must not throw each other off the broker.
        own = hashlib.sha256(f"{self._device} {recorder.series} {recorder.home}".encode()).hexdigest()[:8]
        will = f"{self._root}/availability", "offline"
        self._client = MqttClient(settings, f"flawline-{stamper.station}-{own}", will, _LARGEST_HEARD_BYTES)
        self.sender = OutboxSender(recorder.store, self._client, self._root, settings.max_message_kb)
        self._commands = CommandHandler(settings.commands, stamper, on_command, self._client.wake)
        self._state = StationState(state="idle")
        self._state_is_due = self._discovery_is_due = False
        self._state_sent_s = self._discovery_sent_s = -float("inf")
        self._unreadable = 0
        self._run, self._seq_at_start = uuid.uuid4().hex[:16], recorder.last_seq

    def set_state(self, state: StationState) -> None:
        earlier, self._state = self._state, state
        if state.model_dump(exclude=_FLUCTUATING) != earlier.model_dump(exclude=_FLUCTUATING):
            self._state_is_due = True
            self._client.wake()

    def step(self, wait_s: float) -> None:
        self._listen(wait_s)
        now_s = time.monotonic()
        replies = self._commands.replies()
        if self._client.is_up:
            self._send_replies(replies)
            if self._discovery_is_due and now_s - self._discovery_sent_s > _ANSWER_BIRTH_EVERY_S:
                self._send_discovery(now_s)
            if self._state_is_due or now_s - self._state_sent_s >= HEARTBEAT_S:
                self._send_state()
        self.sender.work()
        self._update_alarms()

    def close(self, wait_s: float) -> None:
        self._commands.close()
        if self._client.is_up:
            self._send_replies(self._commands.replies())
        deadline_s = time.monotonic() + wait_s
        self.sender.notify()
        while (left_s := deadline_s - time.monotonic()) > 0 and not (self._client.is_up and self.sender.is_idle):
            if self._client.trouble and not self._backlog():
                break
            self.step(min(left_s, 0.1))
        self._await_acknowledgements()
        if self._client.is_up:
            self.sender.delete_acknowledged()
            self._send_state()
            self.sender.send_unstored(f"{self._root}/availability", b"offline", retain=True)
            self._await_acknowledgements()
        self._client.close(with_will=self.sender.has_unacknowledged)
        self.sender.close()

    def _update_alarms(self) -> None:
        trouble = self._client.trouble
        self._alarms.set(
            "broker", trouble and replace(trouble, sentence=f"{trouble.sentence} Records wait on the station.")
        )
        self._alarms.set("broker_stall", _STALL if self.sender.is_stalled and not trouble else None)
        if refusals := self.sender.refusals:
            refused = ", ".join(f"{self._root}/{name} ({why})" for name, why in sorted(refusals.items()))
            remedy = self._settings.refusal_remedy(self._stamper.station)
            text = f"The broker refuses {refused}. {remedy} Records are kept."
            self._alarms.report(Trouble("broker_refusal", text, cause=" ".join(sorted(refusals))))
        else:
            self._alarms.clear("broker_refusal")
        if self.sender.unreadable > self._unreadable:
            self._unreadable = self.sender.unreadable
            text = "Some stored records are damaged and cannot be sent. Replace the card or disk soon."
            self._alarms.report(Trouble("record_damaged", text), NOTICE_S)

    def _await_acknowledgements(self) -> None:
        """Waits a moment for what is in flight, which would otherwise be sent twice."""
        deadline_s = time.monotonic() + _GOODBYE_S
        while self._client.is_up and self.sender.has_unacknowledged and time.monotonic() < deadline_s:
            self.sender.work(with_outbox=False)
            for event in self._client.poll(0.1):
                self.sender.hear(event)

    def _listen(self, wait_s: float) -> None:
        for event in self._client.poll(wait_s):
            self.sender.hear(event)
            if isinstance(event, Connected) and self._client.is_up:
                self._on_connected()
            elif isinstance(event, MQTTMessage):
                self._read(event)

    def _on_connected(self) -> None:
        self._client.subscribe(f"{self._root}/cmd", with_retain_flag=True)
        self._client.subscribe(f"{self._root}/state")
        if self._settings.home_assistant:
            self._client.subscribe(home_assistant.BIRTH_TOPIC)
        self.sender.send_unstored(f"{self._root}/availability", b"online", retain=True)
        self._state_is_due, self._discovery_is_due = True, self._settings.home_assistant

    def _read(self, message: MQTTMessage) -> None:
        if message.topic == home_assistant.BIRTH_TOPIC:
            self._discovery_is_due |= message.payload == b"online"
        elif message.topic == f"{self._root}/state":
            self._look_for_twin(message)
        else:
            self._commands.hear(bytes(message.payload), message.retain)

    def _look_for_twin(self, message: MQTTMessage) -> None:
        try:
            state = json.loads(message.payload)
            is_own = (state["device"], state["series"]) == (self._device, self._recorder.series)
            went_further = not state["id"].startswith(self._run) and state["last_seq"] > self._seq_at_start
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return
        if went_further and state["series"] == self._recorder.series:  # a disk image was put back, or runs twice
            self._recorder.leave_series()
        if not is_own and not state["id"].startswith(self._run) and not message.retain:
            text = f"Another station on this broker is also named {self._stamper.station}. Give each its own name."
            self._alarms.report(Trouble("twin", text), NOTICE_S)

    def _send_replies(self, replies: list[ReplyMessage]) -> None:
        for reply in replies:
            self.sender.send_unstored(f"{self._root}/cmd/reply", reply.payload())

    def _send_discovery(self, now_s: float) -> None:
        for topic, payload in home_assistant.discovery(self._stamper.station, self._firmware, self._settings.commands):
            self.sender.send_unstored(topic, payload, retain=True)
        self._discovery_is_due, self._state_is_due, self._discovery_sent_s = False, True, now_s

    def _send_state(self) -> None:
        self._state_is_due, self._state_sent_s = False, time.monotonic()
        message = StateMessage(
            **dict(self._state),
            **self._stamper.stamp(),
            id=self._run + uuid.uuid4().hex[:16],
            heartbeat_s=HEARTBEAT_S,
            last_seq=self._recorder.last_seq,  # read first: a piece that it counts is then in the backlog or delivered
            backlog=self._backlog(),
            temperature_c=host.temperature_c(),
            series=self._recorder.series,
            device=self._device,
            firmware=self._firmware,
        )
        self.sender.send_unstored(f"{self._root}/state", message.payload(), retain=True)
