"""Lengths and numbers as people type them, in; lengths as a tape measure shows them, out."""

import math
import re
import unicodedata
from fractions import Fraction

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8}

_UNIT_NAMES = {
    name: unit
    for unit, names in {
        "mm": "mm millimetre millimetres millimeter millimeters",
        "cm": "cm centimetre centimetres centimeter centimeters",
        "m": "m metre metres meter meters",
        "in": 'in inch inches "',
        "ft": "ft foot feet '",
    }.items()
    for name in names.split()
}
_MOST_CHARACTERS = 40
_TYPOGRAPHY = str.maketrans("′’‘´″”“⁄∕–", "''''\"\"\"//-")
_RAISED_FRACTION = re.compile("[¼-¾⅐-⅞]|[⁰¹²³⁴-⁹]+(?=/)")
_DECIMAL = re.compile(r"\+?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?!\1)(?:[.,](\d+))?")
_FRACTION = re.compile(r"(?:(\d{1,4})(?: ?- ?| ))?(\d{1,3}) ?/ ?([1-9]\d{0,2})")
_FEET_AND_INCHES = re.compile(
    r"(\d{1,3}) ?(?:'|ft\.?|foot|feet)[ -]*(?!\d{3})(\d[\d .,/-]*?) ?(?:\"|in\.?|inch|inches)?"
)
_WITH_UNIT = re.compile(r"(.*?) ?(?:([a-z]+|['\"])\.?)?")


class UnreadableNumber(ValueError):
    """Its text is a predicate and a remedy, to follow the value: `'1.000' may mean 1 or 1000. Write …`."""


class MissingUnit(UnreadableNumber):
    """Only the caller knows where a unit can be stated."""


def unit_named(name: str) -> str | None:
    """The key of `MM_PER_UNIT` that a word or sign stands for."""
    return _UNIT_NAMES.get(_plain(name))


def parse_length(text: str, unit: str | None = "mm", lowest_mm: float = 0, highest_mm: float = math.inf) -> float:
    """Millimetres from `600`, `60,5 cm`, `23 1/2"`, `18⅛` or `1' 6 1/8"`. A bare number is in `unit`.

    The range also settles what `1.200` means, where only one of 1.2 and 1200 is within it.
    """
    text = _plain(text).removeprefix("~").strip()  # SketchUp marks rounded lengths so
    if len(text) > _MOST_CHARACTERS:
        readings: list[float] = []
    elif both := _FEET_AND_INCHES.fullmatch(text):
        unit, readings = "in", [int(both[1]) * 12 + inches for inches in _readings(both[2]) if inches < 12]
    elif split := _WITH_UNIT.fullmatch(text):
        unit = unit_named(split[2] or unit or "")
        readings = _readings(split[1]) if unit or not split[2] else []
    if not readings:
        raise UnreadableNumber("is not a length. Write it like 600, 60.5 cm, 23 1/2 in or 1' 6\"")
    if unit is None:
        raise MissingUnit("has no unit. Write mm or in after it")
    if unit not in ("mm", "cm"):
        readings = readings[:1]  # 1.125 in is everyday, and nothing here is thousands of inches long
    factor = MM_PER_UNIT[unit]
    return _only(readings, lowest_mm / factor, highest_mm / factor, f" {unit}") * factor


def parse_number(text: str, lowest: float = 0, highest: float = math.inf, whole: bool = False) -> float:
    """A number with a decimal point or comma, grouped thousands or a fraction."""
    text = _plain(text)
    readings = _readings(text) if len(text) <= _MOST_CHARACTERS else []
    if whole and not (readings := [reading for reading in readings if reading % 1 == 0]):
        raise UnreadableNumber("is not a whole number. Write digits, such as 12")
    if not readings:
        raise UnreadableNumber("is not a number. Write digits, such as 12.5")
    return _only(readings, lowest, highest, "")


def format_length(length_mm: float, unit: str = "mm", decimals: int = 0, denominator: int = 16) -> str:
    """`460 mm`, to at most `decimals` places; `18 1/8"` or, for `ft`, `1' 6 1/8"`, to 1/`denominator` inch."""
    unit = _UNIT_NAMES[unit]
    if unit not in ("in", "ft"):
        places = decimals + round(math.log10(MM_PER_UNIT[unit]))
        digits = f"{round(length_mm / MM_PER_UNIT[unit], places) + 0.0:.{places}f}"
        return f"{digits.rstrip('0').rstrip('.') if places else digits} {unit}"
    steps = round(length_mm / MM_PER_UNIT["in"] * denominator)
    inches, fraction = divmod(Fraction(abs(steps), denominator), 1)
    feet, inches = divmod(inches, 12) if unit == "ft" else (0, inches)
    words = [f"{feet}'"] if feet else []
    words += [str(inches)] if inches or feet or not fraction else []
    words += [str(fraction)] if fraction else []
    return f'{"-" if steps < 0 else ""}{" ".join(words)}"'


def _plain(text: str) -> str:
    # The space comes first, or 1½ would become 11/2.
    text = _RAISED_FRACTION.sub(r" \g<0>", text.translate(_TYPOGRAPHY))
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).lower().replace("''", '"').split())


def _readings(text: str) -> list[float]:
    """Each number that the text can mean, the plain one first: 1,200 is two."""
    readings = []
    if _DECIMAL.fullmatch(text):
        readings.append(float(text.replace(",", ".")))
    if grouped := _GROUPED.fullmatch(text):
        readings.append(int(re.sub(r"\D", "", text)) / 10 ** len(grouped[2] or ""))
    if fraction := _FRACTION.fullmatch(text):
        readings.append(int(fraction[1] or 0) + int(fraction[2]) / int(fraction[3]))
    return readings


def _only(readings: list[float], lowest: float, highest: float, unit: str) -> float:
    possible = [reading for reading in readings if lowest * (1 - 1e-9) <= reading <= highest * (1 + 1e-9)]
    if not possible:
        limit = f"to {highest:.0f}{unit}" if math.isfinite(highest) else f"{unit} or more".strip()
        raise UnreadableNumber(f"is out of range. Give {lowest:.4g} {limit}")
    if len(possible) > 1:
        remedy = "Write it with no thousands mark, and with fewer or more than three decimals"
        raise UnreadableNumber(f"may mean {possible[0]:g} or {possible[1]:g}. {remedy}")
    return possible[0]
