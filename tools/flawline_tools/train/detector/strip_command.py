"""`flawline-tools train strip`: the detector, with the recipe for metal strip."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline_tools.train.detector.command import report
from flawline_tools.train.detector.recipe import STRIP
from flawline_tools.train.options import line_scan_trainer_options

if TYPE_CHECKING:
    from flawline.types import Scale

_DRAWINGS, _DRAWING_MM = 120, 70


@click.command("strip")
@line_scan_trainer_options
@click.option("--steps", type=click.IntRange(1, 10_000_000), default=STRIP.steps, help="How long to learn.")
@click.option(
    "--run",
    "run_length",
    type=click.IntRange(1),
    help="So many consecutively numbered pictures show one piece, and are held out together.",
)
@click.option("--drawn-strip", is_flag=True, help="Also learn from the demo's drawn strip.")
def command(
    data: Path,
    output: Path,
    mm_per_px: "Scale | None",
    seed: int,
    credit: str,
    steps: int,
    run_length: int | None,
    drawn_strip: bool,
) -> None:
    """Train a compact network for metal strip, where a texture can be a defect and boxes may overlap.

    DATA holds pictures with YOLO, Pascal VOC or COCO labels, or with masks. Colour is not used. Classes that have
    masks are outlined; the others fill their boxes.
    """
    import numpy as np

    from flawline.models.card import DataCredit
    from flawline.sim.materials.steel import draw
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.datasets.pieces import in_runs
    from flawline_tools.train.detector.training import train_detector
    from flawline_tools.train.detector.training_data import TrainingData

    dataset = in_runs(read_dataset(data), run_length) if run_length else read_dataset(data)
    show_datasets([dataset], output)
    random = np.random.default_rng([seed, _DRAWINGS])
    drawings = [draw(random, _DRAWING_MM, _DRAWING_MM, index % 4) for index in range(_DRAWINGS * drawn_strip)]
    source = (
        "/".join(data.resolve().parts[-2:]) + f", with {_DRAWINGS} synthetic pictures drawn by flawline" * drawn_strip
    )
    training_data = TrainingData([(dataset, mm_per_px)], DataCredit(source=source, credit=credit), drawings=drawings)
    report(train_detector(training_data, replace(STRIP, steps=steps, seed=seed), output), output)
