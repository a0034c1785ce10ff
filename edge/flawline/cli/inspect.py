"""`flawline inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import THREADS, PixelSize, Positive

if TYPE_CHECKING:
    from flawline.files.raw import Bayer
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
@click.option("--bits", type=click.IntRange(8, 16), help="How many bits of a 16-bit file are in use, such as 12.")
@click.option(
    "--bayer",
    type=click.Choice(["RGGB", "BGGR", "GRBG", "GBRG"], case_sensitive=False),
    help="The colour pattern of raw pictures, from the top left.",
)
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
    bits: int | None,
    bayer: "Bayer | None",
    threads: int | None,
    paths: tuple[str, ...],
) -> None:
    """Find defects in pictures, folders of them, or videos.

    Example: flawline inspect -m lumber --mm-per-px 0.24 --overlay marked photos/
    """
    from flawline.cli.inspect_files import inspect_pictures
    from flawline.cli.inspect_output import PictureWriter, Table, as_json_line, scale_note
    from flawline.cli.progress import progress_bar
    from flawline.files.raw import RawFormat
    from flawline.files.sources import left_out_note, list_sources, read_pictures
    from flawline.inspection.pipeline import Inspecting
    from flawline.models.folder import load_model

    model = load_model(model_name)
    model.check_scale(mm_per_px)
    sources, left_out = list_sources(paths, [folder for folder in (masks, overlay) if folder])
    writer, table = PictureWriter(masks, overlay, sources), Table(sources)
    pictures = read_pictures(sources, RawFormat(bits, bayer))
    last_error, assumed_mm_per_px = None, None if mm_per_px else model.card.mm_per_px
    with progress_bar() as progress:
        task = progress.add_task("Inspecting", total=len(sources))
        for result in inspect_pictures(pictures, Inspecting(model, outline), mm_per_px, grammage, threads):
            if result.error and result.error != last_error:  # a video's damage spans many frames
                last_error = result.error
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
    if left_out:
        click.echo(click.format_filename(left_out_note(left_out)), err=True)
    if last_error:
        raise click.exceptions.Exit(1)
