"""Decides about a finished piece: its verdict and grade, its cuts and its dirt count."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from flawline.files.bundled import bundled
from flawline.files.settings import RelativePath, Settings, read_settings, suggestion
from flawline.grading.cut_list import Saw, best_cuts
from flawline.grading.dirt import DEFAULT_SIZE_CLASSES, SizeClasses, count_dirt
from flawline.grading.grader import Grader, reject_any_defect
from flawline.grading.judgement import Judgement
from flawline.grading.parts_file import read_parts
from flawline.grading.rules import Rules
from flawline.grading.tally import Tally
from flawline.inspection.missing_material import LABEL as MISSING
from flawline.inspection.piece import Piece


def _example_or_file(value: Any) -> Any:
    if not isinstance(value, str) or Path(value).suffix or "/" in value:
        return value
    examples = {path.stem: path for path in sorted((bundled("examples") / "rules").glob("*.yaml"))}
    if value not in examples:
        raise ValueError(f"name a .yaml file or an example. {suggestion(value, list(examples))}")
    return examples[value]


class CuttingSettings(Settings):
    parts: RelativePath
    kerf_mm: float = Field(Saw.kerf_mm, ge=0, le=50)
    end_trim_mm: float = Field(Saw.end_trim_mm, ge=0, le=1000)
    clearance_mm: float = Field(5, ge=0, le=200)


class DirtSettings(Settings):
    grammage_g_m2: float | None = Field(None, gt=0)
    size_classes: SizeClasses = DEFAULT_SIZE_CLASSES


class JudgingSettings(Settings):
    rules: Annotated[RelativePath, BeforeValidator(_example_or_file)] | None = None
    cutting: CuttingSettings | None = None
    dirt: DirtSettings | None = None


class Judge:
    def __init__(self, settings: JudgingSettings, classes: Sequence[str], state: Path) -> None:
        self.settings = settings
        self.rules = read_settings(settings.rules, Rules) if settings.rules else None
        self._grade = reject_any_defect
        self._ruled: Sequence[str] = ()
        groups = {}
        if self.rules:
            # Missing material rejects, unless the rules speak of it by name.
            self._ruled = [*classes, MISSING] if MISSING in repr(self.rules) else classes
            self.rules.check_against(self._ruled, str(settings.rules))
            self._grade, groups = Grader(self.rules, self._ruled).grade, self.rules.groups
        self.tally = None
        if cutting := settings.cutting:
            self._saw = Saw(cutting.kerf_mm, cutting.end_trim_mm, cutting.clearance_mm)
            self.tally = Tally(read_parts(cutting.parts, [*classes, MISSING], groups), cutting.parts, state)
            best_cuts(1, (), self.tally.parts, self._saw)  # compiles now, not while the first board waits

    def judge(self, piece: Piece) -> Judgement:
        judgement = self.preview(piece)
        if self.tally:
            self.tally.add(judgement.cuts)
        return judgement

    def preview(self, piece: Piece) -> Judgement:
        """The same as `judge`, but no wanted quantity is used up."""
        if piece.unseen:
            return Judgement("uninspected", piece.unseen)
        is_unruled = MISSING not in self._ruled and any(defect.label == MISSING for defect in piece.defects)
        judgement = reject_any_defect(piece) if is_unruled else self._grade(piece)
        if self.tally:
            defects = (*piece.defects, *piece.carried_defects)
            cuts = best_cuts(piece.length_mm, defects, self.tally.still_wanted(), self._saw).cuts
            used_mm = sum(cut.end_mm - cut.start_mm for cut in cuts)
            judgement = replace(judgement, cuts=cuts, cut_yield=used_mm / piece.length_mm if cuts else 0.0)
        if dirt := self.settings.dirt:
            areas = (defect.area_mm2 for defect in piece.defects)
            count = count_dirt(areas, piece.inspected_m2, dirt.size_classes, dirt.grammage_g_m2)
            judgement = replace(judgement, dirt=count)
        return judgement

    def start_lot(self) -> None:
        if self.tally:
            self.tally.clear()
