"""The store's writer: takes records from any thread without waiting, and commits them in batches."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

from flawline.errors import DeviceError
from flawline.reporting.messages import AlarmMessage, Message, PieceMessage
from flawline.reporting.stamps import Stamper
from flawline.store import outbox
from flawline.store.database import DamagedStoreError
from flawline.store.image_archive import ImageArchive, Place, pack_entry
from flawline.store.plc_queue import Taken, Waiting, add_waiting, remove_taken
from flawline.store.records import (
    Judged,
    insert_gate_outcome,
    insert_piece,
    last_run_s,
    pictured_defects,
    piece_message,
)
from flawline.store.retention import Retention, free_space
from flawline.store.saw import add_board
from flawline.store.settings import StoreSettings
from flawline.store.state_folder import StateFolder
from flawline.store.store import Store
from flawline.store.taken_files import File, FileNews, note_files, note_record
from flawline.store.totals import count_in, to_ms
from flawline.trouble import NOTICE_S, Alarms, Trouble

MAX_QUEUED_PIECES = 1000
_MAX_QUEUED_EVENTS = 5000
_MAX_QUEUED_BYTES = 32_000_000
_MOST_AT_ONCE = 200
_COMMIT_EVERY_S = 0.2  # each commit is a sync, which wears a card and may stall it
_RETRY_S = 1
_TRIM_EVERY_S = 30
_NEW_PACK_EVERY_S = 3600  # a pack goes when its newest picture expires
_DAMAGED = Trouble("disk", "The database is damaged. Records wait in memory while it is rescued.", "damaged")
_NEARLY_FULL = Trouble("disk", "The disk is nearly full, so no pictures are kept. Free some space.", "nearly_full")


@dataclass(frozen=True)
class Event:
    kind: str
    message: Message


@dataclass(frozen=True)
class GateOutcome:
    piece_id: str
    outcome: str
    lateness_ms: float


Item = Judged | Event | GateOutcome | FileNews | Taken


class Recorder:
    """`on_commit` is given the new records. `pictures_sent` is for each piece; None: there is no broker."""

    def __init__(
        self,
        folder: StateFolder,
        settings: StoreSettings,
        pictures_sent: int | None,
        stamper: Stamper,
        alarms: Alarms,
        on_commit: Callable[[list[PieceMessage]], None],
    ) -> None:
        self._folder, self._settings, self._stamper = folder, settings, stamper
        self._sends, self._pictures_sent = pictures_sent is not None, pictures_sent or 0
        self._on_commit = on_commit
        self._alarms = alarms
        free_space(ImageArchive(folder.path), settings)  # a database cannot even be opened on a full disk
        if rescue_text := folder.prepare():
            self._notice("store_damaged", rescue_text)
        self.store = Store(folder.path)
        self.store.on_damaged = self._report_damaged_record
        self._retention = Retention(self.store.database, self.store.archive, settings, self._report_loss)
        self.series, self.last_seq = folder.take_up_numbering(self.store.database)
        self.home, self._left_series = folder.home, ""
        self._open_files: list[File] = []
        self._has_dropped_a_piece = False
        with self.store.database.reading() as sql:
            self._started_s = stamper.clock.now_s() - last_run_s(sql)
        self._queue: deque[Item] = deque()
        self._queued_pieces = self._queued_bytes = self._unrecorded = 0
        self._arrived, self._flushing = threading.Condition(), threading.Lock()
        self._committed_s = self._trimmed_s = self._pack_started_s = -float("inf")
        self._untrimmed_bytes = 0.0
        self._allowance_bytes, self._allowed_s = self._most_allowance_bytes, self._run_s
        self._failure: Trouble | None = None
        self._picture_trouble: Trouble | None = None

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def is_storing(self) -> bool:
        return self._failure is None

    def add_piece(self, judged: Judged, wait: bool) -> bool:
        if wait and not self._failure and (self.queued >= _MOST_AT_ONCE or self._queued_bytes > _MAX_QUEUED_BYTES):
            self.flush()
        with self._arrived:
            if self._queued_pieces >= MAX_QUEUED_PIECES:
                self._unrecorded += 1
                self._has_dropped_a_piece = True
                self._notice("unrecorded", "Pieces were diverted without a record, as the disk took no more.")
                return False
            if self._queued_bytes > _MAX_QUEUED_BYTES:
                judged = replace(judged, piece=judged.piece.without_pictures())
            self._queued_pieces += 1
            self._queued_bytes += _memory_bytes(judged)
            self._queue.append(judged)
            self._arrived.notify()
        return True

    def add(self, item: Event | GateOutcome | Taken) -> None:
        with self._arrived:
            if len(self._queue) - self._queued_pieces < _MAX_QUEUED_EVENTS:
                self._queue.append(item)
                self._arrived.notify()
            else:
                self._notice("unrecorded_events", "Some alarms were not stored, as the disk took no more.")

    def add_files(self, news: FileNews) -> None:
        with self._arrived:
            if not self._has_dropped_a_piece:  # from then on no picture counts as done, so a restart mends it
                self._queue.append(news)
                self._arrived.notify()

    def leave_series(self) -> None:
        """Another store has used its next numbers."""
        self._left_series = self.series

    def step(self, wait_s: float) -> None:
        if wait_s:
            rest_s = self._committed_s + (_RETRY_S if self._failure else _COMMIT_EVERY_S) - time.monotonic()
            time.sleep(max(min(rest_s, wait_s), 0))
            with self._arrived:
                self._arrived.wait_for(lambda: self._queue, wait_s - max(rest_s, 0))
        self.flush()

    def flush(self) -> None:
        """Commits all that is queued now. What the disk refuses stays queued."""
        committed: list[list[PieceMessage]] = []
        with self._flushing:
            try:
                self._rescue_if_damaged()
                if self.series == self._left_series:
                    self.series = self._folder.start_series(self.store.database, self.last_seq)
                self._trim_if_due()
                for _ in range(0, len(self._queue), _MOST_AT_ONCE):
                    committed.append(self._commit())
                self._failure = None
            except DamagedStoreError:
                self._failure = _DAMAGED
            except (DeviceError, OSError) as error:
                self._failure = Trouble("disk", f"Records cannot be stored, and wait in memory. {error}", "records")
                self._trimmed_s = -float("inf")
            self._alarms.set("disk", self._failure or self._picture_trouble)
            for records in committed:
                self._on_commit(records)

    @property
    def _run_s(self) -> float:
        """How long stations have run on this store: an age that no clock jump can falsify."""
        return self._stamper.clock.now_s() - self._started_s

    @property
    def _most_allowance_bytes(self) -> float:
        return self._settings.passed_pictures_mb_a_day * 1e6 / 2

    def _commit(self) -> list[PieceMessage]:
        with self._arrived:
            batch, unrecorded = list(islice(self._queue, _MOST_AT_ONCE)), self._unrecorded
        self._committed_s = time.monotonic()
        records: list[PieceMessage] = []
        open_files = self._open_files
        with self.store.database.writing() as sql:
            for item in batch:
                if isinstance(item, Judged):
                    records.append(self._insert(sql, item, self.last_seq + len(records) + 1))
                    note_record(sql, records[-1].file, open_files)
                elif isinstance(item, FileNews):
                    open_files = note_files(sql, item, open_files)
                elif isinstance(item, Taken):
                    remove_taken(sql, item)
                elif isinstance(item, Event):
                    outbox.insert_event(sql, item.kind, item.message, send=self._sends)
                else:
                    insert_gate_outcome(sql, item.piece_id, item.outcome, item.lateness_ms)
            if unrecorded:
                self._store_alarm(
                    sql, "unrecorded", f"{unrecorded} pieces were diverted without a record: the disk was full."
                )
            if records:
                count_in(sql, records[0].seq, records[-1].seq)
                self._folder.note(self.series, records[-1].seq)
        self.last_seq, self._open_files = self.last_seq + len(records), open_files
        with self._arrived:
            self._queued_bytes -= sum(_memory_bytes(self._queue.popleft()) for _ in batch)
            self._queued_pieces -= len(records)
            self._unrecorded -= unrecorded
        return records

    def _insert(self, sql: sqlite3.Connection, judged: Judged, seq: int) -> PieceMessage:
        place = self._keep_pictures(judged, seq)
        pictured = pictured_defects(judged, self._pictures_sent) if place else []
        record = piece_message(judged, pictured, seq=seq, series=self.series, **self._stamper.stamp(judged.time))
        insert_piece(sql, seq, record, judged.judgement.dirt, self._run_s, place)
        if judged.saw:
            add_board(sql, record, judged.judgement.order_id, judged.saw)
        if judged.plc_registers:
            add_waiting(sql, Waiting(seq, to_ms(judged.time), judged.plc_registers))
        if self._sends:
            outbox.enqueue(sql, [outbox.Key("piece", seq), *(outbox.Key("image", seq, index) for index in pictured)])
        self._untrimmed_bytes += 1000 + _memory_bytes(judged)
        return record

    def _keep_pictures(self, judged: Judged, seq: int) -> Place | None:
        settings, passed = self._settings, judged.judgement.verdict == "pass"
        if not judged.piece.all_sections or self._failure or self._picture_trouble or settings.pictures == "none":
            return None
        if passed and (settings.pictures != "all" or not self._spend_allowance(_memory_bytes(judged))):
            return None
        if self._run_s - self._pack_started_s > _NEW_PACK_EVERY_S:
            self._pack_started_s = self._run_s
            self.store.archive.start_another()
        try:
            return self.store.archive.append(seq, pack_entry(judged.piece), self._pack_bytes)
        except OSError as error:
            sentence = f"Pictures cannot be kept ({error.strerror}). Check free space and permissions."
            self._picture_trouble = Trouble("disk", sentence, "pictures")
            return None

    @property
    def _pack_bytes(self) -> float:
        return min(self._settings.pictures_mb * 1e6 / 10, 32e6)

    def _spend_allowance(self, size_bytes: int) -> bool:
        earned = (self._run_s - self._allowed_s) * self._settings.passed_pictures_mb_a_day * 1e6 / 86_400
        self._allowance_bytes = min(self._allowance_bytes + earned, self._most_allowance_bytes)
        self._allowed_s = self._run_s
        affordable = size_bytes <= self._allowance_bytes
        self._allowance_bytes -= size_bytes * affordable
        return affordable

    def _trim_if_due(self) -> None:
        grown = self._untrimmed_bytes > min(self._pack_bytes, self._settings.records_mb * 1e6 / 10)
        if not grown and self._run_s - self._trimmed_s < _TRIM_EVERY_S:
            return
        stamp = self._stamper.stamp()
        now_ms = to_ms(stamp["time"]) if stamp["clock_synced"] else None
        self._retention.trim_pictures(self._run_s, now_ms)
        is_full = not free_space(self.store.archive, self._settings)
        self._picture_trouble = _NEARLY_FULL if is_full else None
        more = self._retention.trim_records(self._run_s, now_ms)
        self._trimmed_s, self._untrimmed_bytes = -float("inf") if more else self._run_s, 0

    def _rescue_if_damaged(self) -> None:
        database = self.store.database
        if database.damaged:
            self._folder.note(self.series, self.last_seq)
            with database.closed():
                self._notice("store_damaged", self._folder.rescue())
                database.damaged = False
                database.rescues += 1

    def _notice(self, code: str, sentence: str) -> None:
        self._alarms.report(Trouble(code, sentence), NOTICE_S)

    def _report_damaged_record(self, seq: int) -> None:
        self._notice(
            "record_damaged",
            f"The record of piece {seq} is damaged, so exports lack it. Replace the card or disk soon.",
        )

    def _report_loss(self, sql: sqlite3.Connection, loss: str) -> None:
        self._store_alarm(sql, "records_dropped", loss)
        remedy = "Undelivered records were dropped to make room. Mend the link to the broker, or raise records_mb."
        self._notice("records_dropped", remedy)

    def _store_alarm(self, sql: sqlite3.Connection, code: str, text: str) -> None:
        alarm = AlarmMessage(code=code, message=text, active=True, **self._stamper.stamp())
        outbox.insert_event(sql, "alarm", alarm, send=self._sends)


def _memory_bytes(item: Item) -> int:
    if not isinstance(item, Judged):
        return 0
    return sum(len(section.jpeg) for section in item.piece.all_sections) + 200 * len(item.piece.defects)
