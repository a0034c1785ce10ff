"""All of a station's gates, and which of them takes a piece."""

from collections.abc import Callable, Mapping
from functools import partial

from flawline.clock import Clock
from flawline.hardware.devices import Output
from flawline.hardware.settings import GateSettings, SortingGateSettings
from flawline.station.gate import Gate
from flawline.station.workers import Step
from flawline.tracking.events import Arrival, Event, RanBack, Seen, Undecided
from flawline.tracking.gate_schedule import GateResult
from flawline.tracking.travel import Travel
from flawline.trouble import Alarms
from flawline.types import Verdict


def destination(gates: Mapping[str, GateSettings], verdict: Verdict, grade: str | None) -> str | None:
    """The nearest gate that names the grade, else the verdict, else the reject gate. None: the end of the belt."""
    nearest_first = sorted(gates.items(), key=lambda item: item[1].distance_mm)
    sorting = {name: gate for name, gate in nearest_first if isinstance(gate, SortingGateSettings)}
    takers = [
        *(name for name, gate in sorting.items() if grade in gate.grades),
        *(name for name, gate in sorting.items() if verdict in gate.verdicts),
        *(name for name in gates if name not in sorting and verdict != "pass"),
    ]
    return takers[0] if takers else None


class Gates:
    """By the name of their setting. There may be none."""

    def __init__(
        self,
        settings: Mapping[str, GateSettings],
        outputs: Mapping[str, Output],
        travel: Travel,
        alarms: Alarms,
        clock: Clock,
        report: Callable[[GateResult], None],
    ) -> None:
        self._settings, self._report = settings, report
        self._gates = {
            name: Gate(name, gate, outputs[name], travel, alarms, clock, partial(self._note, name))
            for name, gate in settings.items()
        }
        fail_safe = [name for name, gate in settings.items() if gate.takes_unseen]
        self._last_fail_safe = max(fail_safe, key=lambda name: settings[name].distance_mm, default=None)
        self._deciding: dict[str, str] = {}  # by piece, the gate whose outcome is the piece's

    @property
    def steps(self) -> dict[str, Step]:
        return {name: gate.step for name, gate in self._gates.items()}

    @property
    def is_any_resting(self) -> bool:
        return any(gate.is_resting for gate in self._gates.values())

    def set_view_length(self, length_mm: float) -> None:
        for gate in self._gates.values():
            gate.view_length_mm = length_mm

    def take(self, verdict: Verdict, grade: str | None) -> bool:
        return destination(self._settings, verdict, grade) is not None

    def follow(self, event: Event) -> None:
        for gate in self._gates.values():
            match event:
                case Arrival():
                    gate.book(event.id, event.belt_mm)
                case Undecided():
                    gate.leave_undecided(event.id, event.length_mm)
                case RanBack():
                    gate.mark_unseen_from(event.belt_mm)
                case Seen():
                    gate.mark_seen(event.start_mm, event.end_mm)

    def settle(self, piece_id: str, length_mm: float, verdict: Verdict, grade: str | None) -> None:
        taker = destination(self._settings, verdict, grade)
        if (deciding := taker or self._last_fail_safe) and self._gates[deciding].has_booked(piece_id):
            self._deciding[piece_id] = deciding
        for name, gate in self._gates.items():
            gate.settle(piece_id, length_mm, passed=name != taker and not self._backs_up(name, taker, verdict))

    def _backs_up(self, name: str, taker: str | None, verdict: Verdict) -> bool:
        """The reject gate also acts on what a gate before it should have taken, and did not pass."""
        gate = self._settings[name]
        is_behind = taker is not None and gate.distance_mm >= self._settings[taker].distance_mm
        return is_behind and verdict != "pass" and not isinstance(gate, SortingGateSettings)

    def _note(self, name: str, result: GateResult) -> None:
        """One outcome for each piece. A gate that took it for want of a verdict has the last word."""
        has_last_word = self._deciding.get(result.piece_id) == name or result.outcome == "diverted_late_verdict"
        if has_last_word and self._deciding.pop(result.piece_id, None) is not None:
            self._report(result)
