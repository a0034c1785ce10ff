"""`flawline watch`."""

import json
import math
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from flawline.cli.broker_options import broker_options
from flawline.errors import DeviceError

if TYPE_CHECKING:
    from flawline.mqtt.client import MqttClient
    from flawline.mqtt.fleet import Fleet
    from flawline.mqtt.settings import MqttSettings

_LOCAL_BROKER = "mqtt://localhost:1883"
_REDRAW_S = 0.5
_REPRINT_S = 10


@click.command("watch")
@broker_options
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Listen this long, print once and stop.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each station.")
def command(mqtt: "MqttSettings | None", seconds: float | None, as_json: bool) -> None:
    """Show all stations on a broker, and any pieces that did not arrive. The default broker is this computer's.

    Counts start when the watch does. Stop it with Ctrl-C.
    """
    from rich.console import Console
    from rich.live import Live

    from flawline.cli.watch_table import fleet_table
    from flawline.mqtt.client import MqttClient
    from flawline.mqtt.fleet import Fleet
    from flawline.mqtt.settings import MqttSettings

    mqtt = mqtt or MqttSettings(url=_LOCAL_BROKER)
    if click.get_current_context().get_parameter_source("protocol") is ParameterSource.DEFAULT:
        mqtt = mqtt.model_copy(
            update={"protocol": "3.1.1"}
        )  # all that a listener needs, and the demo's broker has no 5
    fleet, console = Fleet(), Console()
    console.width = console.width if console.is_terminal else 160

    def table() -> Any:
        return fleet_table(fleet, time.monotonic(), client.trouble.sentence if client.trouble else fleet.caveat)

    def show() -> None:
        if as_json:
            click.echo("".join(f"{json.dumps(row)}\n" for row in fleet.summaries(time.monotonic())), nl=False)
            if fleet.caveat:
                click.echo(fleet.caveat, err=True)
        else:
            console.print(table())

    with closing(MqttClient(mqtt, f"flawline-watch-{uuid.uuid4().hex[:8]}")) as client, suppress(KeyboardInterrupt):
        if console.is_terminal and not as_json:
            with Live(console=console, auto_refresh=False, transient=True) as live:
                for _ in _listen(client, fleet, seconds, _REDRAW_S):
                    live.update(table(), refresh=True)
        else:
            for _ in _listen(client, fleet, seconds, math.inf if seconds else _REPRINT_S):
                show()
    show()
    if client.trouble:
        raise DeviceError(client.trouble.sentence)


def _listen(client: "MqttClient", fleet: "Fleet", seconds: float | None, pause_s: float) -> Iterator[None]:
    """Hands back after each pause. A broker that was never reached is an error; one that goes away is waited for."""
    from paho.mqtt.client import MQTTMessage

    from flawline.mqtt.client import Connected
    from flawline.mqtt.fleet import TOPICS
    from flawline.reporting.messages import ROOT_TOPIC

    end_s, next_s, was_up = time.monotonic() + (seconds or math.inf), time.monotonic() + pause_s, False
    while (now_s := time.monotonic()) < end_s or not was_up:
        for news in client.poll(max(min(end_s, next_s) - now_s, 0.01)):
            if isinstance(news, MQTTMessage):
                fleet.hear(news.topic, bytes(news.payload), news.retain, time.monotonic())
            elif isinstance(news, Connected) and client.is_up:
                fleet.interruptions += was_up
                was_up = True
                for topic in TOPICS:
                    client.subscribe(f"{ROOT_TOPIC}/+/{topic}")
        if client.trouble and not was_up:
            raise DeviceError(client.trouble.sentence)
        if now_s >= next_s:
            next_s = now_s + pause_s
            yield
