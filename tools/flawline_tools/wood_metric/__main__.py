"""`python -m flawline_tools.wood_metric`."""

from pathlib import Path

import click
import numpy as np

from flawline.files.durable import write_durably
from flawline.species.metric import METRIC_NAME, WoodMetric
from flawline_tools.wood_metric.cross_validation import figures, make_fold
from flawline_tools.wood_metric.fitting import fit_distances, fit_thresholds
from flawline_tools.wood_metric.samples import read_samples

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FOLDS = 6


@click.command()
@click.argument("end_grain_folder", metavar="END_GRAIN", type=_FOLDER)
@click.argument("others_folder", metavar="OTHERS", type=_FOLDER)
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default="models/backbone")
def main(end_grain_folder: Path, others_folder: Path, output: Path) -> None:
    """Fit the metric to END_GRAIN (28 species or more) and OTHERS (10 or more), each with a folder per species."""
    end_grain, others = read_samples(end_grain_folder), read_samples(others_folder)
    folds = [make_fold(end_grain, others, seed) for seed in range(_FOLDS)]
    whitening = fit_distances(end_grain, others)
    # The thresholds must hold for woods that the metric never saw, and for those that it did.
    thresholds = np.maximum(
        np.mean([fold.mean_thresholds for fold in folds], axis=0), fit_thresholds(whitening, end_grain, others)
    )
    write_durably(output / METRIC_NAME, WoodMetric(whitening, *thresholds).to_bytes())
    for heading, shares in figures(folds):
        click.echo(f"{heading}: {', '.join(f'{name} {share:g}' for name, share in shares.items())}")


main()
