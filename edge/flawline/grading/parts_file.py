"""Reads the wanted parts from a spreadsheet, or from the list that a cutting program exports."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flawline.errors import SettingsError
from flawline.files.lengths import MissingUnit, UnreadableNumber, format_length, parse_length, parse_number
from flawline.files.sheets import Sheet, read_sheet
from flawline.grading.cut_list import Part
from flawline.grading.parts_columns import Column, is_export, is_length, key_of, read_headings, units_below, with_backs

MAX_PARTS = 200
LENGTHS_MM = (10, 30_000)
WIDTHS_MM = (1, 3000)

_MOST_PROBLEMS_SHOWN = 30
_SUM_ROWS = ("total", "totals", "subtotal", "grand_total", "sum")
_NO_LIMIT = ("any", "unlimited")
_SWITCHES = dict.fromkeys(("", "true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_CURRENCY = re.compile(r"r\$|[$€£¥₱]|\b(?:usd|eur|gbp|kr)\b")
_NO_UNIT = "lengths have no unit. Call the column length_mm or length_in, or set `unit: mm` or `inch` under `cutting`."


@dataclass(frozen=True)
class _Row:
    """A cell that cannot be read adds to `problems`, so that one message can give them all."""

    line: int
    cells: Sequence[str]
    columns: Mapping[str, Column]
    unit: str | None  # of a length with none in its cell or heading
    problems: dict[str, None]

    def text(self, key: str) -> str:
        column = self.columns.get(key)
        return self.cells[column.index].strip() if column and column.index < len(self.cells) else ""

    def length_mm(self, key: str, lowest: float, highest: float) -> float:
        return self.read(key, lambda text: parse_length(text, self.columns[key].unit or self.unit, lowest, highest))

    def read(self, key: str, parse: Callable[[str], float]) -> float:
        try:
            return parse(self.text(key))
        except MissingUnit:
            self.problems[f" {_NO_UNIT}"] = None
        except UnreadableNumber as error:
            self.complain(f"{self.columns[key].title} {self.text(key)[:40]!r} {error}.")
        return 0

    def complain(self, problem: str) -> None:
        self.problems[f"{self.line}: {problem}"] = None


def parts_sheet(path: Path) -> Sheet:
    """The file's cells as text."""
    if sheet := read_sheet(path, is_length):
        return sheet
    raise SettingsError(f"{path}: no column is called length_mm or length_in. Put headings above the parts.")


def read_parts(
    path: Path, classes: Sequence[str], groups: Mapping[str, Sequence[str]], unit: str | None = None
) -> list[Part]:
    """Columns named after a class or a group give the largest such defect that a part tolerates."""
    sheet = parts_sheet(path)
    (heading_line, titles), *lines = sheet.rows[sheet.heading :]
    sets = {key_of(name): members for name, members in groups.items()} | {key_of(name): (name,) for name in classes}
    columns, unknown = read_headings(titles, with_backs(sets))
    if lines and (with_units := units_below(columns, lines[0][1])):
        columns, lines = with_units, lines[1:]
    problems = dict.fromkeys(f"{heading_line}: {problem}" for problem in unknown)
    rows = [_Row(line, cells, columns, columns["length"].unit or unit, problems) for line, cells in lines]
    rows = [row for row in rows if _is_part(row)]
    if not 0 < len(rows) <= MAX_PARTS:
        raise SettingsError(f"{path}: holds {len(rows)} parts. List 1 to {MAX_PARTS}, one in each row.")
    # Broadest first, so that a class's own column overrides its group's.
    tolerances = {"other": classes, **{key: sets[key] for key in sorted(sets, key=lambda key: -len(sets[key]))}}
    parts = [_part(row, titles, tolerances) for row in rows]
    parts = _told_apart(parts) if is_export(titles) else parts
    first_lines: dict[str, int] = {}
    for row, part in zip(rows, parts, strict=True):
        if part.length_mm and first_lines.setdefault(part.name, row.line) != row.line:
            row.complain(f"two parts are called {part.name!r}. Give each its own name.")
    if problems:
        shown = [f"{path}:{problem}" for problem in problems][:_MOST_PROBLEMS_SHOWN]
        more = [f"And {len(problems) - len(shown)} more."] if len(problems) > len(shown) else []
        raise SettingsError("\n".join(shown + more))
    return parts


def _is_part(row: _Row) -> bool:
    """`# oak, dry` is a remark, and `# 2 shelf, 900` a part."""
    if row.cells[0].startswith("#") and not any(re.match(r"\W*\d", cell) for cell in row.cells[1:]):
        return False
    if (enabled := _SWITCHES.get(row.text("enabled").lower())) is None:
        row.complain(f"Enabled {row.text('enabled')[:40]!r} is unclear. Write true or false.")
    return enabled is not False and not {key_of(row.text("name")), key_of(row.cells[0])} & set(_SUM_ROWS)


def _part(row: _Row, titles: Sequence[str], tolerances: Mapping[str, Sequence[str]]) -> Part:
    if any(cell.strip() and not "".join(titles[index : index + 1]).strip() for index, cell in enumerate(row.cells)):
        row.complain("a cell has no heading. Remove it, or quote a cell that holds a comma.")
    length_mm = row.length_mm("length", *LENGTHS_MM)
    width_mm = row.length_mm("width", *WIDTHS_MM) if row.text("width").lower() not in ("", "0", *_NO_LIMIT) else None
    value, quantity = length_mm / 1000, None
    if row.text("value"):
        value = row.read("value", lambda text: parse_number(_CURRENCY.sub("", text.lower()), highest=1e9))
    if row.text("quantity").lower() not in ("", *_NO_LIMIT):
        quantity = int(row.read("quantity", lambda text: parse_number(text, highest=1e9, whole=True)))
    tolerated_mm, on_back_mm = (_tolerated_mm(row, tolerances, prefix) for prefix in ("", "back_"))
    size = f"{length_mm:g} x {width_mm:g} mm" if width_mm else f"{length_mm:g} mm"
    name = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", row.text("name")).split())[:80]
    return Part(name or size, length_mm, value, quantity, tolerated_mm, width_mm, on_back_mm)


def _tolerated_mm(row: _Row, tolerances: Mapping[str, Sequence[str]], prefix: str) -> dict[str, float]:
    """`back_other` stands for what has no column for either face, so it never lifts a class's own limit."""
    tolerated_mm: dict[str, float] = {}
    for key, labels in tolerances.items():
        if text := row.text(prefix + key).lower():
            size_mm = math.inf if text in _NO_LIMIT else 0 if text == "none" else row.length_mm(prefix + key, 0, 1000)
            tolerated_mm |= dict.fromkeys(labels, size_mm)
        elif key != "other" and row.text(key):
            tolerated_mm = {label: size_mm for label, size_mm in tolerated_mm.items() if label not in labels}
    return tolerated_mm


def _told_apart(parts: list[Part]) -> list[Part]:
    """Parts of one name get their length after it, and failing that a number."""
    names = Counter(part.name for part in parts)
    seen: Counter[str] = Counter()
    named = []
    for part in parts:
        name = part.name if names[part.name] == 1 else f"{part.name} {format_length(part.length_mm)}"
        seen[name] += 1
        named.append(replace(part, name=name if seen[name] == 1 else f"{name} ({seen[name]})"))
    return named
