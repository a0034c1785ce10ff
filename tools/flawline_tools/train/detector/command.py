"""`flawline-tools train detector`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import PixelSize, Positive
from flawline_tools.train.detector.recipe import FINE_TUNING, Recipe, for_boards
from flawline_tools.train.options import line_scan_trainer_options

if TYPE_CHECKING:
    from flawline.models.model import Model
    from flawline.types import Scale

_DRAWN_BOARDS = 150
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@line_scan_trainer_options
@click.option(
    "--more",
    type=(click.Path(exists=True, path_type=Path), PixelSize()),
    multiple=True,
    metavar="DATA SCALE",
    help="Another data set, and its mm per pixel. May be repeated.",
)
@click.option(
    "--start-from",
    metavar="MODEL",
    help="Go on from this detector, such as lumber. On up to 200 pictures it adapts in seconds and forgets nothing, "
    "unless an option asks for whole training.",
)
@click.option(
    "--steps",
    type=click.IntRange(1, 10_000_000),
    help=f"How long to learn.  [default: {Recipe.steps}, or {FINE_TUNING.steps} with --start-from]",
)
@click.option(
    "--crops",
    type=_FOLDER,
    help="Class folders of tightly cropped defects at the same scale, to paste into the pictures.",
)
@click.option(
    "--sound", type=_FOLDER, help="Pictures of other sound surfaces, at any scale, which must not be flagged."
)
@click.option("--drawn-boards", is_flag=True, help="For wood: also learn from drawn boards, wane, stain and splits.")
@click.option(
    "--zoom",
    type=Positive(0.02, 8),
    help="Enlarge the pictures by this for the network.  [default: 1, or less where defects are large]",
)
def command(
    data: Path,
    output: Path,
    mm_per_px: "Scale | None",
    seed: int,
    credit: str,
    more: "tuple[tuple[Path, Scale], ...]",
    start_from: str | None,
    steps: int | None,
    crops: Path | None,
    sound: Path | None,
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
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.train.detector import quick

    if more and not mm_per_px:
        raise click.UsageError("--more needs the scale of DATA too. Give --mm-per-px.")
    datasets = [(read_dataset(path), scale) for path, scale in ((data, mm_per_px), *more)]
    show_datasets([dataset for dataset, _ in datasets], output)
    asks_for_training = steps or crops or sound or drawn_boards or zoom
    if start_from and not asks_for_training and quick.suits(start_from, datasets):
        quick.adapt_detector(start_from, datasets, output, credit, seed)
        return

    from flawline_tools.train.detector.training import train_detector
    from flawline_tools.train.detector.training_data import TrainingData

    cropped = [s for s in read_dataset(crops).samples if s.image_class and not s.is_clear] if crops else []
    if crops and not cropped:
        raise InputError(f"{crops}: no crops were found. Give a folder that holds one folder for each class.")
    others = read_dataset(sound).samples if sound else ()
    random = np.random.default_rng([seed, _DRAWN_BOARDS])
    drawings = [lumber.draw(random, 200, 140, index % 8) for index in range(_DRAWN_BOARDS * drawn_boards)]
    sources = [
        " and ".join(path.resolve().name for path, _ in ((data, None), *more)),
        crops and f"{len(cropped)} crops from {crops.resolve().name}",
        sound and f"{len(others)} pictures of sound surfaces from {sound.resolve().name}",
        drawn_boards and f"{_DRAWN_BOARDS} synthetic boards, and synthetic wane, stain and splits, drawn by flawline",
        "synthetic foreign matter",
        start_from and f"the weights of the model {Path(start_from).name}",
    ]
    source = DataCredit(source=", with ".join(str(each) for each in sources if each), credit=credit)
    recipe = FINE_TUNING if start_from else Recipe()
    recipe = for_boards(recipe) if drawn_boards else recipe
    recipe = replace(recipe, steps=steps or recipe.steps, zoom=zoom, seed=seed)
    report(
        train_detector(TrainingData(datasets, source, cropped, drawings, others), recipe, output, start_from), output
    )


def report(model: "Model", output: Path) -> None:
    scores = model.card.scores
    click.echo(
        f"On {scores['defects']} defects of {scores['pieces']} held-out pieces, at threshold {model.threshold}: "
        f"F1 {scores['f1']:.2f}, recall {scores['recall']:.2f}, precision {scores['precision']:.2f}, "
        f"type accuracy {scores['type_accuracy']:.2f}.\n"
        f"The ONNX export gives the trained network's verdict on {scores['export_same_verdicts']:.0%} of those tried.\n"
        f"Saved {output}. Try: flawline inspect -m {output} PICTURES"
    )
