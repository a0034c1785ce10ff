"""Decides about a finished piece: its verdict and grade, its cuts and its dirt count."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from flawline.files.bundled import bundled
from flawline.files.settings import RelativePath, Settings, read_settings, suggestion
from flawline.grading.cut_list import Part, Saw, best_cuts
from flawline.grading.dirt import DEFAULT_SIZE_CLASSES, SizeClasses, count_dirt
from flawline.grading.faces import grade_by_face
from flawline.grading.grader import Grader, reject_any_defect
from flawline.grading.judgement import Judgement
from flawline.grading.parts_file import read_parts
from flawline.grading.rules import OF_ANY_MODEL, Rules
from flawline.grading.tally import Tally
from flawline.inspection.piece import Piece
from flawline.models.folder import bundled_models, read_model_files


def example_rules() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundled("examples") / "rules").glob("*.yaml"))}


def _example_or_file(value: Any) -> Any:
    if not isinstance(value, str) or Path(value).suffix or "/" in value:
        return value
    examples = example_rules()
    if value not in examples:
        raise ValueError(f"name a .yaml file or an example. {suggestion(value, list(examples))}")
    return examples[value]


class CuttingSettings(Settings):
    parts: RelativePath
    unit: Literal["mm", "cm", "in", "inch"] | None = None  # for a list that states none
    kerf_mm: float = Field(Saw.kerf_mm, ge=0, le=50)
    end_trim_mm: float = Field(Saw.end_trim_mm, ge=0, le=1000)
    clearance_mm: float = Field(5, ge=0, le=200)
    count_rejects: bool = False  # whether rejected boards are sawn too, so that their parts count against the order


class DirtSettings(Settings):
    grammage_g_m2: float | None = Field(None, gt=0)
    size_classes: SizeClasses = DEFAULT_SIZE_CLASSES


class JudgingSettings(Settings):
    rules: Annotated[RelativePath, BeforeValidator(_example_or_file)] | None = None
    cutting: CuttingSettings | None = None
    dirt: DirtSettings | None = None


class Judge:
    def __init__(self, settings: JudgingSettings, classes: Sequence[str], other_classes: Collection[str] = ()) -> None:
        """`classes` are the model's. The parts may also name `other_classes`, which belong to other models."""
        self.settings = settings
        self._classes, self._other_classes = classes, other_classes
        self.rules = read_settings(settings.rules, Rules) if settings.rules else None
        self.rules_hash = _hash(settings.rules) if settings.rules else None
        self._grade = Grader(self.rules, classes).grade if self.rules else reject_any_defect
        self.parts: Sequence[Part] = ()
        self.parts_file: Path | None = None
        self.parts_hash: str | None = None
        self._counts_rejects = bool(settings.cutting and settings.cutting.count_rejects)
        if cutting := settings.cutting:
            groups = self.rules.groups if self.rules else {}
            if cutting.parts.resolve().parent == bundled("examples").resolve():  # spelt right, for any bundled model
                other_classes = {label for name in bundled_models() for label in read_model_files(name)[0].classes}
            others = [
                label for label in dict.fromkeys((*OF_ANY_MODEL, *other_classes)) if label not in {*classes, *groups}
            ]
            self.parts = read_parts(cutting.parts, [*classes, *others], groups, cutting.unit)
            self.parts_file, self.parts_hash = cutting.parts.resolve(), _hash(cutting.parts)
            self._saw = Saw(cutting.kerf_mm, cutting.end_trim_mm, cutting.clearance_mm)
            best_cuts(1, (), self.parts, self._saw)  # compiles now, not while the first board waits

    def is_as_in_files(self) -> bool:
        """False once its rules or parts have been edited."""
        hashes = [(self.settings.rules, self.rules_hash), (self.parts_file, self.parts_hash)]
        return all(path.is_file() and _hash(path) == digest for path, digest in hashes if path)

    def check_spelling(self) -> None:
        """Refuses rules that name a class of neither this model nor the others."""
        if self.rules:
            # An example is spelt right, and may name more classes than a smaller model of its material has.
            named = self.rules.named_classes
            fits_example = self.settings.rules in example_rules().values() and not named.isdisjoint(self._classes)
            others = named if fits_example else self._other_classes
            self.rules.check_spelling(self._classes, others, str(self.settings.rules))

    def judge(self, piece: Piece, tally: Tally) -> Judgement:
        """Plans only parts that the lot still wants, and counts those of a board that is to be sawn."""
        if not self.parts_file:
            return self.preview(piece)
        judgement = self._decide(piece, tally.still_wanted(self.parts_file, self.parts))
        if judgement.verdict == "pass" or (judgement.verdict == "reject" and self._counts_rejects):
            return replace(judgement, order_id=tally.add(self.parts_file, judgement.cuts))
        return judgement

    def preview(self, piece: Piece) -> Judgement:
        """The judgement that the first piece of a lot would get."""
        return self._decide(piece, self.parts)

    def _decide(self, piece: Piece, wanted: Sequence[Part]) -> Judgement:
        if piece.unseen:
            return Judgement("uninspected", piece.unseen)
        judgement = grade_by_face(piece, self._grade, self.rules)
        if self.parts_file:
            defects = (*piece.defects, *piece.carried_defects)
            cuts = best_cuts(piece.length_mm, defects, wanted, self._saw, piece.width_mm).cuts
            used_mm = sum(cut.end_mm - cut.start_mm for cut in cuts)
            judgement = replace(judgement, cuts=cuts, cut_yield=used_mm / piece.length_mm if cuts else 0.0)
        if dirt := self.settings.dirt:
            areas = (defect.area_mm2 for defect in piece.defects)
            count = count_dirt(areas, piece.inspected_m2, dirt.size_classes, dirt.grammage_g_m2)
            judgement = replace(judgement, dirt=count)
        return judgement


def _hash(path: Path) -> str:
    """The start of what `sha256sum` prints, so that users can tell which file it was."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]
