"""How many of each wanted part this lot has given, kept across restarts."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from flawline.errors import DeviceError, InputError
from flawline.files.durable import write_durably
from flawline.grading.cut_list import Part
from flawline.grading.judgement import Cut

# The inspection loop must not wait for an SD card. One worker keeps reads and writes in order.
_DISK = ThreadPoolExecutor(1, "tally")


class _Saved(BaseModel):
    format: Literal[1] = 1
    made: dict[str, int] = {}


class Tally:
    def __init__(self, parts: Sequence[Part], parts_file: Path, state: Path) -> None:
        self.parts = tuple(parts)
        self._path = state / "parts-made" / f"{hashlib.sha256(bytes(parts_file.resolve())).hexdigest()[:16]}.json"
        self.made = _DISK.submit(self._read).result()  # replaced, never changed, so any thread may read it
        self._written = self.made

    def still_wanted(self) -> list[Part]:
        made = self.made
        return [
            part if part.quantity is None else replace(part, quantity=max(part.quantity - made[part.name], 0))
            for part in self.parts
        ]

    def add(self, cuts: Iterable[Cut]) -> None:
        self.made = self.made + Counter(cut.part for cut in cuts)
        _DISK.submit(self._write)

    def clear(self) -> None:
        self.made = Counter()
        _DISK.submit(self._write)

    def _read(self) -> Counter[str]:
        try:
            return Counter(_Saved.model_validate_json(self._path.read_bytes()).made)
        except FileNotFoundError:
            return Counter()
        except (OSError, ValidationError):
            raise InputError(f"{self._path}: cannot be read. Delete it to count the parts made from zero.") from None

    def _write(self) -> None:
        made = self.made
        if made == self._written:
            return
        try:
            write_durably(self._path, _Saved(made=made).model_dump_json().encode())
            self._written = made
        except DeviceError as error:  # the store raises the alarm for a full disk
            logging.getLogger(__name__).warning("%s", error)
