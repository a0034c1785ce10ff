"""Brings data sets of several scales, or of pixels that are not square, to the one scale that a model works at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.imaging.zoom import zoomed
from flawline.types import Image, Scale
from flawline_tools.datasets import Dataset, Sample


@dataclass(frozen=True)
class _Resampled(Sample):
    """Has boxes only."""

    zooms: tuple[float, float] = (1, 1)

    def read(self) -> Image:
        return zoomed(super().read(), *self.zooms)


def at_finest_scale(datasets: Sequence[tuple[Dataset, Scale]]) -> tuple[Dataset, float]:
    """All of them as one, and its mm per pixel."""
    finest = min(min(scale) for _, scale in datasets)
    samples = []
    for dataset, scale in datasets:
        zooms = scale.across / finest, scale.along / finest
        for sample in dataset.samples:
            labels = [replace(each, box_px=tuple((np.tile(zooms, 2) * each.box_px).tolist())) for each in sample.labels]
            samples.append(_Resampled(sample.path, tuple(labels), sample.piece, sample.image_class, zooms=zooms))
    classes = dict.fromkeys(name for dataset, _ in datasets for name in dataset.classes)
    return Dataset(tuple(classes), tuple(samples)), finest
