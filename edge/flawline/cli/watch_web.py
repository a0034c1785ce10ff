"""`flawline watch --web`."""

import math
import os
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from flawline.cli.signals import stopped_by_signals
from flawline.cli.wording import print_alarm
from flawline.errors import SettingsError
from flawline.files.passwords import read_password
from flawline.fleet.collection import Collection
from flawline.fleet.watcher import Watcher
from flawline.mqtt.settings import MqttSettings
from flawline.station import watchdog
from flawline.station.web_settings import WebSettings, is_loopback
from flawline.store.settings import StoreSettings
from flawline.types import Units
from flawline.web.server import serve_site
from flawline.web.stations import watcher_routes

_WAIT_S = 0.2


def watch_on_a_page(
    mqtt: MqttSettings,
    tries_both_protocols: bool,
    seconds: float | None,
    state: Path | None,
    records_mb: float,
    units: Units,
    open_page: bool,
    **page: Any,
) -> None:
    web, state = _web_settings(**page), state or _default_folder(mqtt)
    stopping, end_s = threading.Event(), time.monotonic() + (seconds or math.inf)
    with stopped_by_signals(stopping.set), ExitStack() as stack:
        collection = stack.enter_context(closing(Collection(state, StoreSettings(records_mb=records_mb))))
        watcher = stack.enter_context(closing(Watcher(mqtt, collection, tries_both_protocols)))
        url = stack.enter_context(serve_site(web, state, watcher_routes(watcher, units))).url
        click.echo(f"The page is at {url}")
        click.echo(f"Keeping the records of all stations on {mqtt.url} in {state}. Ctrl-C stops it.")
        watchdog.notify_ready()
        if open_page:
            click.launch(url)
        while not stopping.is_set() and time.monotonic() < end_s:
            watcher.step(_WAIT_S)
            for trouble, active in watcher.alarms.changes():
                print_alarm(trouble.sentence, active)


def _default_folder(mqtt: MqttSettings) -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return data / "flawline" / "watch-{}-{}".format(*mqtt.address)


def _web_settings(
    host: str,
    port: int | None,
    page_password_file: Path | None,
    page_name: tuple[str, ...],
    page_certificate: Path | None,
    page_key: Path | None,
) -> WebSettings:
    if not page_password_file and (page_name or not is_loopback(host)):
        raise SettingsError("Other computers could reach the page, so it needs a password. Add --page-password-file.")
    password = page_password_file and read_password(page_password_file, "--page-password-file")
    try:
        return WebSettings.model_validate(
            {"host": host, "port": port, "password": password, "names": page_name}
            | {"certificate": page_certificate, "key": page_key}
        )
    except ValidationError as error:
        raise SettingsError(f"The page: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
