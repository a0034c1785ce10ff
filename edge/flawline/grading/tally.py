"""How many of each wanted part this lot has given, kept across restarts."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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
    follows_moves: bool = False


class Tally:
    """The counts of one lot, by parts file. Every product that is loaded during the lot shares them."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "parts-made"
        self._made: dict[Path, Counter[str]] = {}  # each is replaced, never changed, so any thread may read it
        self._written: dict[Path, Counter[str]] = {}
        self._is_over = False

    def load(self, parts_file: Path) -> None:
        """Call it before counting for that file."""
        if parts_file not in self._made:
            self._made[parts_file] = self._written[parts_file] = _DISK.submit(self._read, parts_file).result()

    def carry(self, earlier: Path, parts_file: Path) -> None:
        """For a list of parts that has moved to another path."""
        if earlier != parts_file:
            self.load(earlier)
            self._made[parts_file] = self._made[earlier]
            _DISK.submit(self._write, parts_file).result()

    def adopt(self, parts_file: Path, parts: Sequence[Part], others: Collection[Path]) -> None:
        """Finds the count of a list that was moved while version 0.1.0 had it, by the names of its parts."""
        names, taken = {part.name for part in parts}, set(map(self._path, others))
        if parts_file in self._made or self._path(parts_file).exists():
            return
        for path in sorted(set(self._folder.glob("*.json")) - taken):
            with suppress(OSError, ValidationError):
                saved = _Saved.model_validate_json(path.read_bytes())
                if not saved.follows_moves and saved.made and saved.made.keys() <= names:
                    path.rename(self._path(parts_file))
                    return

    def made(self, parts_file: Path) -> Counter[str]:
        return self._made[parts_file]

    def still_wanted(self, parts_file: Path, parts: Sequence[Part]) -> list[Part]:
        made = self._made[parts_file]
        return [
            part if part.quantity is None else replace(part, quantity=max(part.quantity - made[part.name], 0))
            for part in parts
        ]

    def add(self, parts_file: Path, cuts: Iterable[Cut]) -> None:
        self._made[parts_file] = self._made[parts_file] + Counter(cut.part for cut in cuts)
        _DISK.submit(self._write, parts_file)

    def next_lot(self) -> "Tally":
        """This one goes on counting, in memory only, for a board of its lot that is still in view."""
        self._is_over = True
        following = Tally(self._folder.parent)
        following._made = {parts_file: Counter() for parts_file in self._made}
        _DISK.submit(self._erase)
        return following

    def _path(self, parts_file: Path) -> Path:
        return self._folder / f"{hashlib.sha256(bytes(parts_file)).hexdigest()[:16]}.json"

    def _read(self, parts_file: Path) -> Counter[str]:
        path = self._path(parts_file)
        try:
            return Counter(_Saved.model_validate_json(path.read_bytes()).made)
        except FileNotFoundError:
            return Counter()
        except (OSError, ValidationError):
            raise InputError(f"{path}: cannot be read. Delete it to count the parts made from zero.") from None

    def _write(self, parts_file: Path) -> None:
        made = self._made[parts_file]
        if not self._is_over and made != self._written.get(parts_file) and _save(self._path(parts_file), made):
            self._written[parts_file] = made

    def _erase(self) -> None:
        for path in list(self._folder.glob("*.json")):
            _save(path, Counter())


def _save(path: Path, made: Counter[str]) -> bool:
    try:
        write_durably(path, _Saved(made=made, follows_moves=True).model_dump_json().encode())
    except DeviceError as error:  # the store raises the alarm for a full disk
        logging.getLogger(__name__).warning("%s", error)
        return False
    return True
