"""`flawline-tools import`."""

from pathlib import Path

import click

from flawline.cli.options import SCALE, Positive


@click.command("import")
@click.argument("network", metavar="MODEL.onnx", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The model's folder."
)
@click.option(
    "--picture-size",
    type=click.IntRange(32, 20_000),
    metavar="PIXELS",
    help="The longer side of the pictures that it was trained on. Larger ones are then cut to that size, not shrunk.",
)
@click.option("--mm-per-px", type=SCALE, help="The scale of the pictures that it was trained on.")
@click.option("--threshold", type=Positive(0.001, 0.999), default=0.25, help="The score from which it reports.")
def command(network: Path, output: Path, picture_size: int | None, mm_per_px: float | None, threshold: float) -> None:
    """Make a model of an Ultralytics ONNX export: YOLOv8, YOLO11 or YOLO26, for detection or segmentation.

    Example: flawline-tools import best.onnx -o my-yolo --picture-size 1280 --mm-per-px 0.2
    """
    from flawline.methods.yolo.importing import read_export
    from flawline.models.folder import save_model

    card, payloads = read_export(network, picture_size)
    save_model(output, card.model_copy(update={"threshold": threshold, "mm_per_px": mm_per_px}), payloads)
    shown = click.format_filename(output)
    click.echo(f"Its classes: {', '.join(card.classes)}.")
    if card.parameters["task"] == "detect":
        click.echo("It draws no outlines, so each defect is measured as its whole box.")
    if not picture_size:
        click.echo("Each picture is fitted to the network. For a belt, give --picture-size, so that the scale is kept.")
    click.echo("To have it reject foreign matter and other materials too, run flawline-tools record-surface on it.")
    click.echo(f"Saved {shown}. Try: flawline inspect -m {shown} PICTURES")
