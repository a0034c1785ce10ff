"""`flawline-tools train percentile`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import PixelSize
from flawline_tools.train.options import line_scan_trainer_options

if TYPE_CHECKING:
    from flawline.types import Scale
    from flawline_tools.train.percentile.training import Trained


@click.command("percentile")
@line_scan_trainer_options
@click.option(
    "--more",
    type=(click.Path(exists=True, path_type=Path), PixelSize()),
    multiple=True,
    metavar="DATA SCALE",
    help="Another data set, and its mm per pixel. May be repeated.",
)
@click.option("--min-area-px", type=click.IntRange(1), default=40, help="Smaller defects are not reported.")
def command(
    data: Path,
    output: Path,
    mm_per_px: "Scale | None",
    seed: int,
    credit: str,
    more: tuple[tuple[Path, "Scale"], ...],
    min_area_px: int,
) -> None:
    """Train the colour-percentile classifier on DATA: pictures of lumber, grain upright, with labelled defects."""
    from flawline.cli.progress import progress_bar
    from flawline.errors import InputError
    from flawline.models.card import DataCredit
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.train.percentile.resampling import at_finest_scale
    from flawline_tools.train.percentile.training import train
    from flawline_tools.train.saving import save_trained

    if more and not mm_per_px:
        raise click.UsageError("--more needs the scale of DATA too. Give --mm-per-px.")
    dataset, others = read_dataset(data), [(read_dataset(path), scale) for path, scale in more]
    show_datasets([dataset, *(other for other, _ in others)], output)
    if not dataset.has_boxes:
        raise InputError(f"{data}: no defect is marked in it. Add boxes or masks, or use `train classifier`.")
    dataset, finest = at_finest_scale([(dataset, mm_per_px), *others]) if mm_per_px else (dataset, None)
    names = ("/".join(path.resolve().parts[-2:]) for path in (data, *(path for path, _ in more)))
    with progress_bar() as progress:
        trained = train(
            dataset, DataCredit(source=", ".join(names), credit=credit), finest, min_area_px, seed, progress
        )
    save_trained(output, trained.card, trained.payloads, dataset.samples)
    _print_tables(trained)
    result = trained.held_out
    click.echo(
        f"On pieces held out, at threshold {result.threshold:.2f}: F1 {result.f1:.2f}, recall {result.recall:.2f}, "
        f"precision {result.precision:.2f}, type accuracy {result.type_accuracy:.2f}; "
        f"{result.clear_flagged} of {result.clear_pictures} clear pictures flagged.\nSaved {output}."
    )


def _print_tables(trained: "Trained") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    def table(title: str, first: str, *headings: str) -> Table:
        return Table(first, *(Column(text, justify="right") for text in headings), title=title, box=box.SIMPLE)

    chosen = trained.chosen
    headings = ("Groups", "Block error", "On clear", "Found")
    variants = table("Error by leave-one-out; defects found on pieces held out", "Variant", *headings)
    for variant in trained.variants:
        shares = (f"{share:.1%}" for share in (variant.block_error, variant.clear_error, variant.defects_found))
        variants.add_row(variant.name, str(len(variant.group_names)), *shares, style="bold" * (variant is chosen))
    confusion = table(f"Chosen: {chosen.name}", "True group, taken for", *map(str, range(len(chosen.confusion))))
    for index, name in enumerate(chosen.group_names):
        confusion.add_row(f"{index} {name}", *map(str, chosen.confusion[index]))
    Console(markup=False, emoji=False, width=110).print(variants, confusion)
