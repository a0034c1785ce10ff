"""A connection to the broker that comes back by itself, driven from one thread.

Each attempt gets a new paho client, so paho never resends anything: the outbox alone decides that.
"""

import random
import select
import socket
import ssl
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from flawline.errors import SettingsError
from flawline.files.passwords import read_password
from flawline.mqtt.settings import MqttSettings
from flawline.trouble import Trouble

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.1, 5.0
_SETTLED_S = 5
_IGNORED_AFTER_S = 3
_MOST_IN_FLIGHT = 200
_SESSION_S = 30 * 86_400
_MOST_UNACKNOWLEDGED = 65_535  # mosquitto holds these on top of its queue, which is short by default
_UNSUPPORTED_PROTOCOL = 132
_HINTS = {
    _UNSUPPORTED_PROTOCOL: "Set protocol to 3.1.1.",
    134: "Check username and password.",
    135: "Check username and password.",
}
_CERTIFICATE_HINTS = {  # by OpenSSL's X509_V_ERR code
    **dict.fromkeys((9, 10), "Check this computer's date, and renew the certificate if that is right."),
    **dict.fromkeys((62, 64), "Call the broker by a name that its certificate lists."),
    18: "Give the broker's own certificate as ca_file. If an authority signed it, the two need different names.",
    **dict.fromkeys((24, 26, 32, 79), "It or its authority was made for another purpose; make them anew."),
    **dict.fromkeys((66, 67, 68), "Its key or signature is too weak; make it anew."),
}


@dataclass(frozen=True)
class Connected:
    max_packet_bytes: int | None
    window: int  # how many messages may await their acknowledgement


@dataclass(frozen=True)
class Acknowledged:
    mid: int
    refusal: str | None


@dataclass(frozen=True)
class Lost:
    pass


ClientEvent = Connected | Acknowledged | MQTTMessage | Lost


