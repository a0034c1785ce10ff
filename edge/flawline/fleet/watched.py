"""What a subscriber knows of all stations on a broker, and which of their pieces it has not been given."""

from dataclasses import dataclass, field
from typing import Any

from flawline.fleet.reading import Picture, UnreadableError, picture_number, read_message, read_picture
from flawline.fleet.sequence import SequenceTracker
from flawline.reporting.messages import DefectPart, Message, PieceMessage, StateMessage, Time

MAX_STATIONS = 10_000
TOPICS = ("availability", "state", "piece")
_MAX_SERIES_A_STATION = 20
_MAX_NAME_LENGTH = 100
_SILENT_AFTER_HEARTBEATS = 3


@dataclass(frozen=True)
class LatestDefect:
    piece_id: str
    index: int
    time: Time
    defect: DefectPart
    picture_number: int | None = None


@dataclass
class Watched:
    name: str
    online: bool | None = None
    state: StateMessage | None = None
    heard_s: float = 0
    numbers: dict[str, SequenceTracker] = field(default_factory=dict)  # by series, the one heard last at the end
    verdicts: dict[str, int] = field(default_factory=lambda: {"pass": 0, "reject": 0, "uninspected": 0})
    repeats: int = 0
    unreadable: int = 0
    last_unreadable: str | None = None
    latest_defect: LatestDefect | None = None

    @property
    def missing(self) -> int:
        return sum(numbers.missing for numbers in self.numbers.values())

    @property
    def gaps(self) -> list[tuple[int, int]]:
        return [gap for numbers in self.numbers.values() for gap in numbers.gaps]

    def condition(self, now_s: float) -> str:
        if self.online is False:
            return "offline"
        if self.state is None:
            return "unknown"
        if now_s - self.heard_s > _SILENT_AFTER_HEARTBEATS * self.state.heartbeat_s:
            return "silent"
        return self.state.state

    def summary(self, now_s: float) -> dict[str, Any]:
        told = {
            name: getattr(self.state, name, None) for name in ("product", "lot", "backlog", "temperature_c", "alarms")
        }
        newest = next(reversed(self.numbers.values()), None)
        return {
            "station": self.name,
            "state": self.condition(now_s),
            "seq": newest.highest if newest else self.state and self.state.last_seq,
            "pieces": sum(self.verdicts.values()),
            "rejected": self.verdicts["reject"],
            "uninspected": self.verdicts["uninspected"],
            "missing": self.missing,
            "gaps": self.gaps,
            "repeats": self.repeats,
            "unreadable": self.unreadable,
            **told,
        }

    def hear_piece(self, piece: PieceMessage) -> None:
        if not self._numbers_of(piece.series).arrive(piece.seq):
            self.repeats += 1
            return
        self.verdicts[piece.verdict] += 1
        index = 0 if piece.defect_index is None and piece.verdict == "reject" else piece.defect_index
        if index is not None and 0 <= index < len(piece.defects):
            number = picture_number(piece, index)
            self.latest_defect = LatestDefect(piece.id, index, piece.time, piece.defects[index], number)

    def hear_state(self, state: StateMessage, retained: bool, now_s: float) -> None:
        if not (retained and self.state and self.state.id == state.id):
            self.state, self.heard_s = state, now_s
        if state.backlog == 0 and (not retained or state.series in self.numbers):  # so a loss at the very end shows too
            self._numbers_of(state.series).expect(state.last_seq)

    def dismiss(self) -> None:
        """Forgets the gaps and unreadable messages so far. Counting starts again with the next piece or state."""
        self.numbers = {}
        self.unreadable, self.last_unreadable = 0, None

    def _numbers_of(self, series: str) -> SequenceTracker:
        numbers = self.numbers.pop(series, SequenceTracker())
        self.numbers[series] = numbers
        if len(self.numbers) > _MAX_SERIES_A_STATION:
            numbers.forgotten += self.numbers.pop(next(iter(self.numbers))).missing
        return numbers


class Fleet:
    def __init__(self, max_stations: int = MAX_STATIONS) -> None:
        self.stations: dict[str, Watched] = {}
        self.max_stations = max_stations
        self.overflowed = False
        self.interruptions = 0  # of this subscriber's own connection

    @property
    def caveat(self) -> str | None:
        """A station that is back on the broker first sends its backlog to nobody."""
        if self.interruptions and any(station.missing for station in self.stations.values()):
            return "This watch lost the broker for a time. What stations delivered meanwhile counts as missing here."
        return None

    def hear(self, topic: str, payload: bytes, retained: bool, now_s: float) -> Message | Picture | None:
        """Returns what was read, if it is worth keeping."""
        name, kind = split_topic(topic)
        if not payload and kind in ("state", "availability"):  # a retained message was cleared: the station is retired
            self.stations.pop(name, None)
            return None
        station = self._station(name)
        if kind == "availability":
            station.online = payload == b"online"
            return None
        try:
            heard = read_picture(kind, payload) if kind.startswith("image") else read_message(name, kind, payload)
        except UnreadableError as error:
            station.unreadable, station.last_unreadable = station.unreadable + 1, f"{kind.partition('/')[0]}: {error}"
            return None
        if isinstance(heard, StateMessage):
            station.hear_state(heard, retained, now_s)
            return None
        if isinstance(heard, PieceMessage):
            station.hear_piece(heard)
        return heard

    def summaries(self, now_s: float) -> list[dict[str, Any]]:
        return [self.stations[name].summary(now_s) for name in sorted(self.stations)]

    def _station(self, name: str) -> Watched:
        """One past the limit is not followed, but its records are still read."""
        if name not in self.stations:
            if len(self.stations) >= self.max_stations:
                self.overflowed = True
                return Watched(name)
            self.stations[name] = Watched(name)
        return self.stations[name]


def split_topic(topic: str) -> tuple[str, str]:
    """The station's name, and the rest."""
    _, name, kind = topic.split("/", 2)
    return name[:_MAX_NAME_LENGTH] or "?", kind
