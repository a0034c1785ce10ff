"""Counts what the saw's operator reports against the order.

A planned part counts at once, so that the boards behind it are not planned for the same part. The saw then confirms it,
or gives it back.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection

from flawline.station.jobs import JobManager
from flawline.store.saw import Board, Outcome, SawQueue

_GIVEN_BACK = ("skipped", "spoiled")


class Saw:
    def __init__(self, queue: SawQueue, jobs: JobManager) -> None:
        self._queue, self._jobs = queue, jobs
        self._lock = threading.Lock()  # an undo must not be counted before what it undoes

    def settle(
        self, piece_id: str, outcome: Outcome, spoiled: Collection[int] = (), with_earlier: bool = False
    ) -> None:
        with self._lock:
            self._count(self._queue.settle(piece_id, outcome, spoiled, with_earlier))

    def undo(self, piece_id: str) -> None:
        with self._lock:
            self._count(self._queue.undo(piece_id))

    def _count(self, changes: list[tuple[Board, Board]]) -> None:
        orders: dict[tuple[str, str], tuple[Counter[str], Counter[str]]] = defaultdict(lambda: (Counter(), Counter()))
        for before, after in changes:
            if before.order_id:
                made, sawn = orders[before.product, before.order_id]
                for part, was, now in zip(before.parts, before.part_outcomes, after.part_outcomes, strict=True):
                    made[part] += (was in _GIVEN_BACK) - (now in _GIVEN_BACK)
                    sawn[part] += (now == "done") - (was == "done")
        for (name, order_id), (made, sawn) in orders.items():
            if (product := self._jobs.settings.products.get(name)) and product.cutting:
                self._jobs.job.tally.correct(product.cutting.parts.resolve(), order_id, made, sawn)
