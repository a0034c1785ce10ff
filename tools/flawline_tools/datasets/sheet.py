"""Shows a data set as it was read: a line of counts, and a page of pictures with their labels drawn in."""

import base64
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from flawline.errors import FlawlineError, SettingsError
from flawline.files.durable import write_durably
from flawline.files.images import encode_image
from flawline_tools.datasets.samples import Dataset, Sample
from flawline_tools.datasets.thumbnails import Thumbnail

_KIND = "flawline labels"
_MOST_DEFECTIVE, _MOST_CLEAR = 24, 6
_SIDE_PX = 320
_LEAST_VIEW_PX = 700  # a larger picture is cut down round a label, or specks would vanish


def show_datasets(datasets: Sequence[Dataset], beside: Path) -> None:
    """For a command to call before it starts its work. `beside` is the model or report that it will write."""
    click.echo("\n".join([*(dataset.describe() for dataset in datasets), write_sheet(datasets, beside)]))


def write_sheet(datasets: Sequence[Dataset], beside: Path) -> str:
    """A sentence for the user. A sheet that cannot be written stops nothing."""
    import jinja2

    beside = beside.resolve()
    page = beside.parent / f"{beside.name.removesuffix('.html')}-labels.html"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("flawline_tools.datasets", "."), autoescape=True, trim_blocks=True
    )
    html = templates.get_template("sheet.html.jinja").render(kind=_KIND, datasets=list(map(_section, datasets)))
    try:
        if page.exists() and _KIND.encode() not in page.read_bytes()[:256]:
            raise SettingsError(f"{page} is another file.")
        write_durably(page, html.encode(errors="replace"))
    except (FlawlineError, OSError) as error:
        return f"No sheet of the labels was written: {click.format_filename(str(error))}"
    return f"See the labels as they were read: {click.format_filename(page)}"


def _section(dataset: Dataset) -> dict[str, Any]:
    defective = _spread([sample for sample in dataset.samples if not sample.is_clear], _MOST_DEFECTIVE)
    clear = _spread([sample for sample in dataset.samples if sample.is_clear], _MOST_CLEAR)
    return {
        "lines": dataset.describe().splitlines(),
        "counts": Counter(name for sample in dataset.samples if not sample.is_clear for name in _names(sample)),
        "groups": {"With defects": [_tile(*each) for each in defective], "Clear": [_tile(*each) for each in clear]},
    }


def _names(sample: Sample) -> list[str]:
    return [label.name for label in sample.labels] or [sample.image_class or sample.path.parent.name]


def _spread(samples: Sequence[Sample], count: int) -> list[tuple[Sample, str]]:
    """From each class in turn, and evenly through each; with the class for which each was chosen."""
    by_class = defaultdict(list)
    for sample in samples:
        for name in dict.fromkeys(_names(sample)):
            by_class[name].append((sample, name))
    spaced = (found[:: max(len(found) * len(by_class) // count, 1)] for found in by_class.values())
    chosen = {each[0].path: each for each in chain.from_iterable(zip_longest(*spaced)) if each}
    return list(chosen.values())[:count]


def _tile(sample: Sample, name: str) -> dict[str, Any]:
    """Boxes and outlines are in the pixels of the tile."""
    caption = {"file": "/".join(sample.path.parts[-2:]), "image_class": sample.image_class}
    try:
        image, mask = sample.read(), sample.true_mask() if sample.labels else None
    except FlawlineError as error:
        return caption | {"problem": str(error)}
    box_px = next((label.box_px for label in sample.labels if label.name == name), None)
    thumbnail = Thumbnail.of(image, box_px, 2, _LEAST_VIEW_PX, _SIDE_PX)
    shown_mask = None if mask is None else mask[thumbnail.area].astype(np.uint8)
    rings = [] if shown_mask is None else cv2.findContours(shown_mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return caption | {
        "size": thumbnail.pixels.shape[1::-1],
        "jpeg": base64.b64encode(encode_image(thumbnail.pixels, quality=80)).decode(),
        "boxes": [(label.name, *thumbnail.corners(label.box_px).round(1).ravel().tolist()) for label in sample.labels],
        "outlines": [" ".join(f"{value:.1f}" for value in (ring.ravel() + 0.5) * thumbnail.zoom) for ring in rings],
        "is_cut": image[thumbnail.area].shape != image.shape,
    }
