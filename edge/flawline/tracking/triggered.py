"""One picture for each trigger, and one piece for each picture: for sheets and portable rigs."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from flawline.inspection.piece import Piece
from flawline.inspection.pipeline import Inspecting
from flawline.inspection.stills import inspect_still
from flawline.tracking.conveyor import Conditions
from flawline.tracking.events import Arrival, LineEvent, Seen
from flawline.tracking.frozen import sample_of
from flawline.tracking.travel import Position
from flawline.tracking.view import View
from flawline.types import Frame

_LONGEST_WAIT_S = 1.0  # a picture taken later than this may show something else


class Triggered:
    def __init__(self, inspecting: Inspecting, view: View, every_frame: bool) -> None:
        """`every_frame` is for recordings and folders, whose pictures were each taken on purpose."""
        self._inspecting, self._view, self._every_frame = inspecting, view, every_frame
        self._expected_s: deque[float] = deque()  # triggers whose delay has not yet run out
        self._due: deque[Arrival] = deque()
        self._first_mm: float | None = None
        self._last_sample = b""

    @property
    def between_pieces(self) -> bool:
        return not self._due and not self._expected_s

    def trigger(self, time_s: float) -> None:
        """The first frame exposed at `time_s` or later is a piece. That may be in the future."""
        self._expected_s.append(time_s)

    def book_until(self, time_s: float, position_mm: Callable[[float], float]) -> list[LineEvent]:
        """Where the belt will be is known only once it is there."""
        events: list[LineEvent] = []
        while self._expected_s and self._expected_s[0] <= time_s:
            due_s = self._expected_s.popleft()
            events += self.expect(Arrival(position_mm(due_s), due_s))
        return events

    def expect(self, arrival: Arrival) -> list[LineEvent]:
        self._due.append(arrival)
        return [arrival]

    def advance(self, frame: Frame, position: Position, conditions: Conditions) -> list[LineEvent]:
        events = self.expect(Arrival(position.mm, frame.time_s)) if self._every_frame else []
        events += self.give_up_before(frame.time_s)
        if self._due and self._due[0].seen_s <= frame.time_s:
            events.append(self._inspect(frame, conditions))
        # Only triggers tell of pieces here, so the belt between them counts as empty.
        self._first_mm = position.mm if self._first_mm is None else self._first_mm
        return [*events, Seen(self._first_mm, position.mm)]

    def give_up_before(self, time_s: float) -> list[LineEvent]:
        late = sum(arrival.seen_s < time_s - _LONGEST_WAIT_S for arrival in self._due)
        return [self._unseen("no picture came in time after the trigger") for _ in range(late)]

    def finish(self, reason: str) -> list[LineEvent]:
        return [self._unseen(reason) for _ in range(len(self._due))]

    def _inspect(self, frame: Frame, conditions: Conditions) -> Piece:
        if unseen := conditions.blind.sentence if conditions.blind else self._repeated(frame):
            return self._unseen(unseen)
        view = self._view
        pixels = view.lane[0].apply(frame.pixels, drift_gain=conditions.drift_gain)
        piece = self._due.popleft().piece(inspect_still(pixels, view.scale, self._inspecting))
        return replace(piece, booked_mm=view.height_px * view.mm_per_px)

    def _repeated(self, frame: Frame) -> str | None:
        before, self._last_sample = self._last_sample, sample_of(frame).tobytes()
        is_repeated = before == self._last_sample and not self._every_frame
        return "the camera gave the very picture of the piece before" if is_repeated else None

    def _unseen(self, reason: str) -> Piece:
        arrival, view = self._due.popleft(), self._view
        length_mm, width_mm = view.height_px * view.mm_per_px, view.lane_width_px * view.mm_per_px
        return Piece(arrival.id, arrival.seen_s, arrival.belt_mm, length_mm, width_mm, 0.0, 0.0, unseen=reason)
