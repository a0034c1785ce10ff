"""`flawline watch`."""

import json
import math
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from flawline.cli.broker_options import broker_options
from flawline.cli.options import Positive
from flawline.errors import DeviceError

if TYPE_CHECKING:
    from flawline.fleet.watched import Fleet
    from flawline.mqtt.client import MqttClient
    from flawline.mqtt.settings import MqttSettings

_LOCAL_BROKER = "mqtt://localhost:1883"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_REDRAW_S = 0.5
_REPRINT_S = 10


@click.command("watch")
@broker_options
@click.option("--seconds", type=Positive(0.001, 10**9), help="Listen this long, print once and stop.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each station.")
@click.option("--web", is_flag=True, help="Keep all stations' records, and serve one page for them.")
@click.option("--state", type=click.Path(file_okay=False, path_type=Path), help="With --web: the records' folder.")
@click.option("--records-mb", type=Positive(1, 10**9), default=2000, help="With --web: past it, the oldest records go.")
@click.option("--units", type=click.Choice(["mm", "inch"]), default="mm", help="Of the page.")
@click.option("--host", default="127.0.0.1", help="Where the page listens; 0.0.0.0 for the network.")
@click.option("--port", type=click.IntRange(0, 65535), help="Of the page.  [default: 8080, or a free one]")
@click.option("--page-password-file", type=_FILE, help="Holds the page's password on its first line.")
@click.option("--page-name", multiple=True, help="A host name that the page is reached by, beside this computer's.")
@click.option("--page-certificate", type=_FILE, help="For HTTPS, in PEM form.")
@click.option("--page-key", type=_FILE, help="That certificate's key.")
@click.option("--open", "open_page", is_flag=True, help="Open the page in a browser.")
def command(mqtt: "MqttSettings | None", seconds: float | None, as_json: bool, web: bool, **of_page: Any) -> None:
    """Show all stations on a broker, and any pieces that did not arrive. The default broker is this computer's.

    Without --web nothing is kept, and counts start when the watch does. Stop it with Ctrl-C.
    """
    from flawline.mqtt.settings import MqttSettings

    mqtt, context = mqtt or MqttSettings(url=_LOCAL_BROKER), click.get_current_context()
    given = {name for name in context.params if context.get_parameter_source(name) is not ParameterSource.DEFAULT}
    for option in context.command.params:
        if option.name in given and option.name in (("as_json",) if web else of_page):
            raise click.UsageError(f"{option.opts[0]} is used only {'without' if web else 'with'} --web.")
    if web:
        from flawline.cli.watch_web import watch_on_a_page

        watch_on_a_page(mqtt, "protocol" not in given, seconds, **of_page)
    else:  # 3.1.1 is all that a listener needs, and the demo's broker has no 5
        _watch(mqtt if "protocol" in given else mqtt.model_copy(update={"protocol": "3.1.1"}), seconds, as_json)


def _watch(mqtt: "MqttSettings", seconds: float | None, as_json: bool) -> None:
    from rich.console import Console
    from rich.live import Live

    from flawline.cli.watch_table import fleet_table
    from flawline.fleet.watched import Fleet
    from flawline.mqtt.client import MqttClient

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

    from flawline.fleet.watched import TOPICS
    from flawline.mqtt.client import Connected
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
