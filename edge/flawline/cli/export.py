"""`flawline export`."""

import difflib
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from flawline.cli.stored import Source, find_source, source_argument, state_option
from flawline.species.answers import Outcome

if TYPE_CHECKING:
    from flawline.reports.presentation import Presentation
    from flawline.store.store import Choices, Store
    from flawline.store.totals import Filter

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t"}
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_NAMES_SHOWN = 10


def _moment(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+)([mhd])", text):
            return datetime.now(timezone.utc) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        raise click.BadParameter("write a time as 2027-01-02 or 2027-01-02T06:00, or as 8h or 7d ago.") from None


@click.command("export")
@source_argument
@state_option
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="A .csv file, or .html for the report."
)
@click.option("--rows", type=click.Choice(["pieces", "defects", "cuts", "lots", "identifications"]), default="pieces")
@click.option(
    "--separator",
    type=click.Choice(list(_SEPARATORS)),
    help="With semicolon, 1,5 for 1.5.  [default: comma; tab for .tsv]",
)
@click.option(
    "--since", type=_moment, metavar="TIME", help="Local time, such as 2027-01-02T06:00, or 8h for 8 hours ago."
)
@click.option("--until", type=_moment, metavar="TIME", help="Not included.")
@click.option("--lot")
@click.option("--supplier")
@click.option("--product")
@click.option("--station", help="In the folder of `flawline watch --web`, which holds many.")
@click.option("--grade")
@click.option("--class", "label", help="Only pieces with a defect of this class.")
@click.option("--verdict", type=click.Choice(["pass", "reject", "uninspected"]))
@click.option("--name", help="Only wood specimens with this in their name, species, operator or note.")
@click.option("--outcome", type=click.Choice(get_args(Outcome)), help="Only wood specimens with this outcome.")
def command(
    source: Path | None,
    state: Path | None,
    output: Path | None,
    rows: str,
    separator: str | None,
    name: str | None,
    outcome: Outcome | None,
    **only: Any,
) -> None:
    """Write stored pieces or wood specimens as CSV, or as a printable report. The station may be running.

    Without --output, CSV goes to standard output.
    """
    from flawline.cli.export_output import PAGE_SUFFIXES, is_page, write_export
    from flawline.reports.cuts import tickets
    from flawline.reports.exports import csv_chunks
    from flawline.reports.presentation import Presentation
    from flawline.store.store import Store
    from flawline.store.totals import Filter

    found, chosen = find_source(source, state), Filter(**only)
    if chosen.since and chosen.until and chosen.since >= chosen.until:
        raise click.UsageError("--until must be later than --since; it is not included.")
    if output and output.suffix.lower() not in (".csv", ".tsv", ".txt", *PAGE_SUFFIXES):
        raise click.UsageError("--output must end in .csv for a spreadsheet, or .html for the report.")
    if output and output.exists() and any(path.exists() and output.samefile(path) for path in found.named_paths):
        raise click.UsageError(f"{output} is a file that the station's settings name. Give --output another name.")
    separator = _SEPARATORS[separator or ("tab" if output and output.suffix.lower() == ".tsv" else "comma")]
    if rows == "identifications":
        from flawline.cli.species.export import export_specimens

        export_specimens(found, chosen, name, outcome, output, separator)
        return
    if name or outcome:
        raise click.UsageError("--name and --outcome choose wood specimens. Add --rows identifications.")
    with closing(Store(found.state)) as store:
        chosen = replace(_as_stored(chosen, store.choices()), last_seq=store.last_seq())
        shown = Presentation(units=found.units)
        damaged: set[int] = set()
        store.on_damaged = damaged.add
        if is_page(output) and rows == "cuts":
            write_export(output, [tickets(store, store.records(chosen), shown).encode()])
        elif is_page(output):
            write_export(output, [_page(store, chosen, found, shown).encode()])
        else:
            write_export(output, csv_chunks(store, chosen, rows, separator, alone=True, shown=shown))
        count = store.totals(chosen).pieces
        if damaged:
            numbers = ", ".join(map(str, sorted(damaged)))
            click.echo(
                f"Left out, since the record is damaged: piece {numbers}. Replace the card or disk soon.", err=True
            )
        if output:
            click.echo(f"Wrote {output}. Matching pieces: {count}.", err=True)
        if not count:
            click.echo(" ".join(["No stored pieces match.", *_hints(store, chosen)]), err=True)


def _as_stored(chosen: "Filter", choices: "Choices") -> "Filter":
    """The report writes `dead_knot` as `dead knot`, and people write `Dead knot`."""

    def plain(name: str) -> str:
        return name.casefold().replace("_", " ")

    def stored(name: str | None, names: list[str]) -> str | None:
        alike = [each for each in names if name and plain(each) == plain(name)]
        return alike[0] if len(alike) == 1 else name

    return replace(chosen, label=stored(chosen.label, choices.labels), grade=stored(chosen.grade, choices.grades))


def _hints(store: "Store", chosen: "Filter") -> Iterator[str]:
    """Why an export may be empty: a name that no record has, or the wrong kind of row."""
    choices = store.choices()
    if store.events("identification", limit=1):
        yield "For wood specimens, add --rows identifications."
    for heading, name, names in [
        ("lots", chosen.lot, choices.lots),
        ("suppliers", chosen.supplier, choices.suppliers),
        ("products", chosen.product, choices.products),
        ("stations", chosen.station, choices.stations),
        ("grades", chosen.grade, choices.grades),
        ("classes", chosen.label, choices.labels),
    ]:
        if name and name not in names:
            shown = difflib.get_close_matches(name, names, _NAMES_SHOWN, cutoff=0)
            yield f"Stored {heading}: {', '.join(map(repr, shown)) or 'none'}{', ...' * (len(names) > len(shown))}."


def _page(store: "Store", chosen: "Filter", source: Source, shown: "Presentation") -> str:
    from flawline.reports.shift_report import shift_report

    station = source.station or next((each["station"] for each in store.records(chosen)), source.state.name)
    return shift_report(store, chosen, station, shown)
