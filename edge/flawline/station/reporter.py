"""All that the station sees of the store and the broker."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from flawline.clock import Clock
from flawline.errors import DeviceError
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Piece
from flawline.mqtt.publisher import Publisher
from flawline.mqtt.settings import MqttSettings
from flawline.reporting.messages import (
    AlarmMessage,
    Command,
    GapMessage,
    GateMessage,
    PieceMessage,
    StationState,
    valid_text,
)
from flawline.reporting.stamps import Stamper
from flawline.store import outbox
from flawline.store.plc_queue import Taken, next_waiting
from flawline.store.recorder import Event, GateOutcome, Recorder
from flawline.store.records import Judged, Provenance
from flawline.store.saw import Outcome
from flawline.store.settings import StoreSettings
from flawline.store.state_folder import StateFolder
from flawline.store.taken_files import FileNews
from flawline.trouble import NOTICE_S, Alarms, Trouble

_MOST_BEFORE_THE_GATE = 200


class Reporter:
    """Locks the state folder. Each of `steps` belongs to one thread; the `report_` methods suit any."""

    def __init__(
        self,
        state: Path,
        station: str,
        store: StoreSettings,
        mqtt: MqttSettings | None,
        alarms: Alarms,
        clock: Clock,
        on_command: Callable[[Command], None],
    ) -> None:
        self.on_stored: Callable[[PieceMessage], None] | None = None
        self.running: Callable[[], Provenance | None] = lambda: None  # alarms and gaps are put down to its lot
        self._on_their_way: deque[tuple[str, Provenance]] = deque(maxlen=_MOST_BEFORE_THE_GATE)
        self._stamper = Stamper(station, clock)
        self._known_backlog = 0
        self._alarms = alarms
        with ExitStack() as stack:
            folder = StateFolder(state)
            stack.callback(folder.release)
            self._recorder = Recorder(
                folder, store, mqtt.pictures_per_piece if mqtt else None, self._stamper, alarms, self._committed
            )
            self.store = self._recorder.store
            stack.callback(self.store.close)
            self._publisher = mqtt and Publisher(
                mqtt, self._recorder, self._stamper, alarms, lambda: self.backlog, on_command
            )
            self._held: ExitStack | None = stack.pop_all()
        self.steps: dict[str, Callable[[float], None]] = {"store": self._recorder.step}
        if self._publisher:
            self.steps["mqtt"] = self._publisher.step

    @property
    def backlog(self) -> int:
        """Stored records, alarms included, that the broker has not acknowledged. With no broker, 0."""
        if self._publisher and self._held:
            with suppress(DeviceError), self.store.database.reading() as sql:
                self._known_backlog = outbox.backlog(sql)
        return self._known_backlog

    @property
    def delivered(self) -> int:
        """Pieces that the broker has acknowledged since the start."""
        return self._publisher.sender.delivered["piece"] if self._publisher else 0

    @property
    def is_storing(self) -> bool:
        return self._recorder.is_storing

    def report_piece(
        self,
        piece: Piece,
        judgement: Judgement,
        time: datetime,
        provenance: Provenance,
        wait: bool = False,
        saw: Outcome | None = None,
        plc_registers: bytes | None = None,
    ) -> bool:
        """False if the record cannot be kept. It waits for the disk only if told to."""
        self._on_their_way.append((piece.id, provenance))
        return self._recorder.add_piece(Judged(piece, judgement, time, provenance, saw, plc_registers), wait)

    def report_alarm(self, code: str, message: str, active: bool = True) -> None:
        alarm = AlarmMessage(code=code, message=valid_text(message), active=active, **self._stamp())
        self._recorder.add(Event("alarm", alarm))

    def report_gap(self, length_mm: float, reason: str) -> None:
        gap = GapMessage(length_mm=round(float(length_mm), 1), reason=valid_text(reason), **self._stamp())
        self._recorder.add(Event("gap", gap))

    def report_gate(self, piece_id: str, outcome: str, lateness_ms: float) -> None:
        """Every outcome is stored; one that contradicts the verdict is also published."""
        result = GateOutcome(piece_id, outcome, round(float(lateness_ms), 1))
        self._recorder.add(result)
        if outcome not in ("passed", "diverted"):
            its_own = dict(self._on_their_way.copy()).get(piece_id)  # the next lot may have begun
            self._recorder.add(Event("gate", GateMessage(**vars(result), **self._stamp(its_own))))

    def report_taken(self, taken: Taken) -> None:
        self._recorder.add(taken)

    def empty_plc_queue(self) -> None:
        """For a station without Modbus: a PLC that comes later must not get old pieces."""
        with suppress(DeviceError), self.store.database.reading() as sql:
            if next_waiting(sql, 0):
                self.report_taken(Taken(self._recorder.last_seq))

    def report_files(self, event: FileNews) -> None:
        self._recorder.add_files(event)

    def report_state(self, state: StationState) -> None:
        if jump_s := self._stamper.jump_s():
            text = f"The clock jumped by {jump_s:+.0f} s. Order pieces by their number, not their time."
            self._alarms.report(Trouble("clock_jump", text), NOTICE_S)
        if self._publisher:
            self._publisher.set_state(state)

    def close(self, wait_s: float) -> None:
        """Call it after the steps have stopped. Raises if the disk would not take the last records."""
        if self._held is None:
            return
        with self._held:
            for _ in range(2):  # the first may find the database damaged, or the disk full of pictures
                self._recorder.flush()
            if self._publisher:
                self._publisher.close(wait_s)
            self._known_backlog, self._held = self.backlog, None
        if lost := self._recorder.queued:
            raise DeviceError(f"{lost} records were lost at the stop. {self._alarms.standing.get('disk', '')}")

    def _stamp(self, provenance: Provenance | None = None) -> dict[str, Any]:
        running = provenance or self.running()
        names = {name: getattr(running, name, None) for name in ("product", "lot", "supplier")}
        return self._stamper.stamp() | {name: text and valid_text(text) for name, text in names.items()}

    def _committed(self, records: list[PieceMessage]) -> None:
        if self._publisher:
            self._publisher.sender.notify()
        if self.on_stored:
            for record in records:
                self.on_stored(record)
