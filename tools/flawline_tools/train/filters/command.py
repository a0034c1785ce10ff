"""`flawline-tools train filters`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flawline_tools.train.options import trainer_options

if TYPE_CHECKING:
    from flawline.methods.filters.inspector import Typing


@click.command("filters")
@trainer_options
@click.option(
    "--typing",
    type=click.Choice(["area", "filters"]),
    help="What names a speck's type. By default, whichever does better on held-out pieces.",
)
@click.option("--synthetic", is_flag=True, help="Record in model.json that the pictures were drawn.")
def command(
    data: Path, output: Path, mm_per_px: float | None, seed: int, credit: str, typing: "Typing | None", synthetic: bool
) -> None:
    """Learn filters for dark specks on a pale sheet. DATA holds labelled sheets, or a folder of patches per type."""
    from flawline.cli.progress import progress_bar
    from flawline.errors import SettingsError
    from flawline.methods.filters.inspector import COARSEST_MM_PER_PX
    from flawline.models.card import DataCredit
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.train.filters.training import train
    from flawline_tools.train.saving import save_trained

    if mm_per_px and mm_per_px > COARSEST_MM_PER_PX:
        raise SettingsError(
            f"--mm-per-px {mm_per_px:g} is too coarse to show specks. Use {COARSEST_MM_PER_PX} or finer."
        )
    dataset = read_dataset(data)
    show_datasets([dataset], output)
    if mm_per_px is None:
        click.echo("With no --mm-per-px the model knows sizes in pixels only: use it at the scale of these pictures.")
    origin = DataCredit(source=data.resolve().name, credit=credit, synthetic=synthetic)
    with progress_bar() as progress:
        trained = train(dataset, origin, mm_per_px, typing, seed, progress)
    save_trained(output, trained.card, trained.payloads, dataset.samples, mm_per_px)
    for note in trained.notes:
        click.echo(note)
    _print_scores(trained.card.scores)
    click.echo(f"Types are named by {trained.card.parameters['typing']}.\nSaved {output}.")


def _print_scores(scores: dict[str, Any]) -> None:
    click.echo("Filters: " + ", ".join(f"{name} {size} px" for name, size in scores["filter_px"].items()))
    click.echo("On pieces held out:")
    for way, shares in scores["typed_right"].items():
        click.echo(f"  typed right by {way + ':':21}" + "  ".join(f"{name} {s:.1%}" for name, s in shares.items()))
    figures = (f"{name.replace('_', ' ')} {value:g}" for name, value in scores.items() if not isinstance(value, dict))
    click.echo("  " + ", ".join(figures))
