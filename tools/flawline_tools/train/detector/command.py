"""`flawline-tools train detector`."""

from dataclasses import replace
from pathlib import Path

import click

from flawline.cli.options import Positive
from flawline_tools.train.detector.recipe import FINE_TUNING, Recipe
from flawline_tools.train.options import trainer_options

_DRAWN_BOARDS = 150
_JOINT_SHARE = 0.1


@click.command()
@trainer_options
@click.option("--start-from", metavar="MODEL", help="Go on from this detector, such as lumber; needs fewer pictures.")
@click.option(
    "--steps",
    type=click.IntRange(1, 10_000_000),
    help=f"How long to learn.  [default: {Recipe.steps}, or {FINE_TUNING.steps} with --start-from]",
)
@click.option(
    "--crops",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Class folders of tightly cropped defects at the same scale, to paste into the pictures.",
)
@click.option("--drawn-boards", is_flag=True, help="Also learn from the demo's drawn boards, and drawn glue joints.")
@click.option(
    "--zoom",
    type=Positive(0.02, 8),
    help="Enlarge the pictures by this for the network.  [default: 1, or less where defects are large]",
)
def command(
    data: Path,
    output: Path,
    mm_per_px: float | None,
    seed: int,
    credit: str,
    start_from: str | None,
    steps: int | None,
    crops: Path | None,
    drawn_boards: bool,
    zoom: float | None,
) -> None:
    """Train a compact network that finds, outlines and names defects.

    DATA holds pictures with YOLO, Pascal VOC or COCO labels, or with masks. Some pieces are kept back, to choose the
    threshold and to measure the result.
    """
    import numpy as np

    from flawline.errors import InputError
    from flawline.models.card import DataCredit
    from flawline.sim.materials import lumber
    from flawline_tools.datasets import read_dataset
    from flawline_tools.train.detector.training import TrainingData, train_detector

    dataset = read_dataset(data)
    click.echo(dataset.describe())
    sources = [data.resolve().name]
    training_data = TrainingData(dataset, DataCredit(source=""), mm_per_px, start_from=start_from)
    if crops:
        cropped = [sample for sample in read_dataset(crops).samples if sample.image_class and not sample.is_clear]
        if not cropped:
            raise InputError(f"{crops}: no crops were found. Give a folder that holds one folder for each class.")
        training_data = replace(training_data, crops=cropped)
        sources.append(f"{len(cropped)} crops from {crops.resolve().name}")
    if drawn_boards:
        random = np.random.default_rng([seed, _DRAWN_BOARDS])
        training_data = replace(
            training_data, drawings=[lumber.draw(random, 200, 140, index % 8) for index in range(_DRAWN_BOARDS)]
        )
        sources.append(f"{_DRAWN_BOARDS} synthetic boards drawn by flawline")
    if start_from:
        sources.append(f"the weights of the model {Path(start_from).name}")
    recipe = FINE_TUNING if start_from else Recipe()
    model = train_detector(
        replace(training_data, credit=DataCredit(source=", with ".join(sources), credit=credit)),
        replace(recipe, steps=steps or recipe.steps, zoom=zoom, seed=seed, joint_share=_JOINT_SHARE * drawn_boards),
        output,
    )
    scores = model.card.scores
    click.echo(
        f"On {scores['defects']} defects of {scores['pieces']} held-out pieces, at threshold {model.threshold}: "
        f"F1 {scores['f1']:.2f}, recall {scores['recall']:.2f}, precision {scores['precision']:.2f}, "
        f"type accuracy {scores['type_accuracy']:.2f}.\n"
        f"The ONNX export gives the trained network's verdict on {scores['export_same_verdicts']:.0%} of those tried.\n"
        f"Saved {output}. Try: flawline inspect -m {output} PICTURES"
    )
