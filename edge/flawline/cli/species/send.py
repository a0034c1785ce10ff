"""`flawline send`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.broker_options import broker_options
from flawline.cli.stored import find_source, source_argument, state_option
from flawline.errors import DeviceError

if TYPE_CHECKING:
    from flawline.mqtt.settings import MqttSettings

_TRY_EVERY_S = 5


@click.command("send")
@source_argument
@state_option
@click.option("--station", metavar="ID", help="This rig's name in topics.  [default: as in its newest record]")
@broker_options
@click.option("--keep-trying", is_flag=True, help="Wait for the network until all are delivered.")
def command(
    source: Path | None, state: Path | None, station: str | None, mqtt: "MqttSettings | None", keep_trying: bool
) -> None:
    """Deliver the identifications that were saved without a network. A running station does this by itself."""
    from flawline.mqtt.settings import station_from_option
    from flawline.reporting.identity import default_station_id
    from flawline.species.delivery import last_station_name, send_identifications

    found = find_source(source, state)
    if (mqtt := mqtt or found.mqtt) is None:
        raise click.UsageError("Name the broker with --broker, or under mqtt in the station's file.")
    station = station_from_option(station or found.station or last_station_name(found.state) or default_station_id())
    delivered, told = 0, None
    while True:
        delivery = send_identifications(found.state, station, mqtt)
        delivered += delivery.delivered
        if not delivery.waiting or not keep_trying:
            break
        if delivery.problem != told:
            click.echo(f"{(told := delivery.problem)} Still trying.", err=True)
        time.sleep(_TRY_EVERY_S)
    click.echo(f"Delivered: {delivered}. Waiting: {delivery.waiting}.")
    if delivery.problem:
        raise DeviceError(delivery.problem)
