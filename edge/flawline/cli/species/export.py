"""`flawline export --rows identifications`."""

import difflib
from contextlib import closing
from pathlib import Path

import click

from flawline.cli.export_output import is_page, write_export
from flawline.cli.stored import Source
from flawline.errors import SettingsError
from flawline.species.answers import Outcome
from flawline.species.exports import counted, load_report, specimens_csv
from flawline.species.records import Search, all_records, lots_of
from flawline.store.store import Store
from flawline.store.totals import Filter

_LOTS_SHOWN = 10


def export_specimens(
    source: Source, chosen: Filter, name: str | None, outcome: Outcome | None, output: Path | None, separator: str
) -> None:
    if any(value is not None for field, value in chosen.values.items() if field not in ("lot", "station")):
        raise SettingsError("Specimens are chosen by time, lot, station, name and outcome. Drop the other filters.")
    search = Search(chosen.lot, name, chosen.since, chosen.until, outcome, chosen.station)
    with closing(Store(source.state)) as store:
        records = all_records(store.database)
    found = list(filter(search.finds, records))
    if is_page(output):
        station = source.station or next((each.fields["station"] for each in records), source.state.name)
        write_export(output, [load_report(source.state, found, search, station)])
    else:
        write_export(output, specimens_csv(counted(found, search), separator))
    if output:
        click.echo(f"Wrote {output}. Matching identifications: {len(counted(found, search))}.", err=True)
    if not found:
        lots = difflib.get_close_matches(search.lot, lots_of(records), _LOTS_SHOWN, cutoff=0) if search.lot else []
        hint = f" Stored lots: {', '.join(map(repr, lots))}." if lots else ""
        click.echo(f"No stored identifications match.{hint}", err=True)
