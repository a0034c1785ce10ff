import datetime
import io
import math

import openpyxl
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


def read(folder, text, unit=None):
    path = folder / "parts.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_parts(path, CLASSES, {"knots": ("live_knot", "dead_knot")}, unit)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "name,length,value,quantity,knots,dead_knot\n,(cm),$,-,,mm\nRail\0,120,4.5,2,any,12.5\n",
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
        ("length\n24\n", "have no unit"),
        ("length_mm\n1.2\n", "parts.csv:2: length_mm '1.2' is out of range"),
        ("length_mm,value\n600,1.250\n", "may mean 1.25 or 1250"),
        ("length_mm,value\n600,$\n", "is not a number"),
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


def test_feet_and_inches_and_a_name_that_starts_with_a_hash(tmp_path):
    parts = read(tmp_path, 'name,length_in,crack\n# oak, dry\n# 2 shelf,"1\' 6 1/8""",½\nLeg,740 mm,\n')
    assert [(part.name, part.length_mm) for part in parts] == [("# 2 shelf", pytest.approx(460.375)), ("Leg", 740)]
    assert parts[0].tolerated_mm == {"crack": 12.7}


def test_one_message_gives_every_problem(tmp_path):
    with pytest.raises(SettingsError) as refusal:
        read(tmp_path, "name,length_mm,qty,crak,colour\nA,long,1.5\nB,600,2\nB,700,x\n")
    places = [line.split(": ")[0].rpartition(":")[2] for line in str(refusal.value).splitlines()]
    assert places == ["1", "1", "2", "2", "4", "4"]


def test_the_list_of_opencutlist(tmp_path):
    text = (
        "No.;Designation;Quantity;Length - raw;Width - raw;Length;Width;Thickness;Area - final;Material name;Badges\n"
        "A;Rail;4;610 mm;95 mm;600 mm;90 mm;22 mm;0,05 m²;Oak;\n"
        'B;Rail;2;"25""";"4""";"~ 23 1/2""";"3""";"1""";;Oak;front\n'
    )
    parts = [(part.name, part.length_mm, part.width_mm, part.quantity) for part in read(tmp_path, text)]
    assert parts == [("Rail 600 mm", 600, 90, 4), ("Rail 597 mm", pytest.approx(596.9), pytest.approx(76.2), 2)]


def test_the_list_of_cutlist_optimizer_asks_once_for_its_unit(tmp_path):
    text = "Length,Width,Qty,Material,Label,Enabled,Grain\n30,3.5,4,,Rail,true,\n20,5,2,,,false,\n20,9,1,,,true,h"
    with pytest.raises(SettingsError, match=r"\A[^\n]*have no unit[^\n]*\Z"):
        read(tmp_path, text)
    (tmp_path / "parts.csv").write_text(text)
    judge = Judge(JudgingSettings(cutting={"parts": tmp_path / "parts.csv", "unit": "inch"}), CLASSES)
    assert [(part.name, part.length_mm) for part in judge.parts] == [("Rail", 762), ("508 x 228.6 mm", 508)]
    cut = [{cut.part for cut in judge.preview(board(length_mm=2100, width_mm=mm)).cuts} for mm in (88, 89, 230)]
    assert cut == [set(), {"Rail"}, {"Rail", "508 x 228.6 mm"}]


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_a_workbook_reads_like_its_csv(tmp_path):
    rows = [["Order 7"], [], [None, *CLEAN.splitlines()[0].split(",")], [None, "Rail", 1200, 4.5, 2, "any", 12.5]]
    assert read(tmp_path, workbook([["Notes"]], rows)) == [RAIL]
    assert read(tmp_path, workbook([["length_mm", "value"], [600, 1.125]]))[0].value == 1.125


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[["length_mm", "qty"], [600, "=2*2"]]], r":2: qty '=2\*2' is not a whole number"),
        ([[["length_in", "crack"], [20, datetime.date(2027, 1, 2)]]], "'2027-01-02.*' is not a length"),
        ([[["length_mm"], [600]]] * 2, "each hold a list"),
    ],
)
def test_what_a_workbook_leaves_unclear_is_refused(tmp_path, sheets, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, workbook(*sheets))


def test_a_damaged_workbook_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="not a readable"):
        read(tmp_path, workbook([["length_mm"], [600]])[:-100])
