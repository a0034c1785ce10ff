"""A table of parts as CSV text."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from flawline.errors import SettingsError
from flawline.grading.parts_file import parts_sheet

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d\s.,/]*$))")


def parts_csv(rows: Sequence[Sequence[str]], replaces: Path | None) -> bytes:
    """Rows that have not changed keep their text, and the file its separator and line ends."""
    content, separator, written = _BYTE_ORDER_MARK, ",", {}
    if replaces:
        content, sheet = replaces.read_bytes(), parts_sheet(replaces)
        lines = [line.rstrip("\r\n") for line in io.StringIO(content.decode("utf-8-sig"), newline="")]
        separator = max(",;\t|", key=lines[sheet.rows[sheet.heading][0] - 1].count)
        written = {_trimmed(cells): lines[line - 1] for line, cells in sheet.rows if "\n" not in "".join(cells)}
    text, end = io.StringIO(), "\r\n" if b"\r\n" in content else "\n"
    for cells in rows:
        if (line := written.get(_trimmed(cells))) is not None:
            text.write(line + end)
        elif formula := next(filter(_FORMULA.match, cells), None):
            raise SettingsError(f"A spreadsheet would run {formula[:40]!r} as a formula. Begin it otherwise.")
        else:
            csv.writer(text, delimiter=separator, lineterminator=end).writerow(cells)
    return text.getvalue().encode("utf-8-sig" if content.startswith(_BYTE_ORDER_MARK) else "utf-8")


def _trimmed(cells: Sequence[str]) -> str:
    return "\0".join(cells).rstrip("\0")
