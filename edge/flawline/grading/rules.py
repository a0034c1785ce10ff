"""Grading rules as users write them. Lengths are kept in the file's `unit`; areas are always in mm²."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints, model_validator
from pydantic.functional_validators import ModelWrapValidatorHandler

from flawline.errors import SettingsError
from flawline.files.lengths import MM_PER_UNIT, UnreadableNumber, parse_length, parse_number, unit_named
from flawline.files.settings import Settings, suggestion
from flawline.inspection.missing_material import LABEL as MISSING

ALL = "all"
UNKNOWN = "unknown"
OF_ANY_MODEL = (MISSING, UNKNOWN)
"""Classes that any model can report. `all` stands for them only in rules that name them."""

MAX_GRADES = 20
MAX_RULES_PER_GRADE = 100

OF_THE_PIECE = ("length_at_least", "length_at_most", "width_at_least", "width_at_most", "bow")
"""Limits on the piece itself. They take no `defects` and no `over`, and cover no class."""

# Each limit, and the other keys that may qualify it.
QUALIFIERS = {
    "largest": {"plus_width_percent", "plus_length_percent"},
    "count": {"in_any"},
    "sum": {"in_any", "plus_width_percent", "plus_length_percent"},
    "from_edge": set(),
    "from_end": set(),
    "clear_percent": {"shortest_clear"},
    "largest_mm2": set(),
    "mm2_per_m2": set(),
    "count_per_m2": set(),
    "length_at_least": set(),
    "length_at_most": set(),
    "width_at_least": set(),
    "width_at_most": set(),
    "bow": {"plus_length_percent"},
}
_MOST_MISSPELT = 2
_ON_POSITION = ("from_edge", "from_end", "clear_percent")  # these say where a defect may lie, not how bad it may be

_unit = ContextVar("unit", default="mm")  # of the file being read; pydantic shows a field only its own model


def _typed(parse: Callable[[str], float]) -> BeforeValidator:
    def validate(value: Any) -> Any:
        try:
            return parse(value) if isinstance(value, str) else value
        except UnreadableNumber as error:
            raise ValueError(f"{value[:40]!r} {error}") from None

    return BeforeValidator(validate)


def _in_file_unit(text: str) -> float:
    return round(parse_length(text, _unit.get()) / MM_PER_UNIT[_unit.get()], 12)


def _as_list(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _for_all(value: Any) -> Any:
    return value if isinstance(value, dict) else {ALL: value}


Name = Annotated[str, StringConstraints(min_length=1, max_length=80)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list), Field(min_length=1)]
Amount = Annotated[float, Field(ge=0), _typed(parse_number)]
Count = Annotated[int, Field(ge=0), _typed(lambda text: parse_number(text, whole=True))]
Length = Annotated[float, Field(ge=0), _typed(_in_file_unit)]
Percent = Annotated[float, Field(ge=0, le=100), _typed(lambda text: parse_number(text.rstrip("%"), highest=100))]
LengthByClass = Annotated[dict[Name, Length], BeforeValidator(_for_all)]
AmountByClass = Annotated[dict[Name, Amount], BeforeValidator(_for_all)]


class Rule(Settings):
    """One limit on some of the defects, or on the piece's size."""

    defects: Names = (ALL,)
    over: Length = 0
    largest: Length | None = None
    count: Count | None = None
    sum: Length | None = None
    from_edge: Length | None = None
    from_end: Length | None = None
    clear_percent: Percent | None = None
    largest_mm2: Amount | None = None
    mm2_per_m2: Amount | None = None
    count_per_m2: Amount | None = None
    length_at_least: Length | None = None
    length_at_most: Length | None = None
    width_at_least: Length | None = None
    width_at_most: Length | None = None
    bow: Length | None = None
    plus_width_percent: Percent = 0
    plus_length_percent: Percent = 0
    in_any: Length | None = Field(None, gt=0)
    shortest_clear: Length = 0

    @model_validator(mode="after")
    def _has_one_limit(self) -> "Rule":
        limits = [key for key in QUALIFIERS if getattr(self, key) is not None]
        if len(limits) != 1:
            raise ValueError(f"give each rule exactly one of {', '.join(QUALIFIERS)}; start a new rule with a dash")
        choosers = () if self.is_of_the_piece else ("defects", "over")
        if stray := self.model_fields_set - {*choosers, *limits, *QUALIFIERS[limits[0]]}:
            raise ValueError(f"{min(stray)} does not go with {limits[0]}. Remove it")
        return self

    @property
    def kind(self) -> str:
        return next(key for key in QUALIFIERS if getattr(self, key) is not None)

    @property
    def is_of_the_piece(self) -> bool:
        return self.kind in OF_THE_PIECE

    @property
    def limit(self) -> float:
        return getattr(self, self.kind)


