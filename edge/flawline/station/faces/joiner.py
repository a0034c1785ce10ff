"""Stands between the loops and the dispatch, and makes one piece of a board's two faces."""

from collections.abc import Mapping

from flawline.clock import Clock
from flawline.station.dispatch import Dispatch
from flawline.station.faces.by_place import PairingByPlace
from flawline.station.faces.by_turn import PairingByTurn
from flawline.station.jobs import Job
from flawline.tracking.events import Event
from flawline.tracking.travel import Travel
from flawline.types import Face


class Joiner:
    def __init__(
        self, dispatch: Dispatch, travels: Mapping[Face, Travel], between_mm: float | None, clock: Clock
    ) -> None:
        self.dispatch, self.turning = dispatch, PairingByTurn(dispatch.send, clock)
        self._by_place = None if between_mm is None else PairingByPlace(dispatch.send, between_mm)
        self._travels = travels

    @property
    def is_waiting(self) -> bool:
        return self.turning.is_waiting or (self._by_place is not None and self._by_place.is_waiting)

    def send(self, face: Face, event: Event, job: Job, time_s: float) -> None:
        """`time_s` is that of the camera's latest frame."""
        if self._by_place:
            lag_mm = self._travels["front"].position_mm(time_s) - self._travels[face].position_mm(time_s)
            self._by_place.take(face, event, job, lag_mm)
        elif job.product.is_turned_over:
            self.turning.take(event, job)
        else:
            self.turning.give_up("the product was changed")
            self.dispatch.send(event, job)

    def give_up(self, reason: str) -> None:
        """Inspection has stopped, and the belt may not have."""
        if self._by_place:
            self._by_place.give_up(reason)
        else:
            self.turning.lose_step(reason)
