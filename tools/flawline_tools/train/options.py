"""The arguments that every trainer takes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from flawline.cli.options import SCALE, PixelSize


def trainer_options(function: Callable[..., None]) -> Any:
    """Adds `data`, `output`, `mm_per_px`, `seed` and `credit`."""
    return _with_options(function, SCALE)


def line_scan_trainer_options(function: Callable[..., None]) -> Any:
    """The same, with `mm_per_px` as a `Scale`, for a trainer that takes pixels that are not square."""
    return _with_options(function, PixelSize())


def _with_options(function: Callable[..., None], scale: click.ParamType) -> Any:
    for option in (
        click.option("--credit", default="", help="Who made the data, and on what terms; kept in model.json."),
        click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Makes a run repeatable."),
        click.option("--mm-per-px", type=scale, help="The scale of the pictures, if known."),
        click.option(
            "-o",
            "--output",
            required=True,
            type=click.Path(file_okay=False, path_type=Path),
            help="The model's folder.",
        ),
        click.argument("data", type=click.Path(exists=True, path_type=Path)),
    ):
        function = option(function)
    return function