class MqttClient:
    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        will: tuple[str, str] | None = None,
        largest_heard_bytes: int | None = None,
        keeps_session: bool = False,
    ) -> None:
        """With `keeps_session`, the broker holds each message for this client until it is given to `acknowledge`."""
        self._keeps_session = keeps_session
        self._settings, self._client_id, self._will = settings, client_id, will
        self._largest_heard_bytes = largest_heard_bytes
        self._password, self._tls = _password(settings), _tls_context(settings)
        self.is_up = False
        self.trouble: Trouble | None = None  # None until an attempt has failed
        self._paho: Client | None = None
        self._dialling: threading.Thread | None = None
        self._dialled: Client | Trouble | None = None
        self._dialled_s = 0.0
        self._refusal: Trouble | None = None
        self._events: list[ClientEvent] = []
        self._retry_s, self._next_try_s, self._up_since_s = _FIRST_RETRY_S, 0.0, 0.0
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)

    def wake(self) -> None:
        """Ends a `poll` early. The one method that any thread may call."""
        with suppress(OSError):
            self._wake_writer.send(b".")

    def poll(self, wait_s: float) -> list[ClientEvent]:
        """Sleeps until something happens or the time is over."""
        self._dial_if_due()
        peer: Any = self._paho and self._paho.socket()
        if not peer and not self._dialling:
            wait_s = min(wait_s, max(self._next_try_s - time.monotonic(), 0))
        buffered = isinstance(peer, ssl.SSLSocket) and peer.pending()
        reading, writing = [self._wake_reader, *filter(None, [peer])], [peer] if peer and self._wants_write() else []
        readable, _, _ = select.select(reading, writing, [], 0 if buffered or self._events else min(wait_s, 1))
        if self._wake_reader in readable:
            self._wake_reader.recv(4096)
        if self._paho:
            self._exchange(self._paho, read=bool(buffered) or peer in readable)
        events, self._events = self._events, []
        return events

    def publish(self, topic: str, payload: bytes | str, retain: bool = False) -> int:
        """At QoS 1. Returns the number that its acknowledgement will carry."""
        assert self._paho
        return self._paho.publish(topic, payload, qos=1, retain=retain).mid

    def subscribe(self, topic: str, with_retain_flag: bool = False, qos: int = 1) -> None:
        """`with_retain_flag` marks a retained message as one even when it comes live, which only MQTT 5 can do."""
        assert self._paho
        if with_retain_flag and self._settings.protocol == "5":
            self._paho.subscribe(topic, options=SubscribeOptions(qos=qos, retainAsPublished=True))
        else:
            self._paho.subscribe(topic, qos=qos)

    def acknowledge(self, messages: Iterable[MQTTMessage]) -> None:
        """Only those of the present connection. The broker sends the others again."""
        for message in messages:
            if self._paho and self.is_up:
                self._paho.ack(message.mid, message.qos)

    def fall_back_if_unwelcome(self) -> None:
        """To 3.1.1, where the broker refused version 5, hung up, or cannot read the greeting and waits for more."""
        is_ignored = self._paho and not self.is_up and time.monotonic() - self._dialled_s > _IGNORED_AFTER_S
        is_refused = self.trouble and self.trouble.cause in ("closed", "protocol")
        if self._settings.protocol == "5" and (is_ignored or is_refused):
            self._settings, self.trouble = self._settings.model_copy(update={"protocol": "3.1.1"}), None
            self.reconnect()

    def reconnect(self) -> None:
        """Hangs up on a broker that has stopped answering, and calls again."""
        self._hang_up()
        self._events.clear()
        self.retry_soon()

    def retry_soon(self) -> None:
        self._retry_s, self._next_try_s = _FIRST_RETRY_S, time.monotonic() + _FIRST_RETRY_S

    def close(self, with_will: bool = False) -> None:
        if self._paho and self.is_up and not with_will:
            self._paho.disconnect()
            self._paho.loop_write()
        self._hang_up()
        self._wake_reader.close()
        self._wake_writer.close()

    def _wants_write(self) -> bool:
        return bool(self._paho and self._paho.want_write())

    def _exchange(self, paho: Client, read: bool) -> None:
        try:
            if read:
                paho.loop_read()
            paho.loop_write()
            paho.loop_misc()
            if paho.socket():
                return
        except Exception:  # paho raises what it likes on a packet that it cannot decode
            pass
        if self.is_up:
            self._events.append(Lost())
            if time.monotonic() - self._up_since_s > _SETTLED_S:
                self._retry_s = _FIRST_RETRY_S
        hint = "" if self.is_up else " Check the port, and whether it needs TLS or protocol 3.1.1."
        closed = Trouble("broker", f"The broker at {self._settings.url} closed the connection.{hint}", "closed")
        self._fail(self._refusal or closed)

    def _fail(self, trouble: Trouble) -> None:
        self._hang_up()
        self.trouble = trouble
        self._next_try_s = time.monotonic() + self._retry_s * random.uniform(0.5, 1)  # a fleet must not call as one
        self._retry_s = min(self._retry_s * 2, _LONGEST_RETRY_S)

    def _hang_up(self) -> None:
        if self._paho and (peer := self._paho.socket()):
            peer.close()
        self._paho, self.is_up = None, False

    def _dial_if_due(self) -> None:
        if self._dialled:
            dialled, self._dialled, self._dialling = self._dialled, None, None
            if isinstance(dialled, Trouble):
                self._fail(dialled)
            else:
                self._paho, self._dialled_s = dialled, time.monotonic()
        elif not self._paho and not self._dialling and time.monotonic() >= self._next_try_s:
            self._refusal = None
            self._dialling = threading.Thread(target=self._dial, name="mqtt-dial", daemon=True)
            self._dialling.start()

    def _dial(self) -> None:
        """On a thread of its own, since a name lookup can block for a long time and cannot be given a limit."""
        paho, settings = self._new_client(), self._settings
        try:
            paho.connect(*settings.address, keepalive=settings.keepalive_s, **self._options_of_version_5())
            peer: Any = paho.socket()
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._dialled = paho
        except ssl.SSLCertVerificationError as error:
            self._dialled = Trouble(
                "broker",
                f"The certificate of {settings.url} is not trusted ({error.verify_message.rstrip('.')}). "
                + _CERTIFICATE_HINTS.get(error.verify_code, "Give the authority that signed it as ca_file."),
                "untrusted",
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            sentence = f"The broker at {settings.url} cannot be reached ({cause}). Check it and the network."
            self._dialled = Trouble("broker", sentence, "unreachable")
        self.wake()

    def _options_of_version_5(self) -> dict[str, Any]:
        if self._settings.protocol != "5":
            return {}
        properties = Properties(PacketTypes.CONNECT)
        if self._largest_heard_bytes:
            properties.MaximumPacketSize = self._largest_heard_bytes
        if self._keeps_session:
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_S, _MOST_UNACKNOWLEDGED
        return {"properties": properties, "clean_start": not self._keeps_session}

    def _new_client(self) -> Client:
        is_5 = self._settings.protocol == "5"
        paho = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if is_5 else not self._keeps_session,
            protocol=MQTTProtocolVersion.MQTTv5 if is_5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=self._keeps_session,
        )
        paho.max_inflight_messages = 0
        paho.on_connect = self._on_connect
        paho.on_publish = self._on_publish
        paho.on_message = lambda paho, data, message: self._events.append(message)
        paho.on_socket_register_write = lambda *_: None  # with this set, paho writes only when told to
        paho.username_pw_set(self._settings.username, self._password)
        if self._tls:
            paho.tls_set_context(self._tls)
        if self._will:
            paho.will_set(*self._will, qos=1, retain=True)
        return paho

    def _on_connect(self, paho: Client, data: None, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            hint = _HINTS.get(reason.value, "See its log.")
            sentence = f"The broker at {self._settings.url} refused the connection ({reason}). {hint}"
            self._refusal = Trouble(
                "broker", sentence, "protocol" if reason.value == _UNSUPPORTED_PROTOCOL else "refused"
            )
            return
        self.is_up, self.trouble, self._up_since_s = True, None, time.monotonic()
        window = getattr(properties, "ReceiveMaximum", _MOST_IN_FLIGHT if self._settings.protocol == "5" else 20)
        self._events.append(Connected(getattr(properties, "MaximumPacketSize", None), min(window, _MOST_IN_FLIGHT)))

    def _on_publish(self, paho: Client, data: None, mid: int, reason: Any, properties: Any) -> None:
        self._events.append(Acknowledged(mid, str(reason) if reason.is_failure else None))


def _password(settings: MqttSettings) -> str | None:
    if settings.password_file:
        return read_password(settings.password_file, "password_file")
    return settings.password.get_secret_value() if settings.password else None


def _tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    path = settings.ca_file
    try:
        context = ssl.create_default_context(cafile=path)
        # Python 3.13 turned this on. It refuses an authority without key usage, as mosquitto's manual makes one.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if path := settings.certificate_file:
            context.load_cert_chain(path, settings.key_file, password="")  # never ask on a terminal
    except OSError as error:
        raise SettingsError(
            f"{path}: cannot be used for TLS ({error.strerror}). Give PEM files, unencrypted."
        ) from None
    return context
