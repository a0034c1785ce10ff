"""`flawline-tools train good-only`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import Positive
from flawline_tools.trainers.options import trainer_options

if TYPE_CHECKING:
    from flawline_tools.datasets import Sample
    from flawline_tools.teaching.teaching import Taught

_SHRINKS = ("1", "2", "4", "8", "16")
_PICTURES_NAMED = 5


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
def command(
    data: Path, output: Path, mm_per_px: float | None, seed: int, credit: str, false_rejects: float, shrink: str | None
) -> None:
    """Learn a surface from DATA: a folder of 10 to 300 pictures of good pieces. It needs no labels and no PyTorch."""
    from flawline.cli.progress import progress_bar
    from flawline.inspectors.card import DataCredit
    from flawline.inspectors.model_folder import save_model
    from flawline_tools.teaching.teaching import Aims, teach

    source = DataCredit(source=click.format_filename("/".join(data.resolve().parts[-2:])), credit=credit)
    aims = Aims(source, mm_per_px, false_rejects / 100, _SHRINKS.index(shrink) if shrink else None, seed)
    samples = _good_samples(data)
    with progress_bar() as progress:
        task = progress.add_task("Learning", total=1)
        taught = teach(samples, aims, lambda share: progress.advance(task, share))
    save_model(output, taught.card, taught.payloads)
    click.echo("\n".join([*_summary(taught), f"Saved {click.format_filename(output)}."]))


def _good_samples(data: Path) -> list["Sample"]:
    """Of labelled data, those with no defect. Folders that are not named for good pieces are only batches."""
    from flawline_tools.datasets import read_dataset

    dataset = read_dataset(data, allow_unlabelled=True)
    clear = [sample for sample in dataset.samples if sample.is_clear]
    if not clear and not dataset.has_boxes:
        click.echo(f"Taking the pictures in all these folders as good: {', '.join(dataset.classes)}.")
        return list(dataset.samples)
    if left_out := len(dataset.samples) - len(clear):
        click.echo(f"Left out {left_out} pictures whose labels or folders do not mark them as good.")
    return clear


def _summary(taught: "Taught") -> Iterator[str]:
    from flawline_tools.teaching.limits import pieces_to_show

    card = taught.card
    scores, shrink = card.scores, 2 ** card.parameters["halvings"]
    smallest = f"{5 * shrink} pixels" + (f" ({5 * shrink * card.mm_per_px:.2g} mm)" if card.mm_per_px else "")
    yield (
        f"Learnt from {scores['pictures']} pictures of {scores['pieces']} pieces, at "
        f"{'full' if shrink == 1 else f'1/{shrink}'} size. It looks for flaws from about {smallest} across."
    )
    yield (
        f"The threshold aims at {100 * scores['false_reject_aim']:g}% false rejects. Held out in turn, "
        f"{scores['rejected_pieces']} of the {scores['pieces']} pieces had a picture rejected."
    )
    yield (
        f"So many pieces can only show that the false-reject rate is under {scores['false_reject_bound']:.0%} "
        f"(95% confidence); to show 5% takes at least {pieces_to_show(0.05)}. No real flaw was seen, so try it on some."
    )
    if taught.rejected:
        names = ", ".join(click.format_filename(path.name) for path in taught.rejected[:_PICTURES_NAMED])
        yield f"Least like the rest: {names}. If one is not good, remove it and teach again."
