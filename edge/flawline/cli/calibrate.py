"""`flawline calibrate`."""

import select
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flawline.cli.options import Length, Positive
from flawline.errors import InputError, SettingsError

if TYPE_CHECKING:
    from flawline.calibration.session import Calibration
    from flawline.calibration.steps import Plan, Step
    from flawline.hardware.devices import Devices
    from flawline.station.settings import ProductSettings, StationSettings
    from flawline.types import Face

_SPEED = Positive(1, 50_000)
_LINE = Length(10, 3000)
_USUAL_SPEED_MM_S = 500.0
_PREVIEW_EVERY_S = 0.3
_PATH = click.Path(path_type=Path)


@click.command("calibrate")
@click.argument("station_file", metavar="[STATION.yaml]", type=_PATH, required=False)
@click.option("--product", help="Whose profile to make, if the station has several.")
@click.option("--back", is_flag=True, help="Set up the back camera and its lamps.")
@click.option("-o", "--output", type=_PATH, help="The profile's folder. By default the one that the product names.")
@click.option("--like", help="The example to start from: lumber, pulp, steel or end-grain. By default the model's.")
@click.option("--speed", "belt_mm_s", type=_SPEED, help="The fastest belt speed, in mm/s.")
@click.option("--blur-px", type=Positive(0.1, 20), help="The motion blur allowed.")
@click.option("--lamp", "lamps", multiple=True, help="Use only this lamp; may be repeated.")
@click.option("--lane", "lane_px", type=(int, int), help="The columns, from and to, in which pieces travel.")
@click.option("--patch", "patch_px", type=(int, int, int, int), help="A fixed grey patch: left, top, right, bottom.")
@click.option(
    "--response",
    type=click.Choice(["gamma", "srgb", "bt709", "linear"]),
    help="The camera's tone curve. By default it is measured, or taken to be a gamma of 2.2.",
)
@click.option("--line-mm", type=_LINE, help="The measured length of the target's line: 150, or 5 29/32 in.")
@click.option("--preview", type=_PATH, help="Keep this JPEG file up to date with what the camera sees.")
@click.option("--yes", "-y", is_flag=True, help="Do not wait between steps: for recordings and the simulator.")
@click.option("--simulate", is_flag=True, help="Try it on a simulated camera with a poor lens.")
@click.option("--target", type=_PATH, help="Only write the printable target, as PDF.")
@click.option("--pitch-mm", type=Positive(0.5, 8), default=5.0, help="The target's distance from dot to dot.")
def command(
    station_file: Path | None,
    product: str | None,
    back: bool,
    output: Path | None,
    like: str | None,
    line_mm: float | None,
    preview: Path | None,
    yes: bool,
    simulate: bool,
    target: Path | None,
    pitch_mm: float,
    **aims: Any,
) -> None:
    """Set up the camera and lamps that STATION.yaml names, step by step, and save a profile.

    You need the printed target, a steel rule, and a matt white card that fills the view.
    """
    if [bool(station_file), simulate, bool(target)].count(True) != 1:
        raise click.UsageError("Give one of STATION.yaml, --simulate and --target.")
    if (product or back) and not station_file:
        raise click.UsageError("--product and --back choose within a station. Give STATION.yaml.")
    aims = {name: value for name, value in aims.items() if value}
    guide = _Guide(line_mm, preview, waits=not yes)
    if target:
        _write_target(target, pitch_mm)
    elif station_file:
        _calibrate_station(station_file, product, "back" if back else "front", output, like, aims, guide)
    else:
        _calibrate_simulator(output or Path("simulated-profile"), like or "lumber", aims, guide)


class _Guide:
    """Leads a person through the steps on a terminal."""

    def __init__(self, line_mm: float | None, preview: Path | None, waits: bool) -> None:
        self._line_mm, self._preview, self.waits = line_mm, preview, waits

    def lead(
        self, devices: "Devices", plan: "Plan", folder: Path, check_scale: Callable[[float], None] | None = None
    ) -> None:
        from flawline.calibration.session import Calibration

        folder.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made is better known before the work
        devices.camera.open()
        with Calibration(devices, plan) as calibration:
            while step := calibration.step:
                if check_scale and step.key == "light":  # the first after the scale; the old profile is still whole
                    check_scale(calibration.mm_per_px)
                self._take_step(calibration, step)
            profile = calibration.save(folder)
        click.echo(f"\nSaved profile {profile.name} in {folder}.")

    def _take_step(self, calibration: "Calibration", step: "Step") -> None:
        click.secho(f"\n{calibration.index + 1} of {len(calibration.steps)}: {step.title}", bold=True)
        click.echo(click.wrap_text(step.instruction, 100))
        answer = self._line_mm or calibration.known_answer
        if step.question and self.waits:
            answer = click.prompt(step.question, default=answer, type=_LINE)
        elif step.question and answer is None:
            raise SettingsError("Give the measured length of the target's line with --line-mm.")
        elif self.waits:
            choice = self._wait(calibration, f"Enter measures; b goes back{'; s skips' if step.optional else ''}.")
            if choice == "b" or (choice == "s" and step.optional):
                return calibration.back() if choice == "b" else calibration.skip()
        outcome = calibration.measure(answer)
        if not outcome.ok and not self.waits:
            raise InputError(f"{step.title}: {outcome.text}")
        click.secho(click.wrap_text(outcome.text, 100), fg="green" if outcome.ok else "red")
        if step.question and not outcome.ok and not click.confirm("Try this step again?", default=True):
            calibration.back()
        return None

    def _wait(self, calibration: "Calibration", prompt: str) -> str:
        from flawline.files.durable import write_durably
        from flawline.files.images import encode_image

        click.echo(prompt)
        while sys.stdin.isatty() and not select.select([sys.stdin], [], [], _PREVIEW_EVERY_S)[0]:
            view = calibration.preview()
            if view and self._preview:
                write_durably(self._preview, encode_image(view.pixels))
            if view and calibration.index == 0:
                click.echo(f"\rSharpness {view.sharpness:4.0%} ", nl=False)
        if not (line := sys.stdin.readline()):
            raise click.Abort
        return line.strip().lower()


