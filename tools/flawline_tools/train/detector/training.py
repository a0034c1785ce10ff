"""Trains a detector, from labelled pictures to a saved model with its own threshold."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from flawline.imaging.zoom import zoomed
from flawline.methods.detector.cells import decode
from flawline.methods.detector.inspector import NETWORK_NAME, padded
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import save_model, unsaved_model
from flawline.models.model import Model
from flawline.sim.materials.drawing import Drawing
from flawline.types import Image
from flawline_tools.datasets import Dataset, Sample
from flawline_tools.evaluation.matching import choose_threshold
from flawline_tools.networks.architecture import DetectorNetwork
from flawline_tools.networks.export import export_detector
from flawline_tools.networks.fitting import Schedule, fit
from flawline_tools.networks.held_out import check_export, check_size, outcomes_of, scored_card, split_labelled
from flawline_tools.train.detector.hard_negatives import false_alarms
from flawline_tools.train.detector.patches import Patches
from flawline_tools.train.detector.recipe import Recipe
from flawline_tools.train.detector.scenes import scene_of_crop, scene_of_drawing, scene_of_sample
from flawline_tools.train.detector.targets import detection_loss
from flawline_tools.train.detector.weights import WEIGHTS_NAME, network_from, pack_weights

_LOWEST_THRESHOLD = 0.05
_USUAL_THRESHOLD, _USUAL_THRESHOLD_WEIGHT = 0.5, 30  # the weight is in held-out defects
_LARGEST_USUAL_DEFECT_PX, _EASIEST_DEFECT_PX = 128, 64
_EXPORT_CHECK_PX = 1024


@dataclass(frozen=True)
class TrainingData:
    """What a detector learns from. Crops and drawings are only learnt from, never measured on."""

    dataset: Dataset
    credit: DataCredit
    mm_per_px: float | None = None
    crops: Sequence[Sample] = ()  # each is one defect's box, at the scale of the data set
    drawings: Sequence[Drawing] = ()
    start_from: str | None = None

    @property
    def classes(self) -> list[str]:
        others = {str(crop.image_class) for crop in self.crops} | {d.label for e in self.drawings for d in e.defects}
        return [*self.dataset.classes, *sorted(others - set(self.dataset.classes))]


def train_detector(training_data: TrainingData, recipe: Recipe, output: Path) -> Model:
    """Learn from most pieces, measure and choose the threshold on the others, and then learn from those too."""
    training, held_out = split_labelled(training_data.dataset, recipe.held_out_share, recipe.seed)
    network, recipe = _starting_point(training_data, recipe)
    classes, zoom = training_data.classes, recipe.zoom or 1.0
    check_size(training_data.dataset, zoom)
    output.mkdir(parents=True, exist_ok=True)  # a wrong path should fail now, not after minutes of training
    scenes = {
        sample: scene_of_sample(sample, classes, zoom, recipe.trace_boxes) for sample in training_data.dataset.samples
    }
    crops = [scene_of_crop(crop, classes, zoom, recipe.trace_boxes) for crop in training_data.crops]
    drawings = [scene_of_drawing(drawing, classes, zoom, training_data.mm_per_px) for drawing in training_data.drawings]
    card = ModelCard(
        method="detector",
        classes=classes,
        threshold=_LOWEST_THRESHOLD,
        mm_per_px=training_data.mm_per_px,
        parameters={"zoom": zoom, "shape": asdict(recipe.shape), "steps": recipe.steps, "seed": recipe.seed},
        data=training_data.credit,
    )
    last_steps = int(recipe.steps * recipe.all_pieces_share)
    first = replace(recipe, steps=recipe.steps - last_steps, joint_share=0)
    _learn(network, Patches([scenes[sample] for sample in training], crops, drawings, first), first, "Training")
    model = unsaved_model(card, {NETWORK_NAME: export_detector(network)})
    card = _measured(model, held_out)
    if last_steps:
        last = replace(recipe, steps=last_steps, learning_rate=recipe.learning_rate / 2, seed=recipe.seed + 1)
        alarms = [(scene, points) for sample, scene in scenes.items() for points in false_alarms(model, sample, zoom)]
        _learn(network, Patches(list(scenes.values()), crops, drawings, last, alarms), last, "Refining on all pieces")
        card.scores["measured"] = "on held-out pieces, before the last steps learnt from those too"
    payloads = {NETWORK_NAME: export_detector(network), WEIGHTS_NAME: pack_weights(network)}
    card.scores.update(_check_export(network, unsaved_model(card, payloads), held_out))
    return save_model(output, card, payloads)


def _learn(network: DetectorNetwork, patches: Patches, recipe: Recipe, title: str) -> None:
    schedule = Schedule(recipe.steps, recipe.learning_rate, recipe.weight_decay, title)
    fit(network, patches.batch, lambda batch: detection_loss(network(batch.pictures), batch, recipe), schedule)


def _starting_point(training_data: TrainingData, recipe: Recipe) -> tuple[DetectorNetwork, Recipe]:
    """The network, and the recipe with its shape and zoom settled."""
    torch.manual_seed(recipe.seed)
    zoom = _zoom_for(training_data.dataset.samples)
    if training_data.start_from is None:
        return DetectorNetwork(recipe.shape, len(training_data.classes)), replace(recipe, zoom=recipe.zoom or zoom)
    network, shape, card = network_from(training_data.start_from, training_data.classes)
    if training_data.mm_per_px and card.mm_per_px:
        zoom = float(np.clip(card.parameters["zoom"] * training_data.mm_per_px / card.mm_per_px, 0.02, 4))
    return network, replace(recipe, shape=shape, zoom=recipe.zoom or zoom)


def _zoom_for(samples: Sequence[Sample]) -> float:
    boxes = np.array([label.box_px for sample in samples for label in sample.labels])
    usual_px = float(np.median((boxes[:, 2:] - boxes[:, :2]).min(axis=1)))
    return max(round(_EASIEST_DEFECT_PX / usual_px, 2), 0.02) if usual_px > _LARGEST_USUAL_DEFECT_PX else 1.0


def _measured(model: Model, held_out: Sequence[Sample]) -> ModelCard:
    outcomes = outcomes_of(model, held_out)
    # The best threshold for a handful of defects is mostly luck, so it is drawn towards the usual one.
    weights = sum(len(sample.labels) for sample in held_out), _USUAL_THRESHOLD_WEIGHT
    best = choose_threshold(outcomes, lowest=_LOWEST_THRESHOLD)
    threshold = round(float(np.average([best, _USUAL_THRESHOLD], weights=weights)), 2)
    return scored_card(model, threshold, outcomes, held_out)


def _check_export(network: DetectorNetwork, model: Model, held_out: Sequence[Sample]) -> dict[str, float]:
    zoom = model.card.parameters["zoom"]

    def learnt_score(image: Image) -> float:
        seen = zoomed(image, zoom)
        cells = network(torch.from_numpy(padded(seen)[None]))[0].contiguous().numpy()
        return decode(cells, model.card.classes, model.threshold, seen.shape[1::-1])[1]

    return check_export(learnt_score, model, held_out, round(_EXPORT_CHECK_PX / zoom))