class Grade(Settings):
    name: Name
    verdict: Literal["pass", "reject"] = "pass"
    rules: tuple[Rule, ...] = Field((), max_length=MAX_RULES_PER_GRADE)


class Rules(Settings):
    """Grades, best first. A piece gets the first whose rules it meets."""

    format: int = Field(1, ge=1, le=1)
    unit: Annotated[Literal["mm", "in", "inch", "inches"], BeforeValidator(lambda unit: str(unit).lower())] = "mm"
    face: Literal["worse", "better"] = "worse"  # which gives a board of two faces its grade
    groups: dict[Name, Names] = Field(default_factory=dict)
    ignore: Names | None = None
    ignore_below: LengthByClass = Field(default_factory=dict)
    ignore_below_mm2: AmountByClass = Field(default_factory=dict)
    grades: tuple[Grade, ...] = Field(min_length=1, max_length=MAX_GRADES)

    @model_validator(mode="wrap")
    @classmethod
    def _read_in_its_unit(cls, values: Any, read: ModelWrapValidatorHandler["Rules"]) -> "Rules":
        token = _unit.set((isinstance(values, dict) and unit_named(str(values.get("unit")))) or "mm")
        try:
            return read(values)
        finally:
            _unit.reset(token)

    @model_validator(mode="after")
    def _grades_can_be_reached(self) -> "Rules":
        names = [grade.name for grade in self.grades]
        for grade in self.grades:
            if names.count(grade.name) > 1:
                raise ValueError(f"two grades are called {grade.name}. Rename one")
            if not grade.rules and grade is not self.grades[-1]:
                raise ValueError(f"grade {grade.name} has no rules, so no later grade is ever given. Put it last")
        return self

    @property
    def mm_per_unit(self) -> float:
        return MM_PER_UNIT["mm" if self.unit == "mm" else "in"]

    def classes_of(self, names: Iterable[str], classes: Sequence[str]) -> frozenset[str]:
        """The model's classes that these names of classes and groups stand for."""
        members = {member for name in names for member in self.groups.get(name, (name,))}
        return frozenset(classes if ALL in members else members)

    @property
    def named_classes(self) -> frozenset[str]:
        """Every class that the file spells out."""
        limited = {name for grade in self.grades for rule in grade.rules for name in rule.defects}
        written = {*limited, *(self.ignore or ()), *self.ignore_below, *self.ignore_below_mm2} - self.groups.keys()
        return frozenset(written.union(*self.groups.values()) - {ALL})

    def covered_classes(self, classes: Sequence[str]) -> frozenset[str]:
        """Those that a rule or `ignore` provides for, given the model's. A defect of any other rejects its piece.

        `all` is not trusted with a class that the author cannot have meant: where the rules name another
        model's classes, or limit defects class by class and use `all` only for position.
        """
        rules = [rule for grade in self.grades for rule in grade.rules if not rule.is_of_the_piece]
        named = self.named_classes
        by_name = [rule for rule in rules if ALL not in self.classes_of(rule.defects, [ALL])]
        for_all = [rule for rule in rules if rule not in by_name]
        if named <= {*classes, *OF_ANY_MODEL} and (
            not by_name or ALL in (self.ignore or ()) or any(rule.kind not in _ON_POSITION for rule in for_all)
        ):
            named |= set(classes) - set(OF_ANY_MODEL)
        provided = [*(self.ignore or ()), *(name for rule in rules for name in rule.defects)]
        return self.classes_of(provided, sorted(named))

    def uncovered_classes(self, classes: Sequence[str]) -> list[str]:
        covered = self.covered_classes(classes)
        return [label for label in classes if label not in covered]

    def check_spelling(self, classes: Sequence[str], other_classes: Collection[str], source: str) -> None:
        strangers = sorted(self.named_classes - {*classes, *OF_ANY_MODEL, *other_classes})
        if len(strangers) > _MOST_MISSPELT and self.named_classes.isdisjoint({*classes} - {*OF_ANY_MODEL}):
            raise SettingsError(
                f"{source}: these rules are for another model, since this one finds no {', '.join(strangers)}. "
                "Write rules for its classes, or remove `rules` from the product, and any defect then rejects."
            )
        problems = [
            f"{source}: the model finds no defect called {name}. {suggestion(name, [*classes, *OF_ANY_MODEL])}"
            for name in strangers
        ]
        if problems:
            raise SettingsError("\n".join(problems))
