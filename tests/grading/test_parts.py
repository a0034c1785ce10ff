import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import SettingsError
from flawline.files.bundled import bundled
from flawline.grading.cut_list import Part
from flawline.grading.judge import Judge, JudgingSettings
from flawline.grading.parts_file import read_parts
from flawline.grading.tally import Tally
from tests.grading.pieces import CLASSES, board, defect

LUMBER = ("quartzite", "live_knot", "pith", "resin", "dead_knot", "cracked_knot", "missing_knot", "crack")
CLEAN = "name,length_mm,value,quantity,knots,dead_knot\nRail,1200,4.5,2,any,12.5\n"
RAIL = Part("Rail", 1200, 4.5, 2, {"live_knot": math.inf, "dead_knot": 12.5})


def read(folder, text):
    path = folder / "parts.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_parts(path, CLASSES, {"knots": ("live_knot", "dead_knot")})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1200", "1.2E+03") + "Total,1200,4.5,2,,\n",
        "Order 7, oak;;\n;;\nPart;Length (mm);Price;Qty;Dead knot;Knots;\n\nRail;1.200;4,50 €;2;12,5;ANY;\n;;;;\n",
        'name, length mm, value, quantity, knots, dead_knot, notes\nRail, "1,200 mm", $4.50, 2.0, any, 12.5, glued\n',
        "name,length_m,value,quantity,knots,dead_knot_mm\nRail,1.200,4.5,2,any,12.5",
    ],
)
def test_files_as_spreadsheets_save_them_mean_the_same(tmp_path, text):
    assert read(tmp_path, text) == [RAIL]


def test_inches_with_fractions_and_no_other_column(tmp_path):
    parts = read(tmp_path, "length_in,crack\n23 1/2,1/4\n30.125,\n")
    assert [part.length_mm for part in parts] == pytest.approx([596.9, 765.175])
    assert [part.tolerated_mm for part in parts] == [{"crack": 6.35}, {}]
    assert (parts[0].value, parts[0].quantity) == (pytest.approx(0.5969), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column is called length_mm"),
        ("length_mm\n", "holds 0 parts"),
        ("length\n24\n", "has no unit"),
        ("length_mm\n1.2\n", "parts.csv:2: length_mm '1.2' is out of range"),
        ("length_mm,value\n600,1.250\n", "may mean 1.25 or 1250"),
        ("length_mm,value\n600,$\n", "is not a number"),
        ("length_mm,width_mm\n600,90\n", "only cut to length"),
        ("length_mm,value\n600,4,50\n", "a cell has no heading"),
        ("length_mm,quantity\n600,1.5\n", "not a whole number"),
        ("length_mm,dead_not\n600,5\n", "Did you mean dead_knot?"),
        ("name,length_mm\nA,600\nA,700\n", "two parts are called 'A'"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("length_mm\n" + "600\n" * 201, "List 1 to 200"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text('0123456789.,;/ -"\nmine$', max_size=30))
def test_any_row_is_read_or_refused(tmp_path_factory, row):
    try:
        parts = read(tmp_path_factory.getbasetemp(), f"length_mm,value,crack\n{row}")
    except SettingsError as error:
        assert "parts.csv" in str(error)
    else:
        assert all(10 <= part.length_mm <= 30_000 and part.value >= 0 for part in parts)


def test_quantities_run_out_survive_a_restart_and_return_with_a_new_lot(tmp_path):
    (tmp_path / "parts.csv").write_text("name,length_mm,quantity\nRail,900,3\n")

    judge = Judge(JudgingSettings(cutting={"parts": tmp_path / "parts.csv"}), CLASSES)

    def start():
        tally = Tally(tmp_path)
        tally.load(judge.parts_file)
        return tally

    tally = start()
    assert [len(judge.preview(board()).cuts) for _ in range(2)] == [2, 2]
    assert judge.judge(board(), tally).cut_yield == 0.9
    assert judge.judge(board(unseen="too dark"), tally).cuts == ()
    tally = start()
    assert [len(judge.judge(board(), tally).cuts) for _ in range(2)] == [1, 0]
    tally.next_lot()
    assert len(judge.judge(board(), start()).cuts) == 2


@pytest.mark.parametrize(("label", "size_mm"), [("crack", 5), ("dead_knot", 25.5), ("missing_knot", 25.5)])
def test_the_example_parts_hold_sound_knots_but_no_serious_defect(tmp_path, label, size_mm):
    judge = Judge(JudgingSettings(cutting={"parts": bundled("examples") / "parts.csv"}), LUMBER)
    sound = [defect("live_knot", 20, along_mm) for along_mm in range(50, 2000, 100)]
    judgement = judge.preview(board(*sound, defect(label, size_mm, 1000)))
    assert judgement.cut_yield > 0.85
    assert not any(cut.start_mm < 1000 < cut.end_mm for cut in judgement.cuts)


def test_an_empty_value_is_the_length_in_metres(tmp_path):
    assert [part.value for part in read(tmp_path, "length_mm,value\n600,\n900,2\n")] == [0.6, 2]
