"""Empties the outbox into the broker. A row goes only when the broker has acknowledged it."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from flawline.errors import DeviceError, FlawlineError
from flawline.mqtt.client import Acknowledged, Connected, Lost, MqttClient, News
from flawline.mqtt.flights import Flight, Flights
from flawline.mqtt.truncation import fitted
from flawline.store import outbox
from flawline.store.defect_pictures import defect_picture
from flawline.store.outbox import Key
from flawline.store.records import image_topic, unzip
from flawline.store.state_folder import FolderLock
from flawline.store.store import Store, StoredPiece

RETRY_REFUSED_S = 5
_READ_AHEAD = 200
_SETTLE_EVERY_S = 0.25
_LOOK_EVERY_S = 1  # for rows that another process wrote
_MAX_UNSTORED = 100
_BARRED_S = 3600
_OVERSIZE = "#"  # among the refusals; such a record stays, and is tried again on the next connection


@dataclass
class _Lane:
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
        self._lanes = {kind: _Lane(Key(kind, 0)) for kind in kinds}
        self._flights = Flights(max_message_kb * 1000)
        self._limit = self._flights.limit
        self._sole_sender = FolderLock(store.database.path.with_name("delivery.lock"))
        self._is_sole_sender = False
        self._unstored: deque[tuple[str, bytes, bool]] = deque(maxlen=_MAX_UNSTORED)
        self._done: set[Key] = set()  # acknowledged, and still in the outbox
        self._rescues = 0
        self._settled_s = self._looked_s = 0.0
        self._foreign_topics_barred_until_s = 0.0
        self._pictured: StoredPiece | None = None
        self._stirred = False
        self.refusals: dict[str, str] = {}  # by topic
        self.delivered = dict.fromkeys(outbox.KINDS, 0)
        self.unreadable = 0
        self.is_stalled = False  # messages went unanswered, and the outbox has not been empty since

    @property
    def is_idle(self) -> bool:
        lanes_busy = any(self._is_open(lane) and (lane.ahead or lane.may_have_more) for lane in self._lanes.values())
        return not (self.has_flights or self._stirred or lanes_busy)

    @property
    def has_flights(self) -> bool:
        return bool(self._flights.in_air or self._unstored)

    def stir(self) -> None:
        """Says, from any thread, that the outbox has new rows."""
        self._stirred = True
        self._client.wake()

    def send_unstored(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """For what is worthless after a lost connection. It goes first, and replaces a retained one that waits."""
        if retain:
            self._unstored = deque((item for item in self._unstored if item[0] != topic), _MAX_UNSTORED)
        self._unstored.append((topic, payload, retain))

    def hear(self, news: News) -> None:
        if isinstance(news, Connected):
            self._flights.connected(news)
            self.refusals.clear()
        elif isinstance(news, Acknowledged) and (flight := self._flights.land(news.mid)):
            self._landed(flight, news.refusal)
        elif isinstance(news, Lost):
            if (culprit := self._flights.lost()) and self._learn_from(culprit):
                self._client.retry_soon()
            self._start_over()

    def work(self, with_outbox: bool = True) -> None:
        now_s = time.monotonic()
        if self._flights.is_overdue:
            self._flights.give_up()
            self._client.reconnect()
            self._start_over()
            self.is_stalled = True
        if self._stirred or now_s - self._looked_s > _LOOK_EVERY_S:
            self._look_again(now_s)
        while self._client.is_up and self._unstored and self._flights.has_room:
            self._send_unstored(*self._unstored.popleft())
        try:
            if with_outbox and self._client.is_up and self._is_sole_sender:
                self._send_stored()
        except DeviceError:  # the recorder meets the same trouble, and tells of it
            for lane in self._lanes.values():
                lane.may_have_more = False
        if now_s - self._settled_s > _SETTLE_EVERY_S or not self._flights.in_air:
            self.settle()
        self.is_stalled &= not (self._client.is_up and self.is_idle)

    def settle(self) -> None:
        """Takes acknowledged rows out of the outbox. If a crash undoes that, they are only sent again."""
        self._settled_s = time.monotonic()
        if self._done:
            try:
                with self._store.database.writing(durable=False) as sql:
                    outbox.remove(sql, self._done)
            except DeviceError:
                return
            self._done.clear()

    def close(self) -> None:
        self.settle()
        self._sole_sender.release()

    def _start_over(self) -> None:
        self._unstored.clear()
        for lane in self._lanes.values():
            lane.rewind()
            lane.closed_until_s = 0

    def _learn_from(self, culprit: Flight) -> bool:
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
        elif (short := self._fitted(topic, payload)) is not None:
            self._publish(topic, short, retain, None)

    def _fitted(self, topic: str, payload: bytes) -> bytes | None:
        """None if even its shortest form is too large."""
        short = fitted(payload, self._limit.room_bytes(topic))
        return short if len(short) <= self._limit.most_bytes(topic) else None

    def _look_again(self, now_s: float) -> None:
        self._stirred, self._looked_s = False, now_s
        self._is_sole_sender = self._is_sole_sender or self._sole_sender.take()
        rescued, self._rescues = self._store.database.rescues != self._rescues, self._store.database.rescues
        if may_fit_now := self._limit.forget_if_old():
            self.refusals.pop(_OVERSIZE, None)
        for lane in self._lanes.values():
            lane.may_have_more = True
            if rescued or may_fit_now:
                lane.rewind()

    def _is_open(self, lane: _Lane) -> bool:
        return time.monotonic() >= lane.closed_until_s

    def _send_stored(self) -> None:
        for kind, lane in self._lanes.items():
            while self._is_open(lane) and self._flights.has_room and (row := self._next(lane)):
                self._send(*row)
                if kind == "image":  # slow to make, so records get their turn in between
                    self._client.wake()
                    break
                if kind in self.refusals:  # one is enough to learn whether it still holds
                    lane.closed_until_s = time.monotonic() + RETRY_REFUSED_S

    def _next(self, lane: _Lane) -> tuple[Key, bytes | None] | None:
        while not lane.ahead and lane.may_have_more:
            with self._store.database.reading() as sql:
                rows = outbox.waiting(sql, lane.after, _READ_AHEAD)
            lane.after, lane.may_have_more = rows[-1][0] if rows else lane.after, len(rows) == _READ_AHEAD
            flying = {flight.key for flight in self._flights.in_air.values()}
            lane.ahead.extend(row for row in rows if row[0] not in self._done and row[0] not in flying)
        return lane.ahead.popleft() if lane.ahead else None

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
        self._flights.add(self._client.publish(topic, payload, retain), Flight(topic, len(payload), key))

    def _record(self, key: Key, content: bytes | None) -> tuple[str, bytes | None]:
        if content is None:
            raise ValueError("the outbox points at nothing")
        topic = f"{self._root_topic}/{key.kind}"
        return topic, self._fitted(topic, unzip(content) if key.kind == "piece" else content)

    def _picture(self, key: Key, piece_id: object) -> tuple[str, bytes]:
        if not self._pictured or self._pictured.record.seq != key.ref:
            self._pictured = self._store.piece(str(piece_id))
        if not self._pictured:
            return "", b""
        topic = f"{self._root_topic}/{image_topic(self._pictured.record.id, key.part)}"
        return topic, defect_picture(self._pictured.piece, key.part, self._limit.room_bytes(topic))

    def _landed(self, flight: Flight, refusal: str | None) -> None:
        name = flight.key.kind if flight.key else flight.topic.removeprefix(f"{self._root_topic}/")
        if refusal and self._is_own(flight.topic):  # a broker without Home Assistant may well refuse discovery
            self.refusals[name] = refusal
        elif self.refusals.pop(name, None) and flight.key:
            self._lanes[name].closed_until_s = 0
        if flight.key and refusal:
            self._lanes[name].rewind()
            self._lanes[name].closed_until_s = time.monotonic() + RETRY_REFUSED_S
        elif flight.key:
            self._done.add(flight.key)
            self.delivered[name] += 1
