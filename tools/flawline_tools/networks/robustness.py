"""How a model's F1 holds up under another camera: `python -m flawline_tools.networks.robustness MODEL DATA`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from flawline.errors import FlawlineError
from flawline.imaging.zoom import zoomed
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.models.model import Model
from flawline.types import Image
from flawline_tools.datasets import Label, Sample, read_dataset
from flawline_tools.evaluation.matching import Figures, Outcome, figures

Labelled = tuple[Image, Sequence[Label]]


def _lit(gains: tuple[float, float, float], image: Image, labels: Sequence[Label]) -> Labelled:
    return cv2.transform(image, np.diag(gains)), labels


def _steeper(gamma: float, image: Image, labels: Sequence[Label]) -> Labelled:
    return cv2.LUT(image, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)), labels


def _smeared(size: tuple[int, int], image: Image, labels: Sequence[Label]) -> Labelled:
    return cv2.blur(image, size), labels


def _turned(image: Image, labels: Sequence[Label]) -> Labelled:
    height = len(image)
    turned = [replace(each, box_px=(height - b, l, height - t, r)) for each in labels for l, t, r, b in [each.box_px]]  # noqa: E741
    return cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE), turned


def _scaled(zoom: float, image: Image, labels: Sequence[Label]) -> Labelled:
    return zoomed(image, zoom), [replace(label, box_px=tuple(np.multiply(label.box_px, zoom))) for label in labels]


CHANGES: dict[str, Callable[[Image, Sequence[Label]], Labelled]] = {
    "unchanged": lambda image, labels: (image, labels),
    "exposure -30%": partial(_lit, (0.7, 0.7, 0.7)),
    "exposure +30%": partial(_lit, (1.3, 1.3, 1.3)),
    "warm lamp (red +15%, blue -15%)": partial(_lit, (0.85, 1, 1.15)),
    "cool lamp (red -15%, blue +15%)": partial(_lit, (1.15, 1, 0.85)),
    "steeper tone curve (gamma 1.8)": partial(_steeper, 1.8),
    "2 px blur along": partial(_smeared, (1, 2)),
    "2 px blur across": partial(_smeared, (2, 1)),
    "quarter turn": _turned,
    "scale -20%": partial(_scaled, 0.8),
    "scale +20%": partial(_scaled, 1.2),
}


def robustness(model: Model, samples: Sequence[Sample]) -> dict[str, Figures]:
    """At the model's own threshold; it is not told of the change."""
    outcomes: dict[str, list[Outcome]] = {name: [] for name in CHANGES}
    for sample in samples:
        original = sample.read()
        for name, change in CHANGES.items():
            image, labels = change(original, sample.labels)
            result = inspect_picture(model, image)
            outcomes[name].append(Outcome.of(labels, result))
    return {name: figures(each) for name, each in outcomes.items()}


@click.command()
@click.argument("model")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def command(model: str, data: Path) -> None:
    """Measure MODEL on DATA's pictures with their light, sharpness, direction and scale changed."""
    try:
        results = robustness(load_model(model), read_dataset(data, part="val").samples)
    except FlawlineError as error:
        raise click.ClickException(str(error)) from error
    click.echo("| pictures | F1 | change | type accuracy | clear pictures flagged |\n|---|---|---|---|---|")
    for name, result in results.items():
        click.echo(
            f"| {name} | {result.f1:.3f} | {result.f1 - results['unchanged'].f1:+.3f} | {result.type_accuracy:.3f} "
            f"| {result.clear_flagged} of {result.clear_pictures} |"
        )


if __name__ == "__main__":
    command()
