import pytest

from flawline.errors import SettingsError
from flawline.files.bundled import bundled
from flawline.grading.judge import Judge, JudgingSettings
from flawline.models.card import CARD_NAME, ModelCard
from tests.grading.pieces import CLASSES, board, defect


@pytest.fixture
def judge_by(tmp_path):
    def build(rule, head="", tail="  - {name: B, verdict: reject}"):
        path = tmp_path / "rules.yaml"
        path.write_text(f"{head}\ngrades:\n  - name: A\n    rules:\n      - {rule}\n      - count: 99\n{tail}\n")
        return Judge(JudgingSettings(rules=path), CLASSES)

    return build


ROW = [defect(along_mm=along_mm) for along_mm in (100, 950, 1400, 1900)]
LIMITS = [  # the rule just met, the same just missed, the defects, the reason
    ("largest: 11.5", "largest: 10", [defect(size_mm=11.5)], "dead knot of 11.5 mm; grade A allows 10 mm"),
    ("{largest: 5, plus_width_percent: 10}", "{largest: 4, plus_width_percent: 10}", [defect(size_mm=20)], "19 mm"),
    ("count: 4", "count: 3", ROW, "defects: 4; grade A allows 3"),
    ("{count: 0, over: 10}", "{count: 0, over: 9}", ROW, "defects over 9 mm: 4; grade A allows none"),
    ("{count: 3, in_any: 1000}", "{count: 2, in_any: 1000}", ROW, "defects: 3 within 1000 mm"),
    ("{sum: 30, in_any: 1000}", "{sum: 29, in_any: 1000}", ROW, "30 mm together within 1000 mm"),
    ("{sum: 0, plus_length_percent: 2}", "{sum: 0, plus_length_percent: 1}", ROW, "40 mm together; grade A allows 20"),
    ("from_edge: 5", "from_edge: 6", [defect(across_mm=140)], "5 mm from an edge; grade A needs 6 mm"),
    ("from_end: 95", "from_end: 96", ROW, "95 mm from an end"),
    ("clear_percent: 98", "clear_percent: 99", [*ROW, ROW[0]], "98% of the length is clear"),
    ("{clear_percent: 42, shortest_clear: 500}", "{clear_percent: 43, shortest_clear: 500}", ROW, "42% of"),
    ("largest_mm2: 100", "largest_mm2: 99", ROW, "100 mm²; grade A allows 99 mm²"),
    ("mm2_per_m2: 1334", "mm2_per_m2: 1333", ROW, "1333.3 mm²/m²"),
    ("count_per_m2: 14", "count_per_m2: 13", ROW, "13.3 per m²"),
    (
        "{defects: crack, count: 0}",
        "{defects: 'crack, dead_knot', count: 0}",
        ROW,
        "dead knot of 10 mm; grade A allows none",
    ),
]


@pytest.mark.parametrize(("met", "missed", "defects", "reason"), LIMITS, ids=[row[1] for row in LIMITS])
def test_each_limit_holds_exactly(judge_by, met, missed, defects, reason):
    good, bad = judge_by(met).preview(board(*defects)), judge_by(missed).preview(board(*defects))
    assert (good.verdict, good.grade, good.reason) == ("pass", "A", None)
    assert (bad.verdict, bad.grade) == ("reject", "B")
    assert reason in bad.reason


def test_the_rule_and_the_defect_that_decided_are_named(judge_by):
    piece = board(defect("live_knot", 40), defect(size_mm=12), defect(size_mm=18))
    judgement = judge_by("{defects: dead_knot, largest: 10}").preview(piece)
    assert (judgement.rule, judgement.defect_index) == ("A.1: dead_knot, largest 10", 2)


def test_inches_apply_to_limits_and_reasons(judge_by):
    judge = judge_by("largest: 0.5", "unit: inch")
    assert judge.preview(board(defect(size_mm=12.7))).grade == "A"
    assert judge.preview(board(defect(size_mm=19.05))).reason == "dead knot of 0.75 in; grade A allows 0.5 in"


