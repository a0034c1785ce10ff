"""What the headings of a parts file mean."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from flawline.files.lengths import unit_named
from flawline.files.settings import suggestion

_READ = ("name", "length", "width", "value", "quantity", "other", "enabled")
_UNREAD = ("note", "thickness", "material", "number")
_OTHER_NAMES = {
    name: key
    for key, names in {
        "name": "part part_name label designation",
        "length": "finished_length length_finished",
        "width": "finished_width width_finished",
        "value": "price",
        "quantity": "qty count",
        "other": "others",
        "note": "notes comment comments remark remarks description",
        "material": "material_name",
        "number": "no nr",
    }.items()
    for name in names.split()
}
# Only OpenCutList gives a rough size beside the finished one, and only CutList Optimizer has `Enabled`.
_MARK_OF_AN_EXPORT = re.compile("enabled|length_(raw|rough)|(raw|rough|cutting)_length")


@dataclass(frozen=True)
class Column:
    index: int
    title: str
    unit: str | None


def read_headings(titles: Sequence[str], defects: Collection[str]) -> tuple[dict[str, Column], list[str]]:
    """The columns that are read, by key, and what is wrong with the others. `defects` are keys too."""
    columns: dict[str, Column] = {}
    problems = []
    for index, title in enumerate(title.strip() for title in titles):
        key, unit = (key_of(title), None) if key_of(title) in defects else _key_and_unit(title)
        if key in columns:
            problems.append(f"two columns give the {key}. Keep one.")
        elif key in _READ or key in defects:
            columns[key] = Column(index, title, unit)
        elif key and key not in _UNREAD and (not is_export(titles) or _is_misspelt(key, defects)):
            advice = suggestion(key, [*_READ, *_UNREAD, *defects])
            problems.append(f"column {title[:40]!r} is neither known nor a defect that the model finds. {advice}")
    return columns, problems


def with_backs(defects: Collection[str]) -> list[str]:
    """The keys of all columns that give a tolerance, but for `other`."""
    return [*defects, *(f"back_{key}" for key in (*defects, "other"))]


def units_below(columns: dict[str, Column], cells: Sequence[str]) -> dict[str, Column] | None:
    """The columns with their units, if this row below the headings gives them."""
    units = {index: unit_named(cell.strip("()[] ")) for index, cell in enumerate(cells)}
    if not units.get(columns["length"].index) or any(character.isdigit() for character in "".join(cells)):
        return None
    return {key: replace(column, unit=column.unit or units.get(column.index)) for key, column in columns.items()}


def is_export(titles: Sequence[str]) -> bool:
    """A cutting program's list has many columns of its own, and may repeat a name."""
    return any(_MARK_OF_AN_EXPORT.fullmatch(_key_and_unit(title)[0]) for title in titles)


def is_length(title: str) -> bool:
    return _key_and_unit(title)[0] == "length"


def key_of(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


def _is_misspelt(key: str, defects: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(key, [*defects, "quantity", "value"], cutoff=0.8))


def _key_and_unit(title: str) -> tuple[str, str | None]:
    stem, _, last = key_of(title.replace('"', " in")).rpartition("_")
    unit = unit_named(last) if stem else None
    key = stem if unit else key_of(title)
    return _OTHER_NAMES.get(key, key), unit
