"""`flawline-tools train classifier`."""

from pathlib import Path

import click

from flawline_tools.train.options import trainer_options


@click.command()
@trainer_options
@click.option("--steps", type=click.IntRange(1, 10_000_000), default=4_000, help="How long to learn.")
def command(data: Path, output: Path, mm_per_px: float | None, seed: int, credit: str, steps: int) -> None:
    """Train a compact network that gives each picture one label.

    DATA holds one folder of pictures for each class. Name the folder of sound pieces good, ok or clear: that class
    passes, and all others are rejected. Each picture is judged whole, so its scale is not used.
    """
    from flawline.models.card import DataCredit
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.train.classifier.training import train_classifier

    dataset = read_dataset(data)
    show_datasets([dataset], output)
    model = train_classifier(dataset, DataCredit(source=data.resolve().name, credit=credit), steps, seed, output)
    scores = model.card.scores
    recall = ", ".join(f"{name} {share:.2f}" for name, share in scores["recall"].items())
    click.echo(f"On {scores['images']} held-out pictures: accuracy {scores['accuracy']:.2f}. Recall: {recall}.")
    if not model.card.parameters["clear_classes"]:
        click.echo("No class is named good, ok or clear, so this model names every picture and passes none.")
    click.echo(f"Saved {output}. Try: flawline inspect -m {output} PICTURES")
