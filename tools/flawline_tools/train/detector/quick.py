"""`train detector --start-from` on few pictures: the station's own adapting, which needs no training extra."""

from collections.abc import Sequence
from pathlib import Path

import click

from flawline.cli.progress import progress_bar
from flawline.methods.detector.adaptation.adapting import MOST_PICTURES, adapt, can_adapt
from flawline.methods.detector.adaptation.examples import Example
from flawline.models.card import DataCredit
from flawline.models.folder import read_card, read_model_files, save_model
from flawline.types import Scale
from flawline_tools.datasets import Dataset

Datasets = Sequence[tuple[Dataset, Scale | None]]


def suits(start_from: str, datasets: Datasets) -> bool:
    """Pictures that are only sorted into classes have defects with no box, which would be learnt as sound."""
    samples = [sample for dataset, _ in datasets for sample in dataset.samples]
    is_boxed = all(sample.labels or sample.is_clear for sample in samples)
    return is_boxed and len(samples) <= MOST_PICTURES and can_adapt(read_card(start_from))


def adapt_detector(start_from: str, datasets: Datasets, output: Path, credit: str, seed: int) -> None:
    examples = [
        Example(each.piece, each.read, [(label.name, label.box_px) for label in each.labels], scale, each.true_mask)
        for dataset, scale in datasets
        for each in dataset.samples
    ]
    names = " and ".join(click.format_filename(Path(dataset.source).resolve().name) for dataset, _ in datasets)
    source = DataCredit(source=f"{len(examples)} pictures from {names}", credit=credit)
    with progress_bar() as progress:
        task = progress.add_task("Adapting", total=1)
        adapted = adapt(
            *read_model_files(start_from), examples, source, seed, lambda done: progress.advance(task, done)
        )
    save_model(output, adapted.card, adapted.payloads)
    if rows := adapted.comparison.rows():
        for row in (("", "Before", "After"), *rows):
            click.echo("{:<20}{:>7}{:>7}".format(*row))
    shown = click.format_filename(output)
    click.echo("\n".join(adapted.sentences()))
    click.echo(
        "Only the last layers have learnt. For a material unlike the model's own, give --steps to train them all."
    )
    click.echo(f"Saved {shown}. Try: flawline inspect -m {shown} PICTURES")
