"""`flawline-tools train wavelet`."""

from pathlib import Path

import click

from flawline_tools.train.options import trainer_options


@click.command("wavelet")
@trainer_options
@click.option(
    "--surfaces",
    type=click.IntRange(1, 16),
    default=6,
    help="The most kinds of surface, by roughness, that get their own pair of trees; the paper has 1.",
)
@click.option("--neighbours", type=click.Choice(["4", "8"]), default="8", help="The size of a context in the fusion.")
@click.option(
    "--run",
    "run_length",
    type=click.IntRange(1),
    help="So many consecutively numbered pictures show one piece, and are held out together.",
)
def command(
    data: Path,
    output: Path,
    mm_per_px: float | None,
    seed: int,
    credit: str,
    surfaces: int,
    neighbours: str,
    run_length: int | None,
) -> None:
    """Fit wavelet hidden Markov trees for background and defects.

    DATA holds pictures with masks or boxes, or folders of patches: one named good or background, and one or more
    of defects.
    """
    from flawline.cli.progress import progress_bar
    from flawline.methods.wavelet.inspector import WaveletParameters
    from flawline.models.card import DataCredit
    from flawline_tools.datasets import read_dataset, show_datasets
    from flawline_tools.datasets.pieces import in_runs
    from flawline_tools.train.wavelet.training import train_wavelet

    dataset = read_dataset(data, part="train")
    dataset = in_runs(dataset, run_length) if run_length else dataset
    show_datasets([dataset], output)
    source = DataCredit(source="/".join(data.resolve().parts[-2:]), credit=credit)
    parameters = WaveletParameters.model_validate({"neighbours": int(neighbours)})
    with progress_bar() as progress:
        model = train_wavelet(dataset.samples, output, source, parameters, surfaces, mm_per_px, seed, progress)
    scores = model.card.scores
    click.echo(f"Saved {output}, with threshold {model.threshold:g}. On the pieces held out:")
    click.echo(f"  defective pictures detected: {scores['images_detected']:.1%} (F1 of the boxes {scores['f1']:.2f})")
    flagged = f"{scores['false_alarms']:.1%} of {scores['clear_images']}" if scores["clear_images"] else "none to try"
    click.echo(f"  clear pictures flagged: {flagged}")
