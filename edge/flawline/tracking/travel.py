"""How far the belt has moved: by an encoder or by a set speed."""

from dataclasses import dataclass
from typing import Protocol

from flawline.tracking.look import Look

_SPEED_SPAN_S = 0.1


@dataclass(frozen=True)
class Position:
    """Where the top row of a frame lies on the belt. `doubt` says why nothing there may pass."""

    mm: float
    doubt: str | None = None
    is_guess: bool = False


class Encoder(Protocol):
    lost_edges: int
    """Counts up whenever pulses were missed."""

    def position_mm(self, time_s: float) -> float:
        """Signed travel since the start, at any past time of the last half minute; safe on any thread."""
        ...


class Gauge(Protocol):
    """Knows the belt's travel without the pictures."""

    def locate(self, look: Look) -> Position: ...

    def position_mm(self, time_s: float) -> float: ...


class Travel(Protocol):
    def locate(self, look: Look) -> Position:
        """Called once for each frame that is inspected, in order."""
        ...

    def is_steady_until(self, look: Look) -> bool:
        """Whether this frame can be located without those since the last that was. It changes nothing."""
        ...

    def position_mm(self, time_s: float) -> float:
        """For the gate, on its own thread."""
        ...


def speed_mm_s(travel: Travel, time_s: float) -> float:
    return (travel.position_mm(time_s) - travel.position_mm(time_s - _SPEED_SPAN_S)) / _SPEED_SPAN_S


class EncoderTravel:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._lost_edges = encoder.lost_edges

    def locate(self, look: Look) -> Position:
        position_mm = self.position_mm(look.frame.time_s)
        lost_before, self._lost_edges = self._lost_edges, self._encoder.lost_edges
        return Position(position_mm, "encoder pulses were lost" if self._lost_edges != lost_before else None)

    def position_mm(self, time_s: float) -> float:
        return self._encoder.position_mm(time_s)


class SetSpeedTravel:
    def __init__(self, speed_mm_s: float) -> None:
        self._speed_mm_s = speed_mm_s

    def locate(self, look: Look) -> Position:
        return Position(self.position_mm(look.frame.time_s))

    def position_mm(self, time_s: float) -> float:
        return self._speed_mm_s * time_s
