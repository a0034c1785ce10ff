"""`flawline backup`."""

from pathlib import Path

import click

from flawline.cli.stored import file_or_folder, source_argument, state_option


@click.command("backup")
@source_argument
@state_option
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .zip file.")
@click.option("--no-pictures", is_flag=True, help="Leave out the pictures of pieces, which take most of the room.")
def command(source: Path | None, state: Path | None, output: Path, no_pictures: bool) -> None:
    """Save a station's records, models, profiles, libraries and settings. The station may be running.

    The file holds the passwords in the settings, so keep it as you keep them.
    """
    from flawline.files.durable import write_durably
    from flawline.station.backup import backup_chunks, read_any_station, settings_of

    path = file_or_folder(source, state)
    if output.suffix.lower() != ".zip":
        raise click.UsageError("--output must end in .zip.")
    settings = settings_of(path) if path.is_dir() else read_any_station(path)
    write_durably(output, backup_chunks(settings.state if settings else path, settings, not no_pictures), mode=0o600)
    click.echo(f"Wrote {output}, {output.stat().st_size / 1e6:.1f} MB.")
    if settings is None:
        click.echo("It holds no settings. For those too, name the station's file.")
