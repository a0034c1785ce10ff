"""`flawline export`."""

import re
import sys
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import click

from flawline.cli.stored import find_source, source_argument, state_option

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t"}
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_PAGES = (".html", ".htm")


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
@click.option("--rows", type=click.Choice(["pieces", "defects", "lots", "identifications"]), default="pieces")
@click.option("--separator", type=click.Choice(list(_SEPARATORS)), default="comma", help="With semicolon, 1,5 for 1.5.")
@click.option(
    "--since", type=_moment, metavar="TIME", help="Local time, such as 2027-01-02T06:00, or 8h for 8 hours ago."
)
@click.option("--until", type=_moment, metavar="TIME", help="Not included.")
@click.option("--lot")
@click.option("--supplier")
@click.option("--grade")
@click.option("--class", "label", help="Only pieces with a defect of this class.")
@click.option("--verdict", type=click.Choice(["pass", "reject", "uninspected"]))
def command(
    source: Path | None, state: Path | None, output: Path | None, rows: str, separator: str, **only: Any
) -> None:
    """Write stored pieces as CSV, or as a printable shift report. The station may be running.

    Without --output, CSV goes to standard output.
    """
    from flawline.reporting.exports import csv_chunks, shift_report
    from flawline.reporting.store import Store
    from flawline.reporting.totals import Filter

    found, chosen = find_source(source, state), Filter(**only)
    if chosen.since and chosen.until and chosen.since >= chosen.until:
        raise click.UsageError("--until must be later than --since; it is not included.")
    if output and output.suffix.lower() not in (".csv", ".tsv", ".txt", *_PAGES):
        raise click.UsageError("--output must end in .csv for a spreadsheet, or .html for the report.")
    with closing(Store(found.state)) as store:
        if output and output.suffix.lower() in _PAGES:
            station = found.station or next((record["station"] for record in store.records(chosen)), found.state.name)
            _write(output, [shift_report(store, chosen, station).encode()])
        elif output:
            _write(output, csv_chunks(store, chosen, rows, _SEPARATORS[separator], alone=True))
        else:
            chunks = csv_chunks(store, chosen, rows, _SEPARATORS[separator], alone=True)
            next(chunks)  # the byte order mark helps a spreadsheet, and hinders a pipe
            sys.stdout.buffer.writelines(chunks)
        if output:
            kind, count = "pieces", store.totals(chosen).pieces
            if rows == "identifications":
                kind, count = rows, len(store.events("identification", chosen, limit=None))
            click.echo(f"Wrote {output}. Matching {kind}: {count}.", err=True)


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    """A failure leaves no half file that could be taken for the whole."""
    from flawline.cli.progress import progress_bar

    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file, progress_bar() as bar:
            file.writelines(bar.track(chunks, description=f"Writing {path.suffix}"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
