"""`flawline rig`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.broker_options import broker_options
from flawline.cli.page_access import PageAccess, page_options

if TYPE_CHECKING:
    from flawline.mqtt.settings import MqttSettings

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("rig")
@click.option("-m", "--library", "folder", required=True, type=_FOLDER, help="The library's folder; made if new.")
@click.option("--state", type=_FOLDER, default="state", help="Keep the specimens in this folder.")
@click.option("--camera", metavar="STATION.yaml", type=click.Path(path_type=Path), help="Offer this rig's camera too.")
@click.option(
    "--station", metavar="ID", help="This rig's name in topics.  [default: as last time, or from its serial number]"
)
@page_options
@click.option(
    "--page-password-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Holds a password on its first line, in place of a new code at each start.",
)
@click.option("--open", "open_page", is_flag=True, help="Open the page in a browser.")
@broker_options
def command(
    folder: Path,
    state: Path,
    camera: Path | None,
    station: str | None,
    mqtt: "MqttSettings | None",
    open_page: bool,
    host: str | None,
    port: int | None,
    page_password_file: Path | None,
) -> None:
    """Serve the page on which wood is enrolled, identified and reported. It needs no belt, model or camera.

    Example: flawline rig -m timbers --state field --host 0.0.0.0
    """
    from flawline.cli.species.camera_photos import RigCamera
    from flawline.cli.species.serving import serve_rig
    from flawline.errors import SettingsError
    from flawline.files.passwords import read_password
    from flawline.files.settings import read_settings
    from flawline.mqtt.settings import station_from_option
    from flawline.station.settings import StationSettings
    from flawline.station.web_settings import SHORTEST_PASSWORD, WebSettings

    station = station and station_from_option(station)
    password = read_password(page_password_file, "--page-password-file") if page_password_file else None
    if password is not None and len(password) < SHORTEST_PASSWORD:
        raise SettingsError(
            f"{page_password_file}: the password is too short. Use {SHORTEST_PASSWORD} characters or more."
        )
    web = WebSettings.model_validate({"password": password})
    access = PageAccess(host, port, on_page=click.launch if open_page else None)
    take_one = RigCamera(read_settings(camera, StationSettings)).take_one if camera else None
    serve_rig(folder, state, station, mqtt, web, access, take_one)
