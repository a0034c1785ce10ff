"""`flawline amend`."""

from pathlib import Path

import click


@click.command("amend")
@click.argument("record_id", metavar="ID")
@click.option("--state", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--reason", required=True, help="Why; it is kept with the record.")
@click.option("--by", help="Who makes the correction.")
@click.option("--void/--unvoid", "voided", default=None, help="The record no longer counts, or counts again.")
@click.option("--specimen", help="The right name.")
@click.option("--lot", help="The right lot.")
@click.option("--operator", help="Who really took the photos.")
@click.option("--note", help="The right note.")
@click.option("--declared", metavar="SPECIES", help="What the papers really say.")
@click.option(
    "-m",
    "--library",
    "folder",
    type=click.Path(path_type=Path),
    help="With --declared, to know a species' other names.",
)
def command(
    record_id: str,
    state: Path,
    reason: str,
    by: str | None,
    voided: bool | None,
    folder: Path | None,
    **texts: str | None,
) -> None:
    """Correct or void a saved wood specimen. What it said before stays on record.

    ID is the record's id, or its start, as `flawline export --rows identifications` and the reports show it.
    """
    from flawline.errors import InputError
    from flawline.species.catalogue import read_catalogue
    from flawline.species.delivery import last_station_name
    from flawline.species.logbook import open_logbook
    from flawline.species.names import printable

    given = {name: text for name, text in texts.items() if text is not None}
    if not given and voided is None:
        raise click.UsageError("Say what to correct, such as --lot, or give --void.")
    if (station := last_station_name(state)) is None:
        raise InputError(f"{state}: holds no specimens. Name the rig's state folder.")
    with open_logbook(state, station) as logbook:
        record = logbook.amend(record_id, given, voided, by, reason, read_catalogue(folder) if folder else None)
    for each in record.amendments:
        click.echo(printable(f"{each.time}  {'; '.join(each.changes)} ({each.reason})"))
    click.echo(f"{printable(record.fields['specimen'] or record.id)}: {record.outcome}")