def _write_target(path: Path, pitch_mm: float) -> None:
    from flawline.calibration.target import target_pdf
    from flawline.files.durable import write_durably

    if path.suffix.lower() != ".pdf":
        raise SettingsError(f"{path}: the target is a PDF file. End its name with .pdf.")
    write_durably(path, target_pdf(pitch_mm))
    click.echo(f"Wrote {path}. Print it on matt paper and glue it to something flat.")


def _calibrate_simulator(folder: Path, like: str, aims: dict[str, Any], guide: _Guide) -> None:
    from flawline.calibration.profile import load_example
    from flawline.calibration.steps import Plan
    from flawline.clock import ManualClock
    from flawline.sim.camera import Optics
    from flawline.sim.feeds import drawn_feed
    from flawline.sim.rig import Rig

    plan = replace(Plan.like(load_example(like), _USUAL_SPEED_MM_S), **aims)
    feed = drawn_feed("lumber" if like == "end-grain" else like, is_web=plan.scene != "belt")
    optics = Optics((512, 512), vignetting=0.4, cast=(0.7, 0.9, 1.0), barrel=0.05, sharpest_focus=3.0)
    guide.lead(Rig(feed, [], ManualClock(), optics).devices, plan, folder)


def _calibrate_station(
    station_file: Path,
    name: str | None,
    face: "Face",
    folder: Path | None,
    like: str | None,
    aims: dict[str, Any],
    guide: _Guide,
) -> None:
    from flawline.files.settings import read_settings, suggestion
    from flawline.hardware.wiring import open_devices
    from flawline.models.folder import load_model
    from flawline.species.library import is_library
    from flawline.station.checks import product_in_force
    from flawline.station.settings import StationSettings

    settings = read_settings(station_file, StationSettings)
    names = list(settings.products)
    if (name is None and len(names) > 1) or (name and name not in names):
        raise SettingsError(f"Name one of the station's products with --product. {suggestion(name or '', names)}")
    product = product_in_force(settings, name or names[0])
    if face not in settings.cameras():
        raise SettingsError(f"{station_file} has no `back_camera`. Add one, or leave out --back.")
    folder = _profile_folder(station_file, product, face, folder)
    is_for_species = is_library(Path(product.model))
    check_scale = None if is_for_species else load_model(product.model).check_scale
    plan = replace(_usual_plan(product, folder, like, is_for_species), **aims)
    if plan.belt_mm_s is None and not is_for_species:
        plan = replace(plan, belt_mm_s=_belt_speed(settings, product, face, guide.waits))
    with closing(open_devices(settings)) as devices:
        guide.lead(devices.by_face()[face], plan, folder, check_scale)
    click.echo(f"Next: flawline check {station_file}")


def _profile_folder(station_file: Path, product: "ProductSettings", face: "Face", output: Path | None) -> Path:
    folders = {each: station_file.absolute().parent / name for each, name in product.profiles().items()}
    folder = output or folders[face]
    for other in folders.keys() - {face}:
        if folders[other].resolve() == folder.resolve():
            raise SettingsError(
                f"{folder} is the {other} camera's profile, which this would replace. Give each camera its own folder."
            )
    return folder


def _usual_plan(product: "ProductSettings", folder: Path, like: str | None, is_for_species: bool) -> "Plan":
    """As the example that is asked for, the earlier profile, or the example of the model's name."""
    from flawline.calibration.profile import RECORD_NAME, example_names, load_example, load_profile
    from flawline.calibration.steps import Plan

    if not like and (folder / RECORD_NAME).exists():
        with suppress(SettingsError):
            if (earlier := load_profile(folder)).fields:
                return Plan.like(earlier.record, None)
    model_name = "end-grain" if is_for_species else Path(product.model).name
    if like := like or next(filter(model_name.startswith, example_names()), None):
        return Plan.like(load_example(like), None)
    return Plan("web" if product.pieces.kind == "continuous" else "belt")


def _belt_speed(settings: "StationSettings", product: "ProductSettings", face: "Face", may_ask: bool) -> float | None:
    is_still = product.pieces.kind == "triggered" and settings.belt.travel == "pictures"
    camera, _ = settings.cameras()[face]
    if settings.belt.speed_mm_s or is_still or camera.kind in ("rtsp", "http", "video", "folder"):
        return settings.belt.speed_mm_s
    question = "How fast does the belt run at most, in mm/s?"
    return click.prompt(question, default=_USUAL_SPEED_MM_S, type=_SPEED) if may_ask else _USUAL_SPEED_MM_S
