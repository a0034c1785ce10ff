"""`flawline bench`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import SCALE, THREADS, Positive

if TYPE_CHECKING:
    from flawline.cli.capacity import LoadTest

_SIDE = click.IntRange(128, 8192)
_PIECE_SHARE = 0.85  # of the view's width


@click.command("bench")
@click.argument("station_file", metavar="[STATION.yaml]", required=False, type=click.Path(path_type=Path))
@click.option("-m", "--model", default="lumber", help="Without a station file: the model.")
@click.option(
    "--size", type=(_SIDE, _SIDE), default=(1456, 1088), help="Without one: pixels across and along the belt."
)
@click.option("--mm-per-px", type=SCALE, help="Without one: the scale.  [default: the model's]")
@click.option("--threads", type=THREADS, help="How many cores to use.  [default: all]")
@click.option("--seconds", type=Positive(0.1, 600), default=6.0, help="How long to measure each product.")
def command(
    station_file: Path | None,
    model: str,
    size: tuple[int, int],
    mm_per_px: float | None,
    threads: int | None,
    seconds: float,
) -> None:
    """Tell the fastest belt speed that this device sustains with a model.

    The whole station runs on drawn material that fills most of the view. No camera or pin is touched.
    """
    from flawline.cli.capacity import HEADROOM, measure_capacity

    products = (
        _products_of_file(station_file, threads)
        if station_file
        else [([_load_test(model, size, mm_per_px, threads)], None)]
    )
    for (front, *back), blur_mm_s in products:
        click.echo(f"{front.model} at {'; and the back at '.join(map(_described, (front, *back)))}:")
        capacity = measure_capacity(front, seconds, *back)
        limits = {
            f"the processor, {HEADROOM:.0%} busy": capacity.processor_mm_s,
            "the camera's frame rate": capacity.camera_mm_s,
        } | ({"blur at the profile's exposure": blur_mm_s} if blur_mm_s else {})
        for cause, limit_mm_s in limits.items():
            click.echo(f"  {limit_mm_s / 1000:6.2f} m/s ({limit_mm_s * 0.06:4.0f} m/min) by {cause}")
        fastest_mm_s = min(limits.values())
        click.echo(f"  Fastest belt speed: {fastest_mm_s / 1000:.2f} m/s ({fastest_mm_s * 0.06:.0f} m/min)")


def _described(camera: "LoadTest") -> str:
    return (
        f"{camera.size_px[0]} x {camera.size_px[1]}, {camera.mm_per_px:.3g} mm/px, "
        f"{camera.frames_per_s:g} frames a second, {camera.piece_width_px * camera.mm_per_px:.0f} mm wide"
    )


def _load_test(model: str, size_px: tuple[int, int], mm_per_px: float | None, threads: int | None) -> "LoadTest":
    from flawline.cli.capacity import LoadTest
    from flawline.cli.simulated import MATERIALS
    from flawline.models.folder import load_model
    from flawline.sim.feeds import drawn_mm_per_px

    card = load_model(model).card
    material = next((name for name in MATERIALS if model.startswith(name)), "pulp" if card.counts_dirt else "lumber")
    scale = mm_per_px or card.mm_per_px or drawn_mm_per_px(material)
    width_px = size_px[0] if "pieces" in MATERIALS[material] else round(_PIECE_SHARE * size_px[0])
    return LoadTest(material, model, size_px, scale, width_px, threads=threads)


def _products_of_file(path: Path, threads: int | None) -> Iterator[tuple[list["LoadTest"], float | None]]:
    """For each product as the station would run it: a load test for each camera, and the speed at which one blurs."""
    from flawline.calibration.profile import load_profile
    from flawline.files.settings import read_settings
    from flawline.station.checks import product_in_force
    from flawline.station.settings import StationSettings

    settings = read_settings(path, StationSettings)
    travel = "pictures" if settings.belt.travel == "pictures" else "encoder"
    for name in settings.products:
        product, load_tests, blurs_mm_s = product_in_force(settings, name), [], []
        for face, (camera, _) in settings.cameras().items():
            profile = load_profile(product.profiles()[face])
            load_test = _load_test(product.model, profile.size_px, profile.mm_per_px, threads or settings.threads)
            load_tests.append(replace(load_test, frames_per_s=getattr(camera, "frames_per_s", 30), travel=travel))
            blurs_mm_s.append(profile.max_speed_mm_s)
        yield load_tests, min(filter(None, blurs_mm_s), default=None)
