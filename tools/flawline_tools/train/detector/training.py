"""Trains a detector, from labelled pictures to a saved model with its own threshold."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from flawline.inspection.stills import inspect_picture
from flawline.methods.detector.inspector import NETWORK_NAME, DetectorParameters, network_input
from flawline.models.card import ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.model import Model
from flawline.types import Image, Scale
from flawline_tools.datasets import Sample
from flawline_tools.evaluation.matching import Outcome, choose_threshold
from flawline_tools.networks.fitting import Schedule, fit
from flawline_tools.networks.held_out import check_export, check_size, scored_card, split_labelled
from flawline_tools.train.detector.loss import detection_loss
from flawline_tools.train.detector.network import DetectorNetwork, export_detector
from flawline_tools.train.detector.patches import Patches, Sources
from flawline_tools.train.detector.recipe import Recipe
from flawline_tools.train.detector.remembering import adaptable_payloads
from flawline_tools.train.detector.scenes import Classes
from flawline_tools.train.detector.synthetic import PAINTERS
from flawline_tools.train.detector.training_data import TrainingData
from flawline_tools.train.detector.weights import WEIGHTS_NAME, SavedDetector, pack_weights
from flawline_tools.train.saving import save_trained
from flawline_tools.train.wavelet.training import clipped_limit

HeldOut = Mapping[Sample, Scale | None]

_LOWEST_THRESHOLD = 0.2
_USUAL_THRESHOLD, _USUAL_THRESHOLD_WEIGHT = 0.5, 30  # the weight is in held-out defects
_PLENTY_OF_DEFECTS = 5000  # then the held-out pieces would add little, and are kept out for a true threshold
_EXPORT_CHECK_PX = 1024


def train_detector(data: TrainingData, recipe: Recipe, output: Path, start_from: str | None = None) -> Model:
    """Learn from most pieces, measure and choose the threshold on the others, and then learn from those too."""
    held_out = _held_out(data, recipe)
    saved = SavedDetector.read(start_from) if start_from else None
    zoom = recipe.zoom or _zoom(data, saved)
    for dataset, scale in data.datasets:
        check_size(dataset, float(np.sqrt(np.prod(data.zooms(scale, zoom)))))
    classes = data.classes(recipe, zoom, saved.card.parameters["areas"] if saved else ())
    recipe = replace(recipe, zoom=zoom, shape=saved.shape if saved else recipe.shape)
    output.mkdir(parents=True, exist_ok=True)  # a wrong path should fail now, not after minutes of training
    scenes, sources = data.scenes(classes, recipe, zoom)
    card = _card(data, classes, recipe, sources)
    torch.manual_seed(recipe.seed)
    network = saved.network(classes.names) if saved else DetectorNetwork(recipe.shape, len(classes.names))

    taught = replace(sources, pictures=[scene for sample, scene in scenes.items() if sample not in held_out])
    is_plenty = sum(len(scene.boxes) for scene in taught.pictures) >= _PLENTY_OF_DEFECTS
    first_steps = recipe.steps - (0 if is_plenty else int(recipe.steps * recipe.finishing_share))
    # Saved weights have settled under fixed normalisation, and batches' own statistics would undo what they know.
    fixed_share = 1.0 if saved else 0.4 if is_plenty else Schedule.as_exported_share
    schedule = Schedule(first_steps, recipe.learning_rate, recipe.weight_decay, as_exported_share=fixed_share)
    _learn(network, taught, classes, recipe, schedule)
    card = _measured(network, card, held_out, recipe)
    if not is_plenty:
        card.scores["measured"] = "on held-out pieces, before the last steps learnt from those too"
        _finish(network, sources, classes, recipe)
    payloads = {NETWORK_NAME: export_detector(network), WEIGHTS_NAME: pack_weights(network)}
    card.scores.update(_check_export(network, unsaved_model(card, payloads), held_out))
    payloads |= adaptable_payloads(payloads[NETWORK_NAME], sources, classes, recipe)
    dataset, scale = data.datasets[0]
    return save_trained(output, card, payloads, dataset.samples, scale)


def _held_out(data: TrainingData, recipe: Recipe) -> HeldOut:
    return {
        sample: scale
        for dataset, scale in data.datasets
        for sample in split_labelled(dataset, recipe.held_out_share, recipe.seed)[1]
    }


def _measured(network: DetectorNetwork, card: ModelCard, held_out: HeldOut, recipe: Recipe) -> ModelCard:
    """The card with the threshold that suits the held-out pieces, and its scores there."""
    model = unsaved_model(card, {NETWORK_NAME: export_detector(network)})

    def outcomes(threshold: float) -> list[Outcome]:
        tried = model.with_threshold(threshold)
        return [Outcome.of(s.labels, inspect_picture(tried, s.read(), scale)) for s, scale in held_out.items()]

    best = choose_threshold(outcomes(_LOWEST_THRESHOLD), recipe.false_alarm_weight, _LOWEST_THRESHOLD)
    # The best threshold for a handful of defects is mostly luck, so it is drawn towards the usual one.
    weights = sum(len(sample.labels) for sample in held_out), _USUAL_THRESHOLD_WEIGHT
    threshold = round(float(np.average([best, _USUAL_THRESHOLD], weights=weights)), 2)
    # Inspected again, since a box takes over the shapes of those that are dropped beside it.
    return scored_card(model, threshold, outcomes(threshold), list(held_out))


def _zoom(data: TrainingData, saved: SavedDetector | None) -> float:
    """So that defects look as large as they did to the saved network; with no scale, they are taken to be alike."""
    if saved and saved.card.mm_per_px and data.mm_per_px:
        return float(np.clip(saved.card.parameters["zoom"] * data.mm_per_px / saved.card.mm_per_px, 0.02, 4))
    return min(data.easiest_zoom(), saved.card.parameters["zoom"]) if saved else data.easiest_zoom()


def _card(data: TrainingData, classes: Classes, recipe: Recipe, sources: Sources) -> ModelCard:
    parameters = {
        "zoom": recipe.zoom,
        "areas": [name for name in classes.names if name in classes.areas],
        "thin": [name for name in classes.names if name in classes.thin],
        "outlined": data.outlined(classes, recipe),
        "edge_logit": recipe.edge_logit,
        "shape": asdict(recipe.shape),
        "steps": recipe.steps,
        "seed": recipe.seed,
    }
    card = ModelCard(
        method="detector",
        classes=list(classes.names),
        threshold=_LOWEST_THRESHOLD,
        mm_per_px=data.mm_per_px,
        edge_class=PAINTERS["wane"][0] if recipe.pasting.wane else None,
        parameters=parameters,
        data=data.credit,
    )
    if not recipe.fills_picture:
        return card
    greys = (cv2.cvtColor(scene.pixels, cv2.COLOR_BGR2GRAY) for scene in sources.pictures)
    return card.model_copy(update={"fills_picture": True, "clipped_limit": clipped_limit(greys)})


def _finish(network: DetectorNetwork, sources: Sources, classes: Classes, recipe: Recipe) -> None:
    """With fixed normalisation throughout: until then the network leans on its batches' statistics."""
    steps = int(recipe.steps * recipe.finishing_share)
    schedule = Schedule(steps, recipe.learning_rate / 3, recipe.weight_decay, "Finishing", as_exported_share=1)
    _learn(network, sources, classes, replace(recipe, seed=recipe.seed + 1), schedule)


def _learn(network: DetectorNetwork, sources: Sources, classes: Classes, recipe: Recipe, schedule: Schedule) -> None:
    patches = Patches(sources, classes, recipe)
    fit(network, patches.batch, lambda batch: detection_loss(network(batch.pictures), batch, recipe.loss), schedule)


def _check_export(network: DetectorNetwork, model: Model, held_out: HeldOut) -> dict[str, float]:
    decode = DetectorParameters.model_validate(model.card.parameters).decoder(model.card.classes)

    def learnt_score(image: Image) -> float:
        cells = network(torch.from_numpy(network_input(image, network.bands)))[0].contiguous().numpy()
        return decode(cells, np.inf, (image.shape[1], image.shape[0]))[1]

    return check_export(learnt_score, model, list(held_out), _EXPORT_CHECK_PX)