def test_a_class_overrides_its_group_and_the_group_all(judge_by):
    head = "groups: {knots: [live_knot, dead_knot]}\nignore_below: {dead_knot: 4, knots: 12, all: 8}"
    judge = judge_by("count: 0", head)
    assert [judge.preview(board(defect(label, 10))).grade for label in CLASSES] == ["A", "B", "B"]
    assert [judge.preview(board(defect(label, 6))).grade for label in CLASSES] == ["A", "B", "A"]


def test_a_defect_reaching_in_from_the_piece_before_counts(judge_by, tmp_path):
    piece = board(carried_defects=(defect(size_mm=30, along_mm=-5),))
    for judge in (judge_by("largest: 10"), Judge(JudgingSettings(), CLASSES)):
        assert (judge.preview(piece).verdict, judge.preview(piece).defect_index) == ("reject", None)


def test_a_piece_that_meets_no_grade_is_rejected(judge_by):
    judgement = judge_by("count: 0", tail="").preview(board(defect()))
    assert (judgement.verdict, judgement.grade) == ("reject", None)


def test_what_was_not_seen_gets_no_grade(judge_by):
    judgement = judge_by("count: 0").preview(board(unseen="too dark"))
    assert (judgement.verdict, judgement.grade, judgement.reason) == ("uninspected", None, "too dark")


@pytest.mark.parametrize(
    ("rule", "head", "message"),
    [
        ("{defects: dead_not, count: 0}", "", "no defect called dead_not. Did you mean dead_knot?"),
        ("{defects: [scale, scratch, pit], count: 0}", "", "for another model, .* no pit, scale, scratch. Write"),
        ("count: 0", "groups: {unused: [wane]}", "no defect called wane"),
        ("count: 0", "ignore_below: {wane: 3}", "no defect called wane"),
        ("{count: 0, largest: 3}", "", "rules.yaml:5: .*exactly one of"),
        ("{largest: 3, in_any: 1000}", "", "in_any does not go with largest"),
        ("larges: 3", "", "Did you mean largest?"),
        ("largest: 3 kg", "", "is not a length"),
    ],
)
def test_wrong_rules_are_refused(judge_by, rule, head, message):
    with pytest.raises(SettingsError, match=message):
        judge_by(rule, head).check_spelling()


BY_CLASS = "{defects: [live_knot, dead_knot], largest: 50}"


@pytest.mark.parametrize(
    ("label", "rules", "head", "passes"),
    [
        ("crack", BY_CLASS, "", False),
        ("crack", BY_CLASS, "ignore: [crack]", True),
        ("crack", BY_CLASS, "ignore_below: 10", True),
        ("crack", BY_CLASS + ", {count: 5}", "", True),
        ("crack", "{clear_percent: 50}", "", True),
        ("crack", BY_CLASS + ", {clear_percent: 50}", "", False),
        ("crack", BY_CLASS + ", {defects: [all, crack], clear_percent: 50}", "", True),
        ("crack", "{defects: [live_knot, wane], count: 5}, {count: 5}", "", False),
        ("unknown", "{count: 5}", "", False),
        ("unknown", "{count: 5}", "ignore: all", False),
        ("unknown", "{count: 5}", "ignore_below: 10", True),
        ("unknown", "{count: 5}, {defects: unknown, largest: 9}", "", True),
        ("missing_material", "{count: 5}", "ignore_below: 10", False),
        ("missing_material", "{count: 5}", "groups: {no_missing_material: [crack]}", False),
        ("missing_material", "{count: 5}", "ignore: [missing_material]", True),
    ],
)
def test_a_class_that_the_rules_do_not_name_rejects_and_takes_the_blame(tmp_path, label, rules, head, passes):
    path = tmp_path / "rules.yaml"
    path.write_text(f"{head}\ngrades: [{{name: A, rules: [{rules}]}}]\n")
    judgement = Judge(JudgingSettings(rules=path), CLASSES).preview(board(defect("live_knot", 40), defect(label, 8)))
    if passes:
        assert judgement.verdict == "pass"
    else:
        reason = f"{label.replace('_', ' ')} of 8 mm; the rules do not name this class"
        assert (judgement.verdict, judgement.reason, judgement.defect_index) == ("reject", reason, 1)


