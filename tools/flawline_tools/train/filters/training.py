"""From a data set to a `filters` model and its figures on held-out pieces."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from rich.progress import Progress

from flawline.errors import InputError
from flawline.grading.dirt import DEFAULT_SIZE_CLASSES
from flawline.inspection.stills import inspect_picture
from flawline.methods.filters.bank import PATCH_MM_PER_PX, FilterBank, network_probabilities
from flawline.methods.filters.inspector import LAYER_NAMES, PAYLOAD_NAME, FilterParameters, Typing, settle_types
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.model import Model
from flawline.models.payloads import pack_arrays
from flawline_tools.datasets import Dataset, Sample, split_by_piece
from flawline_tools.evaluation.matching import Outcome, figures
from flawline_tools.train.filters.examples import LEAST_AREA_MM2, Example, picture_examples, sample_examples, type_of
from flawline_tools.train.filters.fitting import fit_filters, fit_network, responses_and_inputs
from flawline_tools.train.filters.sheets import draw_sheet

MOST_TYPES = 32

_A_SIZES_MM2 = {"A1": 1.0, "A2": 1.5, "A3": 2.0, "A4": 2.5, "A5": 3.0, "A6": 4.0, "A7": 5.0}
_HELD_OUT_SHARE = 0.2
_FEWEST_LOOKALIKES = 600
_THRESHOLD = 0.5  # the network gives probabilities, and a miss costs about as much as a false speck
_SATURATED_LIMIT = 0.5  # the lamp may shine past a backlit sheet's edges


@dataclass(frozen=True)
class Trained:
    card: ModelCard
    payloads: dict[str, bytes]
    notes: list[str]


def train(
    dataset: Dataset, credit: DataCredit, mm_per_px: float | None, typing: Typing | None, seed: int, progress: Progress
) -> Trained:
    """With no `typing`, the one that is right more often on held-out pieces is kept."""
    random, scale = np.random.default_rng(seed), mm_per_px or PATCH_MM_PER_PX
    learning, held_out = split_by_piece(dataset.samples, _HELD_OUT_SHARE, seed)
    examples, tests = (
        [
            example
            for sample in progress.track(part, description="Reading")
            for example in sample_examples(sample, scale)
        ]
        for part in (learning, held_out)
    )
    notes = _unfound_notes(dataset, examples, tests)
    sizes_mm2 = _usual_sizes_mm2(dataset, examples)
    classes = list(sizes_mm2)
    examples = [example for example in examples if example.name in (*classes, None)]
    if drawn := _drawn_lookalikes(_FEWEST_LOOKALIKES - sum(example.name is None for example in examples), random):
        notes.append(f"Added {len(drawn)} synthetic fibres, folds and shadows, since the pictures show few.")
        credit = credit.model_copy(update={"source": f"{credit.source}, and {len(drawn)} synthetic look-alikes"})
    filters = list(progress.track(fit_filters(examples + drawn, classes, random), len(classes), description="Filters"))
    biases = np.array([learned.bias for learned in filters], np.float32)
    bank = FilterBank([learned.taps for learned in filters], biases)
    layers = fit_network(bank, examples + drawn, classes, random)

    parameters = _parameters(sizes_mm2, examples, has_scale=mm_per_px is not None)
    table = _typing_table(bank, layers, parameters, [e for e in tests if e.name in classes and not e.is_shrunk])
    best: Typing = "filters" if table and table["filters and network"]["all"] > table["area"]["all"] else "area"
    card = ModelCard(
        method="filters",
        classes=classes,
        threshold=_THRESHOLD,
        needs_scale=mm_per_px is not None,
        clipped_limit=_SATURATED_LIMIT,
        parameters=parameters.model_copy(update={"typing": typing or best}).model_dump(),
        data=credit,
    )
    taps = {f"filter{index}": learned.taps for index, learned in enumerate(filters)}
    payloads = {PAYLOAD_NAME: pack_arrays({**taps, "biases": biases, **layers})}
    scores = _held_out_scores(unsaved_model(card, payloads), held_out, mm_per_px)
    sizes_px = {name: len(learned.taps) for name, learned in zip(classes, filters, strict=True)}
    scores |= {"filter_px": sizes_px, "typed_right": table}
    return Trained(card.model_copy(update={"scores": scores}), payloads, notes)


def _unfound_notes(dataset: Dataset, examples: Sequence[Example], tests: Sequence[Example]) -> list[str]:
    marked = Counter(
        type_of(name)
        for sample in dataset.samples
        if not sample.is_clear
        for name in [label.name for label in sample.labels] or [str(sample.image_class)]
    )
    found = Counter(example.name for example in (*examples, *tests) if not example.is_shrunk)
    return [
        f"{count - found[name]} of {count} specks of type {name} are too faint, thin or small to be candidates."
        for name, count in marked.items()
        if found[name] < count
    ]


def _usual_sizes_mm2(dataset: Dataset, examples: Sequence[Example]) -> dict[str, float]:
    """Each type's median area, smallest first."""
    sharp = [example for example in examples if example.name and not example.is_shrunk]
    names = sorted({str(example.name) for example in sharp})
    if not names:
        raise InputError(
            f"{dataset.source}: no marked speck was found. The filters need dark specks of {LEAST_AREA_MM2} mm² or "
            "more on a pale sheet; check --mm-per-px, or use `train detector`."
        )
    if len(names) > MOST_TYPES:
        raise InputError(f"{dataset.source}: {len(names)} types are over the limit of {MOST_TYPES}. Merge some.")
    sizes = {name: float(np.median([e.area_mm2 for e in sharp if e.name == name])) for name in names}
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def _drawn_lookalikes(count: int, random: np.random.Generator) -> list[Example]:
    drawn: list[Example] = []
    while len(drawn) < count:
        sheet = draw_sheet(random, 0)
        drawn += list(picture_examples(sheet.pixels, (), None, sheet.mm_per_px))[: _FEWEST_LOOKALIKES // 8]
    return drawn


def _parameters(sizes_mm2: dict[str, float], examples: Sequence[Example], has_scale: bool) -> FilterParameters:
    """Types that have the usual names and sizes get the usual limits, so that they agree with the dirt count."""
    limits, usual = _limits_between(sizes_mm2), {size.name: size.from_mm2 for size in DEFAULT_SIZE_CLASSES}
    is_usual = has_scale and all(
        name == [usual_name for usual_name, limit in usual.items() if limit <= max(size, LEAST_AREA_MM2)][-1]
        for name, size in sizes_mm2.items()
    )
    return FilterParameters(
        typing="area",
        least_area_mm2=LEAST_AREA_MM2,
        largest_mm2=round(max(example.area_mm2 for example in examples if example.name), 3),
        types_from_mm2={name: usual[name] for name in sizes_mm2} if is_usual else limits,
        subtypes_from_mm2={"A": _limits_between(_A_SIZES_MM2)} if is_usual and "A" in sizes_mm2 else {},
        assumed_mm_per_px=None if has_scale else PATCH_MM_PER_PX,
    )


def _limits_between(sizes_mm2: dict[str, float]) -> dict[str, float]:
    midway = [round(math.sqrt(smaller * larger), 4) for smaller, larger in pairwise(sizes_mm2.values())]
    return dict(zip(sizes_mm2, [0.0, *midway], strict=True))


def _typing_table(
    bank: FilterBank, layers: dict[str, np.ndarray], parameters: FilterParameters, tests: Sequence[Example]
) -> dict[str, dict[str, float]]:
    """The paper's table: the share of each type's specks that each way of typing names right."""
    if not tests:
        return {}
    classes, limits_mm2 = zip(*parameters.types_from_mm2.items(), strict=True)
    responses, inputs = responses_and_inputs(bank, tests)
    answers = {
        "filters": responses.argmax(axis=1),
        "filters and network": settle_types(responses, network_probabilities(inputs, [layers[n] for n in LAYER_NAMES])),
        "area": np.digitize([example.area_mm2 for example in tests], limits_mm2[1:]),
    }
    truth = np.array([classes.index(example.name) for example in tests])
    groups = {classes[index]: truth == index for index in np.unique(truth)} | {"all": truth >= 0}
    return {
        way: {name: round(float((answer == truth)[group].mean()), 4) for name, group in groups.items()}
        for way, answer in answers.items()
    }


def _held_out_scores(model: Model, samples: Sequence[Sample], mm_per_px: float | None) -> dict[str, Any]:
    """Through the station's pipeline: by box for sheets, and by picture for patches."""
    results = [inspect_picture(model, sample.read(), mm_per_px) for sample in samples]
    if not any(sample.labels for sample in samples):
        right = [
            not result.findings
            if sample.is_clear
            else type_of(str(sample.image_class)) in [finding.label for finding in result.findings]
            for sample, result in zip(samples, results, strict=True)
        ]
        return {"accuracy": round(float(np.mean(right)), 4), "patches": len(right)}
    outcomes = [
        Outcome.of([replace(label, name=type_of(label.name)) for label in s.labels], r)
        for s, r in zip(samples, results, strict=True)
    ]
    error = mean_area_error(outcomes, mm_per_px) if mm_per_px else None
    return figures(outcomes).summary() | ({} if error is None else {"area_error": round(error, 4)})


def mean_area_error(outcomes: Sequence[Outcome], mm_per_px: float) -> float | None:
    """Over the specks that were found and whose true area is known."""
    errors = [
        abs(outcome.findings[found].area_px * mm_per_px**2 / true_mm2 - 1)
        for outcome in outcomes
        for label, found in outcome.pairs(0)
        if (true_mm2 := outcome.labels[label].area_mm2)
    ]
    return float(np.mean(errors)) if errors else None
