"""Runs a field rig in the foreground: its page, delivery to a broker, and a clean end on a signal."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import click

from flawline.cli.page_access import PageAccess
from flawline.cli.signals import stopped_by_signals
from flawline.cli.species.camera_photos import RigCamera
from flawline.errors import SettingsError
from flawline.mqtt.settings import MqttSettings
from flawline.species.field_rig import FieldRig
from flawline.station import watchdog
from flawline.station.settings import StationSettings
from flawline.station.web_settings import WebSettings
from flawline.types import Image
from flawline.web.server import serve_site
from flawline.web.species.screens import rig_routes

_STEP_S = 1


def serve_rig(
    library: Path,
    state: Path,
    station: str | None,
    mqtt: MqttSettings | None,
    web: WebSettings,
    access: PageAccess,
    camera: Callable[[], Image] | None,
) -> None:
    stopping, web = threading.Event(), access.web(web)
    with stopped_by_signals(stopping.set), ExitStack() as stack:
        rig = stack.enter_context(closing(FieldRig(library, state, station, mqtt)))
        access.note(web, stack.enter_context(serve_site(web, state, rig_routes(rig, camera))).url)
        sender = threading.Thread(target=_keep_sending, args=(rig, stopping), name="mqtt")
        sender.start()
        stack.callback(sender.join)
        stack.callback(stopping.set)
        access.announce()
        click.echo(f"Rig {rig.name} identifies wood by {library}, and keeps specimens in {state}. Ctrl-C stops it.")
        watchdog.notify_ready()
        while not stopping.wait(_STEP_S):
            watchdog.notify_alive()
        watchdog.notify_stopping()


def serve_station_file(settings: StationSettings, access: PageAccess) -> None:
    """For a station file whose first product's model is a species library."""
    if not settings.web.enabled:
        raise SettingsError("A rig for wood species is worked from its page. Take `web: false` out of its file.")
    library, camera = Path(next(iter(settings.products.values())).model), RigCamera(settings)
    serve_rig(library, settings.state, settings.station, settings.mqtt, settings.web, access, camera.take_one)


def _keep_sending(rig: FieldRig, stopping: threading.Event) -> None:
    """Apart from the watchdog's thread, since a long backlog on a slow link is no hang."""
    while not stopping.wait(_STEP_S):
        if news := rig.step():
            click.echo(news, err=True)
