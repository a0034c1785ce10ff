"""`flawline-tools train good-only`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import Positive
from flawline_tools.train.options import trainer_options

if TYPE_CHECKING:
    from flawline_tools.datasets import Sample

_SHRINKS = ("1", "2", "4", "8", "16")


@click.command("good-only")
@trainer_options
@click.option(
    "--false-rejects",
    type=Positive(0.01, 25),
    default=4.0,
    help="The per cent of good pictures that it may reject. A lower one misses more flaws.",
)
@click.option(
    "--shrink",
    type=click.Choice(_SHRINKS),
    help="Inspect pictures this many times smaller.  [default: chosen from their detail]",
)
@click.option(
    "--flawed",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with a few pictures of flawed pieces. They set the threshold, and show the catch rate.",
)
@click.option("--no-layout", is_flag=True, help="Judge only the surface, even if all pieces are laid out alike.")
@click.option("--no-second-look", is_flag=True, help="Save about 12 ms a picture, and tell flaws less well.")
def command(
    data: Path,
    output: Path,
    mm_per_px: float | None,
    seed: int,
    credit: str,
    false_rejects: float,
    shrink: str | None,
    flawed: Path | None,
    no_layout: bool,
    no_second_look: bool,
) -> None:
    """Learn a surface from DATA: a folder of 10 to 300 pictures of good pieces. It needs no labels and no PyTorch."""
    from flawline.cli.progress import progress_bar
    from flawline.methods.anomaly.teaching.known_flaws import with_known_flaws
    from flawline.methods.anomaly.teaching.pictures import GoodPicture
    from flawline.methods.anomaly.teaching.summary import summary
    from flawline.methods.anomaly.teaching.training import Aims, teach
    from flawline.models.card import DataCredit
    from flawline.models.folder import save_model
    from flawline_tools.datasets import read_dataset

    source = DataCredit(source=click.format_filename("/".join(data.resolve().parts[-2:])), credit=credit)
    halvings = _SHRINKS.index(shrink) if shrink else None
    aims = Aims(source, mm_per_px, false_rejects / 100, halvings, seed, not no_layout, not no_second_look)
    good = _good_samples(data, output)
    samples = [GoodPicture.in_file(each.path, each.piece) for each in good]
    known = read_dataset(flawed, allow_unlabelled=True).samples if flawed else ()
    if {each.path.resolve() for each in known} & {each.path.resolve() for each in good}:
        raise click.UsageError("The flawed pictures lie among the good ones. Move them out of DATA.")
    with progress_bar() as progress:
        task = progress.add_task("Learning", total=1)
        taught = teach(samples, aims, lambda share: progress.advance(task, share))
    if known:
        taught = with_known_flaws(taught, [GoodPicture.in_file(each.path, each.piece) for each in known])
    save_model(output, taught.card, taught.payloads)
    click.echo("\n".join([*summary(taught), f"Saved {click.format_filename(output)}."]))


def _good_samples(data: Path, output: Path) -> list["Sample"]:
    """Of labelled data, those with no defect. Folders that are not named for good pieces are only batches."""
    from flawline.errors import InputError
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.datasets.names import names_defects

    dataset = read_dataset(data, allow_unlabelled=True)
    show_datasets([dataset], output)
    clear = [sample for sample in dataset.samples if sample.is_clear]
    if not clear and not dataset.has_boxes:
        if defective := next(filter(names_defects, dataset.classes), None):
            raise InputError(f"{data}: its folder {defective} holds defects. Name the folder of good pieces alone.")
        click.echo(f"Taking the pictures in all these folders as good: {', '.join(dataset.classes)}.")
        return list(dataset.samples)
    if left_out := len(dataset.samples) - len(clear):
        click.echo(f"Left out {left_out} pictures whose labels or folders do not mark them as good.")
    return clear
