"""Empties the outbox into the broker. A row goes only when the broker has acknowledged it."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from flawline.errors import DeviceError, FlawlineError
from flawline.mqtt.client import Acknowledged, ClientEvent, Connected, Lost, MqttClient
from flawline.mqtt.in_flight import InFlight, Unacknowledged
from flawline.mqtt.truncation import truncated
from flawline.store import outbox
from flawline.store.defect_pictures import defect_picture
from flawline.store.outbox import Key
from flawline.store.records import image_topic, unzip
from flawline.store.state_folder import FolderLock
from flawline.store.store import Store, StoredPiece

RETRY_REFUSED_S = 5
_READ_AHEAD = 200
_DELETE_EVERY_S = 0.25
_LOOK_EVERY_S = 1  # for rows that another process wrote
_MAX_UNSTORED = 100
_BARRED_S = 3600
_OVERSIZE = "#"  # among the refusals; such a record stays, and is tried again on the next connection


@dataclass
class _Queue:
    """One kind of message, so that a kind that the broker refuses holds up no other."""

    after: Key
    ahead: deque[tuple[Key, bytes | None]] = field(default_factory=deque)
    may_have_more: bool = True
    closed_until_s: float = 0

    def rewind(self) -> None:
        self.after, self.may_have_more = Key(self.after.kind, 0), True
        self.ahead.clear()


class OutboxSender:
    def __init__(
        self,
        store: Store,
        client: MqttClient,
        root_topic: str,
        max_message_kb: int,
        kinds: Iterable[str] = outbox.KINDS,
    ) -> None:
        self._store, self._client, self._root_topic = store, client, root_topic
        self._queues = {kind: _Queue(Key(kind, 0)) for kind in kinds}
        self._in_flight = InFlight(max_message_kb * 1000)
        self._limit = self._in_flight.limit
        self._sole_sender = FolderLock(store.database.path.with_name("delivery.lock"))
        self._is_sole_sender = False
        self._unstored: deque[tuple[str, bytes, bool]] = deque(maxlen=_MAX_UNSTORED)
        self._done: set[Key] = set()  # acknowledged, and still in the outbox
        self._rescues = 0
        self._deleted_s = self._looked_s = 0.0
        self._foreign_topics_barred_until_s = 0.0
        self._pictured: StoredPiece | None = None
        self._has_new_rows = False
        self.refusals: dict[str, str] = {}  # by topic
        self.delivered = dict.fromkeys(outbox.KINDS, 0)
        self.unreadable = 0
        self.is_stalled = False  # messages went unanswered, and the outbox has not been empty since

    @property
    def is_idle(self) -> bool:
        has_rows = any(self._is_open(queue) and (queue.ahead or queue.may_have_more) for queue in self._queues.values())
        return not (self.has_unacknowledged or self._has_new_rows or has_rows)

    @property
    def has_unacknowledged(self) -> bool:
        return bool(self._in_flight.messages or self._unstored)

    def notify(self) -> None:
        """Says, from any thread, that the outbox has new rows."""
        self._has_new_rows = True
        self._client.wake()

    def send_unstored(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """For what is worthless after a lost connection. It goes first, and replaces a retained one that waits."""
        if retain:
            self._unstored = deque((item for item in self._unstored if item[0] != topic), _MAX_UNSTORED)
        self._unstored.append((topic, payload, retain))

    def hear(self, event: ClientEvent) -> None:
        if isinstance(event, Connected):
            self._in_flight.connected(event)
            self.refusals.clear()
        elif isinstance(event, Acknowledged) and (sent := self._in_flight.acknowledge(event.mid)):
            self._acknowledged(sent, event.refusal)
        elif isinstance(event, Lost):
            if (culprit := self._in_flight.lost()) and self._learn_from(culprit):
                self._client.retry_soon()
            self._start_over()

    def work(self, with_outbox: bool = True) -> None:
        now_s = time.monotonic()
        if self._in_flight.is_overdue:
            self._in_flight.give_up()
            self._client.reconnect()
            self._start_over()
            self.is_stalled = True
        if self._has_new_rows or now_s - self._looked_s > _LOOK_EVERY_S:
            self._look_again(now_s)
        while self._client.is_up and self._unstored and self._in_flight.has_room:
            self._send_unstored(*self._unstored.popleft())
        try:
            if with_outbox and self._client.is_up and self._is_sole_sender:
                self._send_stored()
        except DeviceError:  # the recorder meets the same trouble, and tells of it
            for queue in self._queues.values():
                queue.may_have_more = False
        if now_s - self._deleted_s > _DELETE_EVERY_S or not self._in_flight.messages:
            self.delete_acknowledged()
        self.is_stalled &= not (self._client.is_up and self.is_idle)

    def delete_acknowledged(self) -> None:
        """Takes acknowledged rows out of the outbox. If a crash undoes that, they are only sent again."""
        self._deleted_s = time.monotonic()
        if self._done:
            try:
                with self._store.database.writing(durable=False) as sql:
                    outbox.remove(sql, self._done)
            except DeviceError:
                return
            self._done.clear()

    def close(self) -> None:
        self.delete_acknowledged()
        self._sole_sender.release()

    def _start_over(self) -> None:
        self._unstored.clear()
        for queue in self._queues.values():
            queue.rewind()
            queue.closed_until_s = 0

    def _learn_from(self, culprit: Unacknowledged) -> bool:
        """Whether the next connection will be tried another way."""
        if self._is_own(culprit.topic):
            return self._limit.refused(culprit.size_bytes)
        self._foreign_topics_barred_until_s = time.monotonic() + _BARRED_S  # records matter more than discovery
        return True

    def _is_own(self, topic: str) -> bool:
        return topic.startswith(f"{self._root_topic}/")

    def _send_unstored(self, topic: str, payload: bytes, retain: bool) -> None:
        if not self._is_own(topic):
            if len(payload) <= self._limit.most_bytes(topic) and time.monotonic() > self._foreign_topics_barred_until_s:
                self._publish(topic, payload, retain, None)
        elif (short := self._truncated(topic, payload)) is not None:
            self._publish(topic, short, retain, None)

    def _truncated(self, topic: str, payload: bytes) -> bytes | None:
        """None if even its shortest form is too large."""
        short = truncated(payload, self._limit.room_bytes(topic))
        return short if len(short) <= self._limit.most_bytes(topic) else None

    def _look_again(self, now_s: float) -> None:
        self._has_new_rows, self._looked_s = False, now_s
        self._is_sole_sender = self._is_sole_sender or self._sole_sender.take()
        rescued, self._rescues = self._store.database.rescues != self._rescues, self._store.database.rescues
        if may_fit_now := self._limit.forget_if_old():
            self.refusals.pop(_OVERSIZE, None)
        for queue in self._queues.values():
            queue.may_have_more = True
            if rescued or may_fit_now:
                queue.rewind()

    def _is_open(self, queue: _Queue) -> bool:
        return time.monotonic() >= queue.closed_until_s

    def _send_stored(self) -> None:
        for kind, queue in self._queues.items():
            while self._is_open(queue) and self._in_flight.has_room and (row := self._next(queue)):
                self._send(*row)
                if kind == "image":  # slow to make, so records get their turn in between
                    self._client.wake()
                    break
                if kind in self.refusals:  # one is enough to learn whether it still holds
                    queue.closed_until_s = time.monotonic() + RETRY_REFUSED_S

    def _next(self, queue: _Queue) -> tuple[Key, bytes | None] | None:
        while not queue.ahead and queue.may_have_more:
            with self._store.database.reading() as sql:
                rows = outbox.waiting(sql, queue.after, _READ_AHEAD)
            queue.after, queue.may_have_more = rows[-1][0] if rows else queue.after, len(rows) == _READ_AHEAD
            in_flight = {sent.key for sent in self._in_flight.messages.values()}
            queue.ahead.extend(row for row in rows if row[0] not in self._done and row[0] not in in_flight)
        return queue.ahead.popleft() if queue.ahead else None

    def _send(self, key: Key, content: bytes | None) -> None:
        try:
            topic, payload = self._picture(key, content) if key.kind == "image" else self._record(key, content)
        except (FlawlineError, ValueError):
            self.unreadable += key.kind != "image"
            topic, payload = "", b""
        if payload:
            self._publish(topic, payload, False, key)
        elif payload is None:
            self.refusals[_OVERSIZE] = "a record is over the size limit even when shortened"
        else:
            self._done.add(key)

    def _publish(self, topic: str, payload: bytes, retain: bool, key: Key | None) -> None:
        self._in_flight.add(self._client.publish(topic, payload, retain), Unacknowledged(topic, len(payload), key))

    def _record(self, key: Key, content: bytes | None) -> tuple[str, bytes | None]:
        if content is None:
            raise ValueError("the outbox points at nothing")
        topic = f"{self._root_topic}/{key.kind}"
        return topic, self._truncated(topic, unzip(content) if key.kind == "piece" else content)

    def _picture(self, key: Key, piece_id: object) -> tuple[str, bytes]:
        if not self._pictured or self._pictured.record.seq != key.ref:
            self._pictured = self._store.piece(str(piece_id))
        if not self._pictured:
            return "", b""
        topic = f"{self._root_topic}/{image_topic(self._pictured.record.id, key.part)}"
        return topic, defect_picture(self._pictured.piece, key.part, self._limit.room_bytes(topic))

    def _acknowledged(self, sent: Unacknowledged, refusal: str | None) -> None:
        name = sent.key.kind if sent.key else sent.topic.removeprefix(f"{self._root_topic}/")
        if refusal and self._is_own(sent.topic):  # a broker without Home Assistant may well refuse discovery
            self.refusals[name] = refusal
        elif self.refusals.pop(name, None) and sent.key:
            self._queues[name].closed_until_s = 0
        if sent.key and refusal:
            self._queues[name].rewind()
            self._queues[name].closed_until_s = time.monotonic() + RETRY_REFUSED_S
        elif sent.key:
            self._done.add(sent.key)
            self.delivered[name] += 1
