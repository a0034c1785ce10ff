"""The table of `flawline watch`."""

from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from flawline.fleet.watched import MAX_STATIONS, Fleet

_CALM = {"running": "green", "idle": "", "paused": "yellow"}
_GAPS_SHOWN = 4


def fleet_table(fleet: Fleet, now_s: float, problem: str | None) -> Group:
    """Stations in trouble come first, so that a short terminal shows them."""
    rows = sorted(fleet.summaries(now_s), key=lambda row: row["state"] in _CALM and not _troubles(row))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in ("station", "state", "lot"):
        table.add_column(heading, overflow="fold")
    for heading in ("seq", "pieces", "rejected", "unseen", "missing", "backlog", "°C"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        rejected = f"{row['rejected'] / row['pieces']:.1%}" if row["pieces"] else None
        table.add_row(
            *(_text(row["station"]), _text(row["state"], _CALM.get(row["state"], "red")), _text(row["lot"])),
            *(_text(row["seq"]), _text(row["pieces"]), _text(rejected)),
            *(_text(row[name], "red" if row[name] else "") for name in ("uninspected", "missing")),
            *(_text(row["backlog"]), _text(row["temperature_c"])),
        )
    pieces, missing = (sum(row[name] for row in rows) for name in ("pieces", "missing"))
    lines = [
        _text(f"Stations: {len(rows)}. Pieces: {pieces}. {f'Missing: {missing}.' if missing else 'No gap.'}", "bold")
    ]
    lines += [_text(problem, "red")] if problem else []
    lines += [_text(f"Stations past the first {MAX_STATIONS} are left out.", "red")] if fleet.overflowed else []
    notes = [_text(f"{row['station']}: {trouble}", "red") for row in rows for trouble in _troubles(row)]
    return Group(*lines, *notes, table)


def _troubles(row: dict[str, Any]) -> list[str]:
    gaps = [str(first) if first == last else f"{first} to {last}" for first, last in row["gaps"][-_GAPS_SHOWN:]]
    return [
        *([f"gap in seq: {'..., ' * (len(row['gaps']) > _GAPS_SHOWN)}{', '.join(gaps)}"] if gaps else []),
        *([f"unreadable messages: {row['unreadable']}"] if row["unreadable"] else []),
        *((row["alarms"] or {}).values() if row["state"] != "offline" else ()),
    ]


def _text(value: object, style: str = "") -> Text:
    """Whatever a station sent stays text: neither markup nor a code for the terminal."""
    shown = "–" if value is None else str(value)[:300]
    return Text("".join(letter if letter.isprintable() else " " for letter in shown), style)
