"""`flawline-tools record-surface`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import PixelSize

if TYPE_CHECKING:
    from flawline.types import Scale

FEWEST_PICTURES = 10


@click.command("record-surface")
@click.option("-m", "--model", "model_name", required=True, help="A bundled model, or a model's folder.")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The new model's folder."
)
@click.option("--mm-per-px", type=PixelSize(), help="The scale of the pictures, if it is not the model's.")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def command(model_name: str, output: Path, mm_per_px: "Scale | None", data: Path) -> None:
    """Copy a model, with a record of what sound surface looks like in DATA: 10 or more pictures of your usual stock.

    They need no labels and may show defects, but must be sharp and well lit. Afterwards the model reports what is
    unlike them as `unknown`, and does not pass pictures that are much darker, softer or noisier.

    Example: flawline-tools record-surface -m lumber --mm-per-px 0.24 -o my-walnut walnut-photos/
    """
    from flawline.errors import InputError
    from flawline.models.folder import load_model, read_model_files
    from flawline_tools.datasets import read_dataset
    from flawline_tools.train.saving import save_trained

    model = load_model(model_name)
    model.check_scale(mm_per_px)
    samples = read_dataset(data, allow_unlabelled=True).samples
    if len(samples) < FEWEST_PICTURES:
        raise InputError(f"{data}: {len(samples)} pictures are too few. Give {FEWEST_PICTURES} or more.")
    save_trained(output, *read_model_files(model_name), samples, mm_per_px)
    click.echo(f"Saved {click.format_filename(output)}.")
