import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.files.lengths import MissingUnit, UnreadableNumber, format_length, parse_length, parse_number

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("length_mm", "texts"),
    [
        (
            1200,
            ["1200", " 1 200 mm", "1\u00a0200", "1'200", "1,200.0", "1.200,00", "120 CM", "1,2m", "1.200 m", "1.2E+03"],
        ),
        (
            460.375,
            ["1' 6 1/8\"", "1'-6-1/8\"", "1′6⅛″", "1 ft 6.125 in", "1’ 6 1/8", "18⅛”", "18 1/8''", "~ 18 1/8 in."],
        ),
        (38.1, ['1½"', "1 ½ inch", '1¹⁄₂"', '3/2"', "1.500 in", "1/8'"]),
        (317.5, ["1' 1/2\"", "1' 0 1/2\"", "1 foot ½ inch"]),
        (1828.8, ["6'", "6 feet", "6' 0\""]),
    ],
)
def test_a_length_is_the_same_however_it_is_typed(length_mm, texts):
    assert {text: parse_length(text) for text in texts} == dict.fromkeys(texts, pytest.approx(length_mm))


@pytest.mark.parametrize("text", ["1.000", "1,200", "12.500 mm", "1.200 cm"])
def test_three_digits_after_a_mark_are_ambiguous(text):
    with pytest.raises(UnreadableNumber, match="may mean"):
        parse_length(text)


def test_the_range_or_the_unit_settles_them():
    assert parse_length("1.200", lowest_mm=10) == 1200
    assert parse_length("1.200", highest_mm=1000) == 1.2
    assert parse_length("1.125", "inch") == pytest.approx(28.575)
    assert parse_number("1,200", whole=True) == 1200


@pytest.mark.parametrize(
    "text", ["", "-5", "nan", "inf", "1/0", "5 kg", "1' 13\"", "600-700", "2 x 4", "1e999", "9" * 99]
)
def test_what_is_no_length_is_refused(text):
    with pytest.raises(UnreadableNumber, match="is not a length"):
        parse_length(text)


def test_a_bare_number_needs_a_unit():
    assert parse_length("2 cm", None) == 20
    with pytest.raises(MissingUnit):
        parse_length("2", None)


def test_lengths_are_shown_as_on_a_tape_measure():
    assert [format_length(460.4, unit) for unit in ("mm", "cm", "inch", "ft")] == [
        "460 mm",
        "46 cm",
        '18 1/8"',
        "1' 6 1/8\"",
    ]
    assert [format_length(length, "in") for length in (0, -0.1, 12.7, 25.3, -38.1)] == [
        '0"',
        '0"',
        '1/2"',
        '1"',
        '-1 1/2"',
    ]
    assert [format_length(length, decimals=1) for length in (600, 26.14, -0.01)] == ["600 mm", "26.1 mm", "0 mm"]


@seeded
@given(st.floats(0, 30_000), st.sampled_from(["mm", "cm", "m", "in", "ft"]))
def test_what_is_shown_reads_back(length_mm, unit):
    assert parse_length(format_length(length_mm, unit), None) == pytest.approx(length_mm, abs=0.8)


@seeded
@given(st.text("0123456789.,/ -'\"½meinft\n", max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        assert 0 <= parse_length(text, highest_mm=30_000) <= 30_000.001
    except UnreadableNumber as error:
        assert ". " in str(error)
