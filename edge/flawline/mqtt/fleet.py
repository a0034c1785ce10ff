"""What a subscriber knows of all stations on a broker, and which of their pieces it has not been given."""

import bisect
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from flawline.reporting.messages import StateMessage
from flawline.types import Verdict

MAX_STATIONS = 10_000
MAX_GAPS_A_STATION = 1000
TOPICS = ("availability", "state", "piece")
_SILENT_AFTER_HEARTBEATS = 3


class _Piece(BaseModel):
    """The little that is needed of a record, which is much quicker to read than the whole."""

    seq: int
    series: str = ""
    verdict: Verdict


@dataclass
class Numbers:
    """Which sequence numbers have come since the first."""

    highest: int | None = None
    gaps: list[tuple[int, int]] = field(default_factory=list)  # first and last missing
    forgotten: int = 0  # missing in gaps that are no longer listed

    @property
    def missing(self) -> int:
        return self.forgotten + sum(last - first + 1 for first, last in self.gaps)

    def expect(self, seq: int) -> None:
        """All up to `seq` should have come by now."""
        if self.highest is not None and seq > self.highest:
            self.gaps.append((self.highest + 1, seq))
            if len(self.gaps) > MAX_GAPS_A_STATION:
                first, last = self.gaps.pop(0)
                self.forgotten += last - first + 1
        self.highest = seq if self.highest is None else max(seq, self.highest)

    def arrive(self, seq: int) -> bool:
        """False for one that was sent again."""
        self.expect(seq - 1)
        if seq - 1 == self.highest:
            self.highest = seq
            return True
        at = bisect.bisect(self.gaps, seq, key=lambda gap: gap[0]) - 1
        if at < 0 or self.gaps[at][1] < seq:
            return False
        first, last = self.gaps[at]
        self.gaps[at : at + 1] = [gap for gap in ((first, seq - 1), (seq + 1, last)) if gap[0] <= gap[1]]
        return True


@dataclass
class Watched:
    name: str
    online: bool | None = None
    state: StateMessage | None = None
    heard_s: float = 0
    series: str | None = None
    numbers: Numbers = field(default_factory=Numbers)
    verdicts: dict[str, int] = field(default_factory=lambda: {"pass": 0, "reject": 0, "uninspected": 0})
    repeats: int = 0
    unreadable: int = 0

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
        return {
            "station": self.name,
            "state": self.condition(now_s),
            "seq": self.numbers.highest if self.numbers.highest is not None else self.state and self.state.last_seq,
            "pieces": sum(self.verdicts.values()),
            "rejected": self.verdicts["reject"],
            "uninspected": self.verdicts["uninspected"],
            "missing": self.numbers.missing,
            "gaps": self.numbers.gaps,
            "repeats": self.repeats,
            "unreadable": self.unreadable,
            **told,
        }

    def hear_piece(self, piece: _Piece) -> None:
        self._follow(piece.series)
        if self.numbers.arrive(piece.seq):
            self.verdicts[piece.verdict] += 1
        else:
            self.repeats += 1

    def hear_state(self, state: StateMessage, retained: bool, now_s: float) -> None:
        self.state, self.heard_s = state, now_s
        if not retained and state.backlog == 0:  # so a loss at the very end shows too
            self._follow(state.series)
            self.numbers.expect(state.last_seq)

    def _follow(self, series: str) -> None:
        if self.series not in (None, series):
            self.numbers = Numbers(forgotten=self.numbers.missing)
        self.series = series


class Fleet:
    def __init__(self) -> None:
        self.stations: dict[str, Watched] = {}
        self.overflowed = False
        self.interruptions = 0  # of this subscriber's own connection

    @property
    def caveat(self) -> str | None:
        """A station that is back on the broker first sends its backlog to nobody."""
        if self.interruptions and any(station.numbers.missing for station in self.stations.values()):
            return "This watch lost the broker for a time. What stations delivered meanwhile counts as missing here."
        return None

    def hear(self, topic: str, payload: bytes, retained: bool, now_s: float) -> None:
        _, name, kind = topic.split("/")
        if not payload:  # a retained message was cleared: the station is retired
            self.stations.pop(name, None)
            return
        if name not in self.stations and len(self.stations) >= MAX_STATIONS:
            self.overflowed = True
            return
        station = self.stations.get(name) or self.stations.setdefault(name, Watched(name))
        try:
            if kind == "piece":
                station.hear_piece(_Piece.model_validate_json(payload))
            elif kind == "state":
                station.hear_state(StateMessage.model_validate_json(payload), retained, now_s)
            else:
                station.online = payload == b"online"
        except ValidationError:
            station.unreadable += 1

    def summaries(self, now_s: float) -> list[dict[str, Any]]:
        return [self.stations[name].summary(now_s) for name in sorted(self.stations)]
