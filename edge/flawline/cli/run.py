"""`flawline run`."""

from pathlib import Path

import click


@click.command("run")
@click.argument("station_file", metavar="STATION.yaml", type=click.Path(path_type=Path))
def command(station_file: Path) -> None:
    """Run the station on the real devices that STATION.yaml names."""
    from flawline.cli.operate import operate
    from flawline.clock import Clock
    from flawline.files.settings import read_settings
    from flawline.hardware.wiring import open_devices
    from flawline.station.settings import StationSettings
    from flawline.station.station import Station

    settings = read_settings(station_file, StationSettings)
    trigger_delay_ms = settings.trigger.delay_ms if settings.trigger else 0
    devices = open_devices(settings)
    station = Station(settings, devices, Clock(), settings.gate, trigger_delay_ms)
    operate(station, settings.web)
    state = station.state()
    count = state.passed + state.rejected + state.uninspected
    click.echo(
        f"Pieces judged: {count} ({state.passed} pass, {state.rejected} reject, {state.uninspected} uninspected)."
    )
    if not count and not devices.camera.live and station.product.pieces.kind != "triggered":
        click.echo("Check `belt_moves` and the profile. If each picture is one piece, set `pieces: {kind: triggered}`.")
