"""Saved specimens as CSV for a spreadsheet, and as a load's report for the printer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import get_args

from flawline.reports.exports import Rows, table_as_csv
from flawline.reports.presentation import AS_STORED, Presentation
from flawline.species.answers import Outcome
from flawline.species.logbook import specimen_file
from flawline.species.records import Record, Search
from flawline.species.report import embedded, render

_COLUMNS = (
    *("station", "id", "time", "local_time", "specimen", "lot", "operator"),
    *("species", "reason", "declared", "declaration", "note", "library"),
)
_MOST_PICTURED = 300
_PICTURE_SIDE_PX = 192


def counted(records: Sequence[Record], search: Search) -> list[Record]:
    """Voided specimens count only where they are asked for."""
    return [record for record in records if (record.outcome == "voided") == (search.outcome == "voided")]


def specimens_csv(records: Sequence[Record], separator: str, shown: Presentation = AS_STORED) -> Iterator[bytes]:
    """`records` come newest first, and the rows oldest first."""
    return table_as_csv(shown.table(_rows(records[::-1])), separator)


def load_report(
    state: Path, records: Sequence[Record], search: Search, station: str, shown: Presentation = AS_STORED
) -> bytes:
    """HTML in UTF-8. What disagrees comes first, and what was voided last."""
    in_order = sorted(records, key=lambda record: record.outcome == "disagrees")[::-1]
    pictures = {}
    for record in in_order[:_MOST_PICTURED]:
        with suppress(OSError):  # the record stands without its photo
            pictures[record.id] = embedded(specimen_file(state, record, "photo1.jpg").read_bytes(), _PICTURE_SIDE_PX)
    title = "Wood specimens" if search.lot is None else f"Lot {search.lot or '(none)'}, wood specimens"
    return render(
        "load_report.html",
        shown,
        title=f"{title}: {station}",
        search=search,
        made=datetime.now(timezone.utc),
        standing=[record for record in in_order if record.outcome != "voided"],
        voided=[record for record in in_order if record.outcome == "voided"],
        counts=dict.fromkeys(get_args(Outcome), 0) | Counter(record.outcome for record in records),
        pictures=pictures,
    )


def _rows(records: Sequence[Record]) -> Rows:
    yield *_COLUMNS, "candidates", "photos", "outcome", "corrections"
    for record in records:
        fields = record.fields
        candidates = " | ".join(f"{each['species']} {each['score']:.2f}" for each in fields["candidates"])
        corrections = " | ".join(f"{each.time} {'; '.join(each.changes)} ({each.reason})" for each in record.amendments)
        yield *map(fields.get, _COLUMNS), candidates, " | ".join(fields["photos"]), record.outcome, corrections
