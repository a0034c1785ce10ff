"""`flawline restore`."""

import time
from contextlib import suppress
from pathlib import Path

import click

from flawline.errors import DeviceError, SettingsError

_PATIENCE_S = 60


@click.command("restore")
@click.argument("archive", metavar="BACKUP.zip", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("file", metavar="[STATION.yaml]", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--state", type=click.Path(file_okay=False, path_type=Path), help="The state folder, in place of a file.")
def command(archive: Path, file: Path | None, state: Path | None) -> None:
    """Bring back a backup, at any path. STATION.yaml need not exist, and a running station restarts by itself.

    What it replaces is set aside in the state folder.
    """
    from flawline.files.settings import read_values
    from flawline.station.backup import settings_of
    from flawline.station.restore import Restore

    if state and not file:
        file = settings.file if (settings := settings_of(state)) else None
    elif not file:
        raise click.UsageError("Name the station's file or, with --state, its state folder.")
    values = None
    if file and file.exists():
        with suppress(SettingsError):  # a damaged file is a reason to restore
            values = dict(found) if isinstance(found := read_values(file), dict) else None
    if state is None:
        assert file
        state = file.parent / Path(str((values or {}).get("state") or "state")).expanduser()
    restore = Restore(state)
    earlier = restore.set_aside()
    manifest, file = restore.stage(archive, str(archive), file, web=values and values.get("web", {}))
    restore.confirm()
    deadline_s, was_running = time.monotonic() + _PATIENCE_S, False
    while not restore.finish():
        was_running = True
        if time.monotonic() > deadline_s:
            restore.discard()
            raise DeviceError(f"{state}: is in use by a program that does not give way. Stop it, and restore again.")
        time.sleep(0.2)
    click.echo(f"Restored {manifest.pieces} pieces of {manifest.made.astimezone():%Y-%m-%d %H:%M %Z} to {state}.")
    for aside in set(restore.set_aside()) - set(earlier):
        click.echo(f"What it replaced is in {aside}.")
    if file and not was_running and "camera" in read_values(file):  # the demo's file has none
        click.echo(f"Start it with: flawline run {file}")
