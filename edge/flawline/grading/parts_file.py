"""Reads the wanted parts from CSV as spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flawline.errors import SettingsError
from flawline.files.settings import suggestion
from flawline.grading.cut_list import Part

MAX_KILOBYTES = 256
MAX_PARTS = 200
LENGTHS_MM = (10, 30_000)

_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "inch": 25.4, "inches": 25.4, "ft": 304.8}
_OTHER_NAMES = {
    "part": "name",
    "part_name": "name",
    "price": "value",
    "qty": "quantity",
    "count": "quantity",
    "others": "other",
    "notes": "note",
    "comment": "note",
    "comments": "note",
    "remark": "note",
    "remarks": "note",
    "description": "note",
}
_COLUMNS = ("name", "length", "value", "quantity", "other", "note")
_CROSS_SIZES = ("width", "thickness", "height", "depth")
_SUM_ROWS = ("total", "totals", "subtotal", "grand_total", "sum")
_NO_LIMIT = ("any", "unlimited")
_CURRENCY = re.compile(r"r\$|[$€£¥₱]|\b(?:usd|eur|gbp|kr)\b")
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?!\1)(?:[.,](\d+))?")
_FRACTION = re.compile(r"(\d{1,4})[ -](\d{1,2})/([1-9]\d?)|()(\d{1,2})/([1-9]\d?)")


@dataclass(frozen=True)
class _Column:
    index: int
    title: str
    unit: str | None


@dataclass(frozen=True)
class _Row:
    place: str
    cells: Sequence[str]
    columns: Mapping[str, _Column]

    def text(self, key: str) -> str:
        column = self.columns.get(key)
        return self.cells[column.index].strip() if column and column.index < len(self.cells) else ""

    def length_mm(self, key: str, lowest: float, highest: float) -> float:
        """A unit in the cell overrides the one in its heading, and that the one of the length column."""
        text = self.text(key).lower().replace('"', "in")
        digits = text.rstrip("abcdefghijklmnopqrstuvwxyz")
        unit = text[len(digits) :] or self.columns[key].unit or self.columns["length"].unit
        if unit is None:
            raise self.error(key, "has no unit. Call the column length_mm or length_in")
        if unit not in _MM_PER_UNIT:
            raise self.error(key, "is not a length. Write digits, such as 12.5")
        return self.number(key, digits.strip(), lowest, highest, _MM_PER_UNIT[unit])

    def number(self, key: str, text: str, lowest: float, highest: float, factor: float = 1) -> float:
        readings = _readings(text)
        if not readings:
            raise self.error(key, "is not a number. Write digits, such as 12.5")
        possible = [reading for reading in readings if lowest <= reading * factor <= highest]
        if not possible:
            raise self.error(key, f"is out of range. Give {lowest / factor:.4g} to {highest / factor:.0f}")
        if len(possible) > 1:
            raise self.error(key, f"may mean {possible[0]:g} or {possible[1]:g}. Write it with no or two decimals")
        return possible[0] * factor

    def error(self, key: str, problem: str) -> SettingsError:
        return SettingsError(f"{self.place}: {self.columns[key].title} {self.text(key)[:40]!r} {problem}.")


def read_parts(path: Path, classes: Sequence[str], groups: Mapping[str, Sequence[str]]) -> list[Part]:
    """Columns named after a class or a group give the largest such defect that a part tolerates."""
    (line, titles), *rows = _table(path)
    sets = {_key(name): members for name, members in groups.items()} | {_key(name): (name,) for name in classes}
    columns = _columns(titles, sets, f"{path}:{line}")
    if not 0 < len(rows) <= MAX_PARTS:
        raise SettingsError(f"{path}: holds {len(rows)} parts. List 1 to {MAX_PARTS}, one in each row.")
    # Broadest first, so that a class's own column overrides its group's.
    tolerances = {"other": classes, **{key: sets[key] for key in sorted(sets, key=lambda key: -len(sets[key]))}}
    titled = {column.index for column in columns.values()}
    parts: dict[str, Part] = {}
    for line, cells in rows:
        if any(cell.strip() for index, cell in enumerate(cells) if index not in titled):
            raise SettingsError(f"{path}:{line}: a cell has no heading. Remove it, or quote a cell that holds a comma.")
        row = _Row(f"{path}:{line}", cells, columns)
        if _key(row.text("name")) in _SUM_ROWS:
            continue
        part = _part(row, tolerances)
        if part.name in parts:
            raise SettingsError(f"{path}:{line}: two parts are called {part.name!r}. Give each its own name.")
        parts[part.name] = part
    return list(parts.values())


def _table(path: Path) -> list[tuple[int, list[str]]]:
    """The filled rows with their line numbers, from the headings on. The separator is the one that shows a heading."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_KILOBYTES * 1024 + 1)
        if len(content) > MAX_KILOBYTES * 1024:
            raise SettingsError(f"{path}: over the limit of {MAX_KILOBYTES} kB. Is it the right file?")
        text, tables = content.decode("utf-8-sig"), []
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            rows = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
            tables += [rows[at:] for at, (_, cells) in enumerate(rows[:20]) if "length" in map(_title_key, cells)][:1]
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    except (UnicodeDecodeError, csv.Error):
        raise SettingsError(f'{path}: not CSV text in UTF-8. Save it from the spreadsheet as "CSV UTF-8".') from None
    if not tables:
        raise SettingsError(f"{path}: no column is called length_mm or length_in. Put headings above the parts.")
    return [row for row in max(tables, key=lambda rows: len(rows[0][1])) if not row[1][0].startswith("# ")]