@pytest.mark.parametrize(
    ("rules", "model", "worst"),
    [
        ("softwood", "lumber", "crack"),
        ("eucalyptus", "lumber", "crack"),
        ("pulp", "pulp", "A"),
        ("steel", "steel", "crazing"),
    ],
)
def test_examples_fit_their_bundled_models(rules, model, worst, tmp_path):
    card = ModelCard.model_validate_json((bundled("models") / model / CARD_NAME).read_bytes())
    judge = Judge(JudgingSettings(rules=rules), card.classes)
    judge.check_spelling()
    assert judge.rules.uncovered_classes(card.classes) == []
    assert judge.preview(board()).grade == judge.rules.grades[0].name
    assert judge.preview(board(defect(worst, 600))).verdict == "reject"


@pytest.mark.parametrize(
    ("unit", "text"), [("mm", '1½"'), ("mm", "3.81 cm"), ("inch", "1 1/2"), ("inch", "1.500"), ("inch", "38.1 mm")]
)
def test_rules_take_the_same_lengths_as_parts(judge_by, unit, text):
    judge = judge_by(f"{{largest: {text}}}", head=f"unit: {unit}")
    assert [judge.preview(board(defect(size_mm=size))).grade for size in (38.1, 38.2)] == ["A", "B"]


def test_each_number_that_can_mean_two_things_is_refused(judge_by):
    with pytest.raises(SettingsError, match=r"(?s)ignore_below.* may mean 1.5 or 1500.*count.*in_any: '1.000' may"):
        judge_by("{count: 2.000, in_any: 1.000}", head="ignore_below: 1,500")


@pytest.mark.parametrize(
    ("met", "missed", "reason"),
    [
        ("length_at_least: 2 m", "length_at_least: 2001", "2000 mm long; grade A needs 2001 mm"),
        ("length_at_most: 2000", "length_at_most: 6 ft", "2000 mm long; grade A allows 1828.8 mm"),
        ("width_at_least: 150", "width_at_least: 6 in", "150 mm wide; grade A needs 152.4 mm"),
        ("width_at_most: 150", "width_at_most: 149", "150 mm wide; grade A allows 149 mm"),
        ("{bow: 0, plus_length_percent: 0.3}", "bow: 5", "6 mm of bow; grade A allows 5 mm"),
    ],
)
def test_limits_on_the_piece_itself(judge_by, met, missed, reason):
    for piece in (board(bow_mm=6), board(defect(), bow_mm=6)):
        assert judge_by(met).preview(piece).grade == "A"
        judgement = judge_by(missed).preview(piece)
        assert (judgement.grade, judgement.reason, judgement.defect_index) == ("B", reason, None)
        assert judgement.rule.startswith(f"A.1: piece, {missed.partition(':')[0]} ")


def test_a_size_rule_lets_nothing_unseen_or_unnamed_pass(judge_by, tmp_path):
    assert judge_by("bow: 5").preview(board()).reason.startswith("the bow could not be measured")
    with pytest.raises(SettingsError, match="defects does not go with bow"):
        judge_by("{bow: 5, defects: crack}")
    for others in ("", ", {defects: crack, count: 0}"):
        (tmp_path / "sizes.yaml").write_text(f"grades: [{{name: A, rules: [{{length_at_least: 100}}{others}]}}]")
        judge = Judge(JudgingSettings(rules=tmp_path / "sizes.yaml"), CLASSES)
        assert [judge.preview(piece).verdict for piece in (board(), board(defect()))] == ["pass", "reject"]
