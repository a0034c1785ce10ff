"""What a detector learns from, and how that is brought to the network's scale."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.errors import InputError
from flawline.methods.detector.areas import is_thin, runs_long
from flawline.models.card import DataCredit
from flawline.sim.materials.drawing import Drawing
from flawline.types import Scale
from flawline_tools.datasets import Dataset, Sample
from flawline_tools.train.detector.patches import Sources
from flawline_tools.train.detector.recipe import Recipe
from flawline_tools.train.detector.scenes import (
    MOST_CLASSES,
    Classes,
    Scene,
    Zoom,
    scene_of_crop,
    scene_of_drawing,
    scene_of_sample,
)
from flawline_tools.train.detector.synthetic import PAINTERS

_LARGEST_USUAL_DEFECT_PX, _EASIEST_DEFECT_PX = 128, 64
_OUTLINED_SHARE = 0.1  # of a class's boxes
_SOUND_ZOOM = 0.6, 0.6


@dataclass(frozen=True)
class TrainingData:
    """Only the data sets are measured on. Either all of them have a scale, or there is just one."""

    datasets: Sequence[tuple[Dataset, Scale | None]]
    credit: DataCredit
    crops: Sequence[Sample] = ()  # each is one defect's box, at the scale of the first data set
    drawings: Sequence[Drawing] = ()
    sound: Sequence[Sample] = ()  # other surfaces with no defect, at any scale

    @property
    def mm_per_px(self) -> float | None:
        """The model's: the finest of the data, unless a line-scan camera's long pixels would then be too coarse."""
        scales = [scale for _, scale in self.datasets if scale]
        return max(min(map(min, scales)), *(round(math.sqrt(s.mm2_per_px) / 2, 4) for s in scales)) if scales else None

    def zooms(self, scale: Scale | None, zoom: float) -> Zoom:
        """From pictures of this scale to the network's pixels."""
        own = self.mm_per_px
        return (zoom * scale.across / own, zoom * scale.along / own) if scale and own else (zoom, zoom)

    def easiest_zoom(self) -> float:
        usual_px = float(np.median([min(size) for _, size in self._label_sizes(1)]))
        return max(round(_EASIEST_DEFECT_PX / usual_px, 2), 0.02) if usual_px > _LARGEST_USUAL_DEFECT_PX else 1.0

    def classes(self, recipe: Recipe, zoom: float, known_areas: Sequence[str] = ()) -> Classes:
        sizes = defaultdict(list)
        for name, size in self._label_sizes(zoom):
            sizes[name].append(sorted(size))
        painted = [label for name, (label, _) in PAINTERS.items() if getattr(recipe.pasting, name)]
        others = {str(crop.image_class) for crop in self.crops} | {d.label for e in self.drawings for d in e.defects}
        names = dict.fromkeys(
            [*(name for data, _ in self.datasets for name in data.classes), *sorted(others), *painted]
        )
        if len(names) > MOST_CLASSES:
            raise InputError(f"{len(names)} classes are over the limit of {MOST_CLASSES} for a detector. Merge some.")
        areas = {*painted, *known_areas, *(name for name in sizes if runs_long(np.array(sizes[name])))}
        areas = areas & set(names) if recipe.areas else set()
        thin = (name for name in sizes if name in areas and is_thin(np.array(sizes[name])))
        return Classes(tuple(names), frozenset(areas), frozenset(thin))

    def outlined(self, classes: Classes, recipe: Recipe) -> list[str]:
        """The classes whose outlines will be learnt."""
        if recipe.trace_boxes:
            return list(classes.names)
        known = defaultdict(list)
        for sample in (sample for dataset, _ in self.datasets for sample in dataset.samples):
            for label in sample.labels:
                known[label.name].append(bool(sample.mask_path or label.polygon_px))
        return [name for name in classes.names if known[name] and np.mean(known[name]) >= _OUTLINED_SHARE]

    def scenes(self, classes: Classes, recipe: Recipe, zoom: float) -> tuple[Mapping[Sample, Scene], Sources]:
        """The data sets' scenes, and all the sources with those as the pictures."""
        scenes = {
            sample: scene_of_sample(sample, classes, self.zooms(scale, zoom), recipe.trace_boxes, recipe.fills_picture)
            for dataset, scale in self.datasets
            for sample in dataset.samples
        }
        outlined, crop_zooms = self.outlined(classes, recipe), self.zooms(self.datasets[0][1], zoom)
        return scenes, Sources(
            list(scenes.values()),
            [scene_of_drawing(d, classes, self.zooms(Scale.of(d.mm_per_px), zoom), outlined) for d in self.drawings],
            [scene_of_sample(replace(s, labels=(), image_class=None), classes, _SOUND_ZOOM, True) for s in self.sound],
            [scene_of_crop(crop, classes, crop_zooms) for crop in self.crops],
        )

    def _label_sizes(self, zoom: float) -> Iterator[tuple[str, tuple[float, float]]]:
        for dataset, scale in self.datasets:
            across, along = self.zooms(scale, zoom)
            for label in (label for sample in dataset.samples for label in sample.labels):
                left, top, right, bottom = label.box_px
                yield label.name, ((right - left) * across, (bottom - top) * along)
