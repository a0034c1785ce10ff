"""`flawline run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flawline.cli.page_access import PageAccess, page_options

if TYPE_CHECKING:
    from flawline.station.station import Station


@click.command("run")
@click.argument("station_file", metavar="STATION.yaml", type=click.Path(path_type=Path))
@page_options
def command(station_file: Path, host: str | None, port: int | None) -> None:
    """Run the station on the real devices that STATION.yaml names. If there is no such file yet, a guide makes it."""
    from flawline.cli.operate import Operation
    from flawline.files.settings import read_settings
    from flawline.station.settings import StationSettings

    if not station_file.exists() and station_file.suffix.lower() not in (".yaml", ".yml"):
        raise click.UsageError(f"{station_file}: no such file. For a new station, give a name that ends in .yaml.")
    if station_file.exists() and _is_for_species(settings := read_settings(station_file, StationSettings)):
        from flawline.cli.species.serving import serve_station_file

        serve_station_file(settings, PageAccess(host, port))
        return
    operation = Operation(station_file, StationSettings, real_station, PageAccess(host, port))
    operation.run_in_foreground()
    if (station := operation.station) is None:
        return
    state = station.state()
    count = state.passed + state.rejected + state.uninspected
    click.echo(
        f"Pieces judged: {count} ({state.passed} pass, {state.rejected} reject, {state.uninspected} uninspected)."
    )
    if not count and not station.devices.camera.live and station.product.pieces.kind != "triggered":
        click.echo(
            "Check `belt_moves`, the profile and `pieces.shortest_mm`. "
            "If each picture is one piece, set `pieces: {kind: triggered}`."
        )


def _is_for_species(settings: Any) -> bool:
    from flawline.species.library import is_library

    return is_library(Path(next(iter(settings.products.values())).model))


def real_station(settings: Any) -> "Station":
    from flawline.clock import Clock
    from flawline.hardware.wiring import open_devices
    from flawline.station.station import Station

    trigger_delay_ms = settings.trigger.delay_ms if settings.trigger else 0
    return Station(settings, open_devices(settings), Clock(), settings.gate, trigger_delay_ms, gates=settings.gates)