def _columns(titles: Sequence[str], sets: Mapping[str, Sequence[str]], place: str) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    for index, title in enumerate(titles):
        key, unit = (_key(title), None) if _key(title) in sets else _key_and_unit(title)
        if not title.strip():
            continue
        if key in _CROSS_SIZES and key not in sets:
            raise SettingsError(
                f"{place}: column {title[:40]!r} cannot be used: boards are only cut to length, so each part has "
                "the board's width and thickness. Remove it, or call it note."
            )
        if key not in (*_COLUMNS, *sets):
            raise SettingsError(
                f"{place}: column {title[:40]!r} is neither known nor a defect that the model finds. "
                + suggestion(key, [*_COLUMNS, *sets])
            )
        if key in columns:
            raise SettingsError(f"{place}: two columns give the {key}. Keep one.")
        columns[key] = _Column(index, title.strip(), unit)
    return columns


def _part(row: _Row, tolerances: Mapping[str, Sequence[str]]) -> Part:
    length_mm = row.length_mm("length", *LENGTHS_MM)
    value = length_mm / 1000
    if row.text("value"):
        value = row.number("value", _CURRENCY.sub("", row.text("value").lower()).strip(), 0, 1e9)
    tolerated_mm: dict[str, float] = {}
    for key, labels in tolerances.items():
        if text := row.text(key).lower():
            size_mm = math.inf if text in _NO_LIMIT else 0 if text == "none" else row.length_mm(key, 0, 1000)
            tolerated_mm |= dict.fromkeys(labels, size_mm)
    name = " ".join(row.text("name").split())[:80] or f"{length_mm:g} mm"
    return Part(name, length_mm, value, _quantity(row), tolerated_mm)


def _quantity(row: _Row) -> int | None:
    text = row.text("quantity").lower()
    if text in ("", *_NO_LIMIT):
        return None
    whole = [reading for reading in _readings(text) if reading % 1 == 0 and reading <= 1e9]
    if not whole:
        raise row.error("quantity", "is not a whole number. Leave it empty for no limit")
    return int(whole[0] if len(whole) == 1 else row.number("quantity", text, 0, 1e9))


def _readings(text: str) -> list[float]:
    """Each number that the text can mean: 1,200 is two."""
    text = " ".join(text.split())
    readings: list[float] = []
    if len(text) > 30:
        return readings
    if re.fullmatch(r"\+?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", text):
        readings.append(float(text.replace(",", ".")))
    if grouped := _GROUPED.fullmatch(text):
        readings.append(int(re.sub(r"\D", "", text)) / 10 ** len(grouped[2] or ""))
    if fraction := _FRACTION.fullmatch(text):
        whole, above, below = (int(part or 0) for part in fraction.groups() if part is not None)
        readings.append(whole + above / below)
    return readings


def _key(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


def _key_and_unit(title: str) -> tuple[str, str | None]:
    stem, _, last = _key(title).rpartition("_")
    key, unit = (stem, last) if stem and last in _MM_PER_UNIT else (_key(title), None)
    return _OTHER_NAMES.get(key, key), unit


def _title_key(title: str) -> str:
    return _key_and_unit(title)[0]
