"""A table as a spreadsheet saves it, in CSV or its own .xlsx, as rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flawline.errors import SettingsError

MAX_CSV_KILOBYTES = 256
MAX_WORKBOOK_MB = 8  # packed, and its cells unpacked
_MOST_ROWS, _MOST_COLUMNS = 2000, 100
_MOST_TITLE_ROWS = 20
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Rows = list[tuple[int, list[str]]]  # each with its line, as an editor or spreadsheet numbers it


@dataclass(frozen=True)
class Sheet:
    rows: Rows  # all that are not empty
    heading: int  # the index of the headings; titles come before


def read_sheet(path: Path, is_heading: Callable[[str], bool]) -> Sheet | None:
    """The table with such a heading. It picks a CSV file's separator, and a workbook's sheet."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_WORKBOOK_MB * 2**20 + 1)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    is_workbook = content.startswith((_ZIP, _OLD_EXCEL))
    sheets = {}
    for name, rows in _worksheets(content, path) if is_workbook else _splittings(content, path):
        filled = [(line, cells) for line, cells in rows if "".join(cells).strip()]
        headings = [at for at, (_, cells) in enumerate(filled[:_MOST_TITLE_ROWS]) if any(map(is_heading, cells))]
        if headings:
            sheets[name] = Sheet(filled, headings[0])
    if is_workbook and len(sheets) > 1:
        raise SettingsError(f"{path}: the sheets {' and '.join(sheets)} each hold a list. Hide or remove all but one.")
    return max(sheets.values(), key=lambda sheet: len(sheet.rows[sheet.heading][1]), default=None)


def _splittings(content: bytes, path: Path) -> Iterator[tuple[str, Rows]]:
    if len(content) > MAX_CSV_KILOBYTES * 1024:
        raise SettingsError(f"{path}: over the limit of {MAX_CSV_KILOBYTES} kB. Is it the right file?")
    try:
        text = content.decode("utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            yield separator, [(reader.line_num, cells) for cells in reader]
    except (UnicodeDecodeError, csv.Error):
        raise SettingsError(f'{path}: not CSV text in UTF-8. Save it as "CSV UTF-8" or as .xlsx.') from None


def _worksheets(content: bytes, path: Path) -> list[tuple[str, Rows]]:
    import openpyxl  # takes a fifth of a second

    too_large = SettingsError(f"{path}: over the limit of {MAX_WORKBOOK_MB} MB. Save the list alone.")
    if len(content) > MAX_WORKBOOK_MB * 2**20:
        raise too_large
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts if "/media/" not in part.filename) > MAX_WORKBOOK_MB * 2**20:
            raise too_large
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and drawings, which are not read
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed).worksheets
                for computed in (True, False)
            )
            return [
                (sheet.title, _rows(sheet, written))
                for sheet, written in zip(values, formulas, strict=True)
                if sheet.sheet_state == "visible"
            ]
    except SettingsError:
        raise
    except Exception:  # openpyxl lets through whatever its parsers raise
        raise SettingsError(f'{path}: not a readable .xlsx file. Save it as .xlsx or as "CSV UTF-8".') from None


def _rows(values: Any, formulas: Any) -> Rows:
    """A formula that no spreadsheet has yet computed stays as it is written, and is not taken for an empty cell."""
    area = {"max_row": _MOST_ROWS, "max_col": _MOST_COLUMNS}
    both = zip(values.iter_rows(**area), formulas.iter_rows(**area, values_only=True), strict=True)
    rows = []
    for line, (computed, written) in enumerate(both, 1):
        cells = [
            _text(formula if cell.value is None and cell.data_type == "n" else cell.value)
            for cell, formula in zip(computed, written, strict=True)
        ]
        while cells and not cells[-1]:
            cells.pop()
        rows.append((line, cells))
    return rows


def _text(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = f"{value:.12g}"
    return text + "0" if re.search(r"\.\d{3}$", text) else text  # a number's 1.250 is never 1250
