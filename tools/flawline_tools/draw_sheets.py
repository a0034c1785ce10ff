"""`flawline-tools draw-sheets`."""

import json
from pathlib import Path

import click


@click.command("draw-sheets")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--count", type=click.IntRange(2, 10_000), default=160, show_default=True, help="How many sheets.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Makes a run repeatable.")
def command(folder: Path, count: int, seed: int) -> None:
    """Draw synthetic pulp sheets at 15 px/mm into FOLDER, with the boxes, types and areas of their specks."""
    import numpy as np

    from flawline.cli.progress import progress_bar
    from flawline.errors import InputError
    from flawline.files.durable import write_durably
    from flawline.files.images import encode_image
    from flawline_tools.train.filters.sheets import draw_sheet

    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: already holds files. Name a new or empty folder.")
    random, lines = np.random.default_rng(seed), []
    with progress_bar() as progress:
        for number in progress.track(range(count), description="Drawing"):
            sheet, name = draw_sheet(random, 0 if number % 5 == 4 else 30), f"images/sheet{number:04}.png"
            write_durably(folder / name, encode_image(sheet.pixels[..., 0], ".png"))
            defects = [
                {"class": speck.label, "box_px": speck.box_px, "area_mm2": round(speck.area_px * sheet.mm_per_px**2, 5)}
                for speck in sheet.defects
            ]
            lines.append(json.dumps({"image": name, "defects": defects}) + "\n")
    write_durably(folder / "labels.jsonl", "".join(lines).encode())
    click.echo(f"Drew {count} sheets into {folder}.")
