"""Label files as text and as JSON, with errors that give the place."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from flawline.errors import InputError

MAX_LABEL_FILE_MB = 16
MAX_COLLECTION_MB = 512  # one file that labels every picture

Record = TypeVar("Record", bound=BaseModel)


def read_bytes(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> bytes:
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"{path}: over the limit of {limit_mb} MB for such a file. Split the data set.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def read_text(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> str:
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error


def numbered_lines(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments."""
    for number, line in enumerate(read_text(path, limit_mb).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield number, line.strip()


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, cause = first_line - 1 + getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
        raise InputError(f"{path}, line {line}: not valid JSON ({cause}). Export the labels again.") from error


def validated(model: type[Record], content: object, place: str) -> Record:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"][:3])
        raise InputError(f"{place}, {where[1:] or 'top'}: {problem['msg']}. Mend it or export it again.") from error
