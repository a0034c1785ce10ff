"""`flawline service`."""

import os
from pathlib import Path

import click

_station_file = click.argument("station_file", metavar="STATION.yaml", type=click.Path(path_type=Path))


@click.group("service")
def command() -> None:
    """Run the station from boot, under systemd."""


@command.command()
@_station_file
@click.option("--user", help="Who runs it. By default you, who called sudo; or else a new user, flawline.")
@click.option("--print", "only_print", is_flag=True, help="Show the unit and change nothing.")
def install(station_file: Path, user: str | None, only_print: bool) -> None:
    """Write the unit, enable it and start it."""
    from flawline.station import service

    caller = os.environ.get("SUDO_USER") or os.environ.get("USER") or "root"
    user = user or (service.OWN_USER if caller == "root" else caller)
    if only_print:
        click.echo(service.unit_text(station_file, user), nl=False)
        return
    service.install(station_file, user)
    click.echo(f"The station starts now and at every boot, as user {user}. Follow it with: journalctl -fu flawline")


@command.command()
def address() -> None:
    """Wait until the service is up, and show how to reach its page."""
    from flawline.station import service

    click.echo("\n".join(service.wait_for_address()) or "The station runs, and has told no address of a page.")


@command.command("compile")
def compile_loops() -> None:
    """Compile for this processor now, so that no start and no first piece waits for it."""
    from flawline.cli.warm_up import warm_up

    for name in warm_up():
        click.echo(f"Compiling: {name}")


@command.command()
def uninstall() -> None:
    """Stop the service and remove its unit; records and profiles stay."""
    from flawline.station import service

    service.uninstall()
    click.echo("The service is stopped and removed.")


@command.command()
@_station_file
def rest(station_file: Path) -> None:
    """Switch off the gate and all lamps; the unit does this after every stop or crash."""
    from flawline.files.settings import read_settings
    from flawline.hardware.settings import DevicesOfStation
    from flawline.hardware.wiring import rest_outputs

    if station_file.exists():  # not before the first start has written it
        rest_outputs(read_settings(station_file, DevicesOfStation))
