"""`flawline demo`."""

import itertools
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from flawline.cli.broker_options import broker_options
from flawline.cli.options import SCALE
from flawline.cli.page_access import PageAccess, page_options
from flawline.errors import SettingsError

if TYPE_CHECKING:
    from flawline.mqtt.settings import MqttSettings
    from flawline.sim.feeds import Feed

_ROWS_PER_S = 2100
_FAST_ROWS_PER_S = 12_000  # two thirds of the view from one frame to the next
_BOARD_MM = 1800
_BETWEEN_CAMERAS_MM = 400
_PHOTO_MM_PER_PX = 0.24


@click.command("demo")
@click.option("--material", type=click.Choice(["lumber", "steel", "pulp", "species"]), default="lumber")
@broker_options
@click.option("--commands", is_flag=True, help="Obey commands from the broker, such as lot and pause.")
@click.option("--station", metavar="ID", default="demo", help="The station's name in topics.")
@click.option("--state", type=click.Path(file_okay=False, path_type=Path), help="Keep the records in this folder.")
@click.option("--images", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Lay these on the belt.")
@click.option("--mm-per-px", type=SCALE, help=f"The scale of --images.  [default: {_PHOTO_MM_PER_PX}]")
@click.option("-m", "--model", help="Use this model, with no grades, in place of the material's.")
@click.option("--pieces", type=click.IntRange(1), help="Stop after this many.")
@click.option("--faces", type=click.IntRange(1, 2), default=1, help="With 2, a second camera sees each board's back.")
@click.option("--turn-over", is_flag=True, help="Two faces under one camera: each board is turned over and run again.")
@click.option("--fast", is_flag=True, help="Run the belt as fast as inspection allows.")
@page_options
@click.option("--no-web", is_flag=True, help="Do not serve the page.")
@click.option("--open", "open_page", is_flag=True, help="Open the page in a browser.")
def command(
    material: str,
    mqtt: "MqttSettings | None",
    commands: bool,
    station: str,
    state: Path | None,
    images: Path | None,
    mm_per_px: float | None,
    model: str | None,
    pieces: int | None,
    faces: int,
    turn_over: bool,
    fast: bool,
    host: str | None,
    port: int | None,
    no_web: bool,
    open_page: bool,
) -> None:
    """Run the real station on a simulated belt. With no --broker it starts one of its own, on loopback."""
    from flawline.cli.demo_folder import claim_for_demo
    from flawline.cli.operate import Operation
    from flawline.cli.simulated import MATERIALS, demo_file
    from flawline.clock import Clock
    from flawline.mqtt.settings import MqttSettings, station_from_option
    from flawline.reporting.messages import CommandName
    from flawline.sim.feeds import drawn_ahead
    from flawline.sim.rig import PROFILE_NAME, HurriedClock, Rig
    from flawline.station.settings import SimulatedSettings
    from flawline.station.station import Station

    station = station_from_option(station)
    has_back = faces == 2 or turn_over
    if has_back and (material != "lumber" or images):
        raise click.UsageError("Only the drawn lumber has two faces. Leave out --material and --images.")
    if state:
        claim_for_demo(state)
    with ExitStack() as stack:
        state = state or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flawline-demo-")))
        access = PageAccess(host, port, no_web, click.launch if open_page else None)
        if material == "species":
            from flawline.cli.species.demo import run_species_demo

            run_species_demo(state, station, mqtt, None if no_web or pieces else access)
            return
        model = str(Path(model).absolute()) if model and Path(model).is_dir() else model
        usual = {"model": model, "pieces": MATERIALS[material].get("pieces", {})} if model else MATERIALS[material]
        if has_back:
            usual = usual | {"back": {"turned_over": True} if turn_over else {"profile": PROFILE_NAME}}
        belt: dict[str, Any] = {"between_cameras_mm": _BETWEEN_CAMERAS_MM} if has_back and not turn_over else {}
        file = demo_file(state, station, material, _feed(material, usual, images, mm_per_px, pieces)[1], **belt)
        is_named = mqtt is not None
        if mqtt is None:
            from flawline.mqtt.embedded_broker import embedded_broker

            broker = stack.enter_context(embedded_broker())
            mqtt = MqttSettings(url=broker, protocol="3.1.1")
            click.echo(f"Publishing under flawline/{station}/ to a broker of its own at {broker}")

        def build(settings: Any) -> Station:
            broker = mqtt if is_named else settings.mqtt or mqtt
            if commands:
                broker = broker.model_copy(update={"commands": get_args(CommandName)})
            feed, _ = _feed(material, usual, images, mm_per_px, pieces)
            speed_mm_s = (_FAST_ROWS_PER_S if fast else _ROWS_PER_S) * feed.mm_per_px
            feed = drawn_ahead(feed) if has_back and not fast else feed
            rig = Rig(feed, [(0, speed_mm_s)], HurriedClock() if fast else Clock(), **belt)
            settings = settings.model_copy(update={"mqtt": broker})
            running = Station(settings, rig.devices, rig.clock, settings.gate, find_profile=rig.find_profile)
            running.stop_after(pieces)
            rig.start_belt()
            return running

        operation = Operation(file, SimulatedSettings, build, access)
        operation.run_in_foreground()
        if reporter := operation.station and operation.station.reporter:
            click.echo(f"Published {reporter.delivered} pieces; {reporter.backlog} records wait for the broker.")


def _feed(
    material: str, product: dict[str, Any], images: Path | None, mm_per_px: float | None, pieces: int | None
) -> tuple["Feed", dict[str, Any]]:
    from flawline.sim.feeds import drawn_feed, picture_feed, turned_over, with_backs
    from flawline.sim.wear import USED

    if images:
        feed = picture_feed(images, mm_per_px or _PHOTO_MM_PER_PX, repeat=pieces is not None)
        product = product | {"pieces": {"least_spacing_mm": 200 * feed.mm_per_px, "shortest_mm": 8 * feed.mm_per_px}}
    elif mm_per_px:
        raise SettingsError("--mm-per-px tells the scale of --images; drawn materials have their own.")
    elif product.get("pieces"):
        return drawn_feed(material, is_web=True), product
    else:
        feed = replace(drawn_feed(material, length_mm=_BOARD_MM), wear=USED)
    feed = replace(feed, drawings=itertools.islice(feed.drawings, pieces))
    if back := product.get("back"):
        feed = with_backs(feed, drawn_feed(material, seed=1, length_mm=_BOARD_MM))
        feed = turned_over(feed) if "turned_over" in back else feed
    return feed, product
