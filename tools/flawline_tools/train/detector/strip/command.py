"""`flawline-tools train strip`."""

from pathlib import Path

import click

from flawline_tools.train.options import trainer_options

_DRAWINGS, _DRAWING_MM = 120, 70


@click.command("strip")
@trainer_options
@click.option("--steps", type=click.IntRange(1, 10_000_000), default=6000, help="How long to learn.")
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
    mm_per_px: float | None,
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
    from flawline_tools.datasets import read_dataset
    from flawline_tools.train.detector.strip.training import in_runs, train_strip

    dataset = in_runs(read_dataset(data), run_length) if run_length else read_dataset(data)
    click.echo(dataset.describe())
    random = np.random.default_rng([seed, _DRAWINGS])
    drawings = [draw(random, _DRAWING_MM, _DRAWING_MM, index % 4) for index in range(_DRAWINGS * drawn_strip)]
    source = (
        "/".join(data.resolve().parts[-2:]) + f", with {_DRAWINGS} synthetic pictures drawn by flawline" * drawn_strip
    )
    model = train_strip(dataset, drawings, output, DataCredit(source=source, credit=credit), mm_per_px, steps, seed)
    scores = model.card.scores
    click.echo(
        f"Saved {output}, with threshold {model.threshold:g}. On {scores['pieces']} pieces, while they were held out:"
    )
    for name in ("f1", "type_accuracy", "images_detected", "false_alarms"):
        click.echo(f"  {name:16} {scores[name]:.3f}" if name in scores else f"  {name:16} no clear pictures to try")
