"""Stored pieces as a shift report for the printer."""

import re
from dataclasses import replace

from flawline.reports.pages import render
from flawline.reports.presentation import AS_STORED, Presentation
from flawline.store.store import MAX_PAGE, Store
from flawline.store.totals import GROUPS, Filter

_MOST_LINES_IN_A_TABLE = 60


def shift_report(store: Store, chosen: Filter, station: str, shown: Presentation = AS_STORED) -> str:
    """One HTML page that needs no other file and no script."""
    if chosen.last_seq is None:  # or its tables would disagree while the belt runs
        chosen = replace(chosen, last_seq=store.last_seq())
    return render(
        "shift_report.html",
        shown,
        station=station,
        chosen=chosen,
        totals=store.totals(chosen),
        timeline=store.timeline(chosen, shown.zone),
        why_not_seen=_why_not_seen(store, chosen),
        pareto=store.pareto(chosen),
        yields=store.yields(GROUPS, chosen),
        dirt=store.dirt_by_lot(chosen),
        has_stations=len(store.choices().stations) > 1,
        gaps=store.events("gap", chosen, limit=None),
        gate_faults=store.events("gate", chosen, limit=None),
        alarms=[alarm for alarm in store.events("alarm", chosen, limit=None) if alarm["active"]],
        most=_MOST_LINES_IN_A_TABLE,
    )


def _why_not_seen(store: Store, chosen: Filter) -> list[tuple[str, int]]:
    """Of the latest such pieces, commonest first. The newest reason stands for those that differ only in numbers."""
    if chosen.verdict not in (None, "uninspected"):
        return []
    alike: dict[str, list[str]] = {}
    for piece in store.pieces(replace(chosen, verdict="uninspected"), limit=MAX_PAGE):
        alike.setdefault(re.sub(r"[\d.]+", "", piece.reason or ""), []).append(piece.reason or "")
    return sorted(((reasons[0], len(reasons)) for reasons in alike.values()), key=lambda line: -line[1])
