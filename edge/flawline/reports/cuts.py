"""Planned parts as rows for a spreadsheet, and as tickets that go with each board."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from flawline.errors import SettingsError
from flawline.reports.pages import render
from flawline.reports.presentation import Presentation
from flawline.store.saw import MAX_WAITING
from flawline.store.store import Store

COLUMNS = ("cut", "part", "start_mm", "end_mm", "length_mm", "value", "saw", "counted")
_AT_ONCE = 100

Record = dict[str, Any]


def with_outcomes(store: Store, records: Iterable[Record]) -> Iterator[Record]:
    """Each cut gains what `COLUMNS` names. A board that never met this store's saw has no `saw` and no `counted`."""
    records = iter(records)
    while batch := list(islice(records, _AT_ONCE)):
        boards = store.saw.boards(record["id"] for record in batch)
        for record in batch:
            board = boards.get(record["id"])
            outcomes = board.part_outcomes if board else []
            for index, cut in enumerate(record["cuts"]):
                cut |= {"cut": index + 1, "length_mm": round(cut["end_mm"] - cut["start_mm"], 2)}
                cut["saw"] = outcomes[index] if board else None
                cut["counted"] = board and bool(board.order_id) and cut["saw"] not in ("skipped", "spoiled")
            yield record | {"is_outside_order": bool(board and not board.order_id)}


def tickets(store: Store, records: Iterable[Record], shown: Presentation) -> str:
    boards = list(islice(with_outcomes(store, records), MAX_WAITING + 1))
    if len(boards) > MAX_WAITING:
        raise SettingsError(f"That would be over {MAX_WAITING} tickets. Choose fewer boards, by lot or by time.")
    return render("tickets.html", shown, boards=boards)
