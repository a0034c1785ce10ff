"""From a detector and some labelled pictures to an adapted detector, with its before and after."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.errors import InputError, SettingsError
from flawline.inspection.recording import with_sound_surface
from flawline.inspection.stills import find_piece, inspect_picture
from flawline.methods.detector.adaptation.comparison import Comparison, Tally, tally
from flawline.methods.detector.adaptation.fitting import fitted, started
from flawline.methods.detector.adaptation.lessons import Lesson, Teacher
from flawline.methods.detector.adaptation.memory import MEMORY_NAME, MOST_CELLS, Memory
from flawline.methods.detector.adaptation.views import Example, View, varied, view_of
from flawline.methods.detector.adapter import ADAPTER_NAME, FEATURES_NAME, Adapter, FeatureNetwork
from flawline.methods.detector.areas import runs_long
from flawline.methods.detector.cells import CLASSES
from flawline.methods.detector.inspector import network_input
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
_PIXELS_SEEN, _MOST_VIEWS = 60e6, 24  # in all, at the network's scale; and of one picture
_MOST_LESSON_CELLS = 300_000
_REMEMBERED_CELLS = 4000  # of this lesson, for the next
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
    channels = memory.cells.shape[1], CLASSES.start + len(card.classes)
    start = started(Adapter.unpack(earlier) if earlier else None, memory.features, channels, seed)
    teacher, network = Teacher(card.classes, card.parameters["areas"], random), FeatureNetwork(payloads[FEATURES_NAME])
    lessons = [_lesson(view_of(each, model), 1 / len(examples), teacher, network, start, random) for each in examples]
    known = Lesson.of_memory(memory, start(memory.cells, memory.features))
    advance(1 / (_FOLDS + 2))

    def learnt(chosen: Sequence[int]) -> Payloads:
        adapter = fitted(start, Lesson.joined([lessons[at] for at in chosen]), known, seed)
        advance(1 / (_FOLDS + 2))
        return _with_usual_surface(card, {**payloads, ADAPTER_NAME: adapter.pack()}, [examples[at] for at in chosen])

    before: dict[str, Tally] = defaultdict(Counter)
    after: dict[str, Tally] = defaultdict(Counter)
    for held_out in _folds(examples, seed):
        tried = _checked_model(card, learnt([at for at in range(len(examples)) if at not in held_out]))
        for example in (examples[at] for at in held_out):
            pixels = example.read()
            for tallies, each in ((before, model), (after, tried)):
                tallies[example.piece].update(tally(example.boxes, inspect_picture(each, pixels, example.scale)))
    comparison = Comparison(dict(before), dict(after))
    final = {**learnt(range(len(examples))), MEMORY_NAME: _remembering(memory, Lesson.joined(lessons), random).pack()}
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
    areas = [*card.parameters["areas"], *(name for name in added if runs_long(np.array(sizes[name])))]
    parameters = card.parameters | {"areas": areas, "outlined": [*card.parameters["outlined"], *added]}
    return card.model_copy(update={"classes": [*card.classes, *added], "parameters": parameters})


def _lesson(
    view: View, share: float, teacher: Teacher, network: FeatureNetwork, start: Adapter, random: np.random.Generator
) -> Lesson:
    """Of one picture, which gets this share of the time and the memory."""
    parts = []
    for each in varied(view, int(np.clip(share * _PIXELS_SEEN / view.outlines.size, 2, _MOST_VIEWS)), random):
        cells, features = network(network_input(each.pixels, network.bands))
        parts.append(teacher.lesson(each, features, cells, start(cells, features)))
    lesson = Lesson.joined(parts)
    kept = lesson[random.permutation(len(lesson.weights))[: int(share * _MOST_LESSON_CELLS)]]
    return replace(kept, weights=kept.weights * np.float32(len(lesson.weights) / max(len(kept.weights), 1)))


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
        result = inspect_picture(model, example.read(), example.scale)
        unknown = tuple(found for found in result.findings if found.label == UNKNOWN)
        unseen += bool(result.unseen)
        stained += tally(example.boxes, replace(result, findings=unknown, unseen=None))["false"] > 0
    usual = max(_USUAL_SHARE * len(examples), 2)
    if max(unseen, stained) < usual:
        return payloads
    pieces = (find_piece(example.read(), example.scale, card)[1] for example in examples)
    surface, seen = _surface(payloads), _surface(with_sound_surface(card, payloads, pieces))
    surface = with_limits_of(surface, seen) if unseen >= usual else surface
    return {**payloads, **(with_colours_of(surface, seen) if stained >= usual else surface).pack()}


def _remembering(memory: Memory, lesson: Lesson, random: np.random.Generator) -> Memory:
    """What the model was first trained on is never dropped; of earlier lessons, the oldest cells are."""
    rows = np.argsort(random.exponential(1 / lesson.weights))[:_REMEMBERED_CELLS]
    rows_before = np.arange(len(memory.cells))
    kept = np.concatenate([rows_before[:MOST_CELLS], rows_before[MOST_CELLS:][-3 * _REMEMBERED_CELLS :]])
    return Memory.joined([memory[kept], Memory(lesson.features[rows], lesson.cells[rows])])
