"""From a detector and some labelled pictures to an adapted detector, with its before and after."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.errors import InputError, SettingsError
from flawline.inspection.recording import with_sound_surface
from flawline.methods.detector.adaptation.comparison import Comparison, Tally, tally
from flawline.methods.detector.adaptation.examples import Example, TrainingImage, augmentations
from flawline.methods.detector.adaptation.fitting import fit_adapter, initial_adapter
from flawline.methods.detector.adaptation.memory import MEMORY_NAME, Memory
from flawline.methods.detector.adaptation.targets import Samples, TargetEncoder
from flawline.methods.detector.adapter import ADAPTER_NAME, FEATURES_NAME, Adapter, FeatureNetwork
from flawline.methods.detector.areas import runs_long
from flawline.methods.detector.inspector import DetectorParameters, network_input
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.folds import balanced_folds
from flawline.models.model import Model
from flawline.models.soundness.check import SoundnessCheck
from flawline.models.soundness.record import SURFACE_NAME, SoundSurface
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.models.soundness.widening import with_colours_of, with_limits_of

FEWEST_PIECES, MOST_PICTURES, MOST_CLASSES = 3, 200, 64
ENOUGH_OF_A_CLASS = 10

_FOLDS = 3
_MOST_PIXELS, _MOST_AUGMENTATIONS = 60e6, 24  # of all augmented pictures, at the network's scale; and of one picture
_MOST_SAMPLES = 300_000
_REMEMBERED_SAMPLES = 4000  # join the memory, for the next adapting
_SURFACE_PICTURES = 30
_USUAL_SHARE = 0.2  # of the pictures; what the soundness check holds against so many is this shop's usual surface

Payloads = Mapping[str, bytes]


@dataclass(frozen=True)
class Adapted:
    card: ModelCard
    payloads: Payloads
    comparison: Comparison
    added: Mapping[str, int]  # the new classes, and how many examples each had

    def sentences(self) -> Iterator[str]:
        yield from self.comparison.sentences()
        for name, count in self.added.items():
            caution = f"; it takes about {ENOUGH_OF_A_CLASS}" if count < ENOUGH_OF_A_CLASS else ""
            yield f"The class {name} is new, from {count} example{'s' * (count > 1)}{caution}."


def can_adapt(card: ModelCard) -> bool:
    return MEMORY_NAME in card.payloads


def adapt(
    card: ModelCard,
    payloads: Payloads,
    examples: Sequence[Example],
    source: DataCredit,
    seed: int = 0,
    advance: Callable[[float], object] = lambda share: None,
) -> Adapted:
    """The result learns from all examples; the comparison is by cross-validation. `advance` gets each share done."""
    _check(card, examples)
    model, random = _checked_model(card, payloads), np.random.default_rng(seed)
    for scale in {example.scale for example in examples}:
        model.check_scale(scale)
    added = Counter(name for example in examples for name, _ in example.boxes if name not in card.classes)
    card = _with_classes(model, card, list(added), examples)
    memory, earlier = Memory.unpack(payloads[MEMORY_NAME]), payloads.get(ADAPTER_NAME)
    start = initial_adapter(Adapter.unpack(earlier) if earlier else None, memory, len(card.classes), seed)
    encoder = TargetEncoder(card.classes, DetectorParameters.model_validate(card.parameters))
    sampler = _Sampler(FeatureNetwork(payloads[FEATURES_NAME]), start, encoder, 1 / len(examples), random)
    samples = [sampler(TrainingImage.of(example, model)) for example in examples]
    advance(1 / (_FOLDS + 2))

    def fitted(chosen: Sequence[int]) -> Payloads:
        adapter = fit_adapter(start, Samples.joined([samples[at] for at in chosen]), memory, seed)
        advance(1 / (_FOLDS + 2))
        return _with_usual_surface(card, {**payloads, ADAPTER_NAME: adapter.pack()}, [examples[at] for at in chosen])

    before: dict[str, Tally] = defaultdict(Counter)
    after: dict[str, Tally] = defaultdict(Counter)
    for held_out in _folds(examples, seed):
        tried = _checked_model(card, fitted([at for at in range(len(examples)) if at not in held_out]))
        for example in (examples[at] for at in held_out):
            for tallies, each in ((before, model), (after, tried)):
                tallies[example.piece].update(tally(example.boxes, example.inspected(each)))
    comparison = Comparison(dict(before), dict(after))
    extended = memory.extended(_remembered(Samples.joined(samples), random))
    final = {**fitted(range(len(examples))), MEMORY_NAME: extended.pack()}
    scores = {"pieces": len(after), "before": comparison.totals[0], "after": comparison.totals[1]}
    credits = "; ".join(filter(None, (card.data.credit, source.credit)))
    data = DataCredit(source=f"{card.data.source}; adapted on {source.source}", credit=credits)
    return Adapted(card.model_copy(update={"scores": scores, "data": data}), final, comparison, added)


def _check(card: ModelCard, examples: Sequence[Example]) -> None:
    if not can_adapt(card):
        raise SettingsError("Only lumber, and detectors that this flawline has trained or adapted, can be adapted.")
    if (pieces := len({example.piece for example in examples})) < FEWEST_PIECES:
        raise InputError(f"Adapting needs {FEWEST_PIECES} pieces or more, and there are {pieces}. Twenty do well.")
    if len(examples) > MOST_PICTURES:
        raise InputError(f"{len(examples)} pictures are over the limit of {MOST_PICTURES} for adapting. Train instead.")
    if len({*card.classes, *(name for example in examples for name, _ in example.boxes)}) > MOST_CLASSES:
        raise InputError(f"The model would have over {MOST_CLASSES} classes. Merge some.")


def _checked_model(card: ModelCard, payloads: Payloads) -> Model:
    return replace(unsaved_model(card, payloads), check=SoundnessCheck(_surface(payloads), card.threshold))


def _surface(payloads: Payloads) -> SoundSurface:
    return SoundSurface.model_validate_json(payloads.get(SURFACE_NAME, "{}"))


def _with_classes(model: Model, card: ModelCard, added: Sequence[str], examples: Sequence[Example]) -> ModelCard:
    sizes = defaultdict(list)
    for example in examples:
        for name, box in example.boxes:
            sizes[name].append(sorted(np.subtract(box[2:], box[:2]) * model.zooms(example.scale)))
    own = DetectorParameters.model_validate(card.parameters).renamed(card.classes)
    areas = [*own.areas, *(name for name in added if runs_long(np.array(sizes[name])))]
    parameters = card.parameters | {"areas": areas, "thin": own.thin, "outlined": [*(own.outlined or ()), *added]}
    return card.model_copy(update={"classes": [*card.classes, *added], "parameters": parameters})


@dataclass(frozen=True)
class _Sampler:
    """Gives the samples of one picture and its augmentations."""

    network: FeatureNetwork
    adapter: Adapter
    encoder: TargetEncoder
    share: float  # each picture's, of `_MOST_PIXELS` and `_MOST_SAMPLES`
    random: np.random.Generator

    def __call__(self, image: TrainingImage) -> Samples:
        count = int(np.clip(self.share * _MOST_PIXELS / image.mask.size, 2, _MOST_AUGMENTATIONS))
        every = Samples.joined([self._samples(each) for each in augmentations(image, count, self.random)])
        kept = every[self.random.permutation(len(every))[: int(self.share * _MOST_SAMPLES)]]
        return replace(kept, weights=kept.weights * np.float32(len(every) / max(len(kept), 1)))

    def _samples(self, image: TrainingImage) -> Samples:
        cells, features = self.network(network_input(image.pixels, self.network.bands))
        targets, weights = self.encoder(image, self.adapter(cells, features), self.random)
        return Samples(self.adapter.inputs(features), cells, targets, weights)[weights > 0]


def _folds(examples: Sequence[Example], seed: int) -> list[list[int]]:
    """The examples that are held out in turn."""
    fresh = [at for at, example in enumerate(examples) if not example.is_known]
    if len({examples[at].piece for at in fresh}) < 2:
        return [fresh] if fresh else []
    tagged = [(examples[at].piece, [name for name, _ in examples[at].boxes] or [""]) for at in fresh]
    folds = balanced_folds(tagged, _FOLDS, seed)
    return [[at for at, fold in zip(fresh, folds, strict=True) if fold == number] for number in sorted(set(folds))]


def _with_usual_surface(card: ModelCard, payloads: Payloads, examples: Sequence[Example]) -> Payloads:
    """The record of sound surface is widened only where it stands in the way, since each widening hides something."""
    model, unseen, stained = _checked_model(card, payloads), 0, 0
    examples = examples[:: len(examples) // _SURFACE_PICTURES + 1]
    for example in examples:
        result = example.inspected(model)
        unknown = tuple(found for found in result.findings if found.label == UNKNOWN)
        unseen += bool(result.unseen)
        stained += tally(example.boxes, replace(result, findings=unknown, unseen=None))["false"] > 0
    usual = max(_USUAL_SHARE * len(examples), 2)
    if max(unseen, stained) < usual:
        return payloads
    pieces = (example.piece_image(card)[1] for example in examples)
    surface, seen = _surface(payloads), _surface(with_sound_surface(card, payloads, pieces))
    surface = with_limits_of(surface, seen) if unseen >= usual else surface
    return {**payloads, **(with_colours_of(surface, seen) if stained >= usual else surface).pack()}


def _remembered(samples: Samples, random: np.random.Generator) -> Memory:
    """Drawn by weight, without replacement."""
    rows = np.argsort(random.exponential(1 / samples.weights))[:_REMEMBERED_SAMPLES]
    return Memory(samples.features[rows], samples.cells[rows])
