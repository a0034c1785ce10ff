"""`flawline inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import THREADS, PixelSize, Positive

if TYPE_CHECKING:
    from flawline.models.card import Outline
    from flawline.types import Scale

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("inspect")
@click.option("-m", "--model", "model_name", required=True, help="A bundled model's name, or a model's folder.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each picture.")
@click.option("--masks", type=_FOLDER, help="Write <name>.png here, white on defects.")
@click.option("--overlay", type=_FOLDER, help="Write <name>.jpg here, with defects outlined.")
@click.option("--mm-per-px", type=PixelSize(), help="The scale of the pictures; without it sizes are in pixels.")
@click.option(
    "--outline",
    type=click.Choice(["rectangle", "any"]),
    help="The shape of a sound piece; a rectangle can lack material.  [default: the model's]",
)
@click.option("--grammage", type=Positive(1, 10_000), help="Dry g/m², to give dirt per kilogram as well.")
@click.option("--threads", type=THREADS, help="How many cores to use.  [default: all]")
@click.argument("paths", nargs=-1, required=True)
def command(
    model_name: str,
    as_json: bool,
    masks: Path | None,
    overlay: Path | None,
    mm_per_px: "Scale | None",
    outline: "Outline | None",
    grammage: float | None,
    threads: int | None,
    paths: tuple[str, ...],
) -> None:
    """Find defects in pictures, folders of them, or videos.

    Example: flawline inspect -m lumber --mm-per-px 0.24 --overlay marked photos/
    """
    from flawline.cli.inspect_files import inspect_sources
    from flawline.cli.inspect_output import PictureWriter, Table, as_json_line, scale_note
    from flawline.cli.progress import progress_bar
    from flawline.files.sources import list_sources
    from flawline.inspection.pipeline import Inspecting
    from flawline.models.folder import load_model

    model = load_model(model_name)
    model.check_scale(mm_per_px)
    sources = list_sources(paths, [folder for folder in (masks, overlay) if folder])
    writer, table = PictureWriter(masks, overlay, sources), Table(sources)
    failed, assumed_mm_per_px = False, None if mm_per_px else model.card.mm_per_px
    with progress_bar() as progress:
        task = progress.add_task("Inspecting", total=len(sources))
        for result in inspect_sources(sources, Inspecting(model, outline), mm_per_px, grammage, threads):
            if result.error:
                failed = True
                progress.console.print(f"Error: {click.format_filename(result.error)}", markup=False, soft_wrap=True)
            elif assumed_mm_per_px and not isinstance(pixels := result.picture.pixels, Exception):
                note = scale_note(result.picture.source.name, pixels.shape[1], assumed_mm_per_px)
                progress.console.print(note, markup=False, soft_wrap=True)
                assumed_mm_per_px = None
            writer.write(result)
            click.echo(as_json_line(result) if as_json else table.rows(result))
            progress.advance(task, 0 if result.picture.frame else 1)
    if not as_json:
        click.echo(table.summary())
    if failed:
        raise click.exceptions.Exit(1)
