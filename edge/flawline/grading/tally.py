"""How many of each wanted part this lot has given, kept across restarts."""

import hashlib
import logging
import threading
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from flawline.errors import DeviceError, InputError
from flawline.files.durable import write_durably
from flawline.grading.cut_list import Part
from flawline.grading.judgement import Cut

# The inspection loop must not wait for an SD card. One worker keeps reads and writes in order.
_DISK = ThreadPoolExecutor(1, "tally")


class _Order(BaseModel, frozen=True):
    """One list of parts during one lot."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:16])  # a lot's name may be used twice
    made: dict[str, int] = {}  # planned, less what the saw gave back
    sawn: dict[str, int] = {}  # of those, confirmed at the saw
    follows_moves: bool = False


class Tally:
    """The counts of one lot, by parts file. Every product that is loaded during the lot shares them."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "parts-made"
        self._orders: dict[Path, _Order] = {}  # each is replaced, never changed, so any thread may read it
        self._written: dict[Path, _Order] = {}
        self._counting = threading.Lock()
        self._is_over = False

    def load(self, parts_file: Path) -> None:
        """Call it before counting for that file."""
        if parts_file not in self._orders:
            order = _DISK.submit(self._read, parts_file).result()
            self._written[parts_file] = self._orders.setdefault(parts_file, order)

    def carry(self, earlier: Path, parts_file: Path) -> None:
        """For a list of parts that has moved to another path."""
        if earlier != parts_file:
            self.load(earlier)
            self._orders[parts_file] = self._orders[earlier]
            _DISK.submit(self._write, parts_file).result()

    def adopt(self, parts_file: Path, parts: Sequence[Part], others: Collection[Path]) -> None:
        """Finds the count of a list that was moved while version 0.1.0 had it, by the names of its parts."""
        names, taken = {part.name for part in parts}, set(map(self._path, others))
        if parts_file in self._orders or self._path(parts_file).exists():
            return
        for path in sorted(set(self._folder.glob("*.json")) - taken):
            with suppress(OSError, ValidationError):
                saved = _Order.model_validate_json(path.read_bytes())
                if not saved.follows_moves and saved.made and saved.made.keys() <= names:
                    path.rename(self._path(parts_file))
                    return

    def made(self, parts_file: Path) -> Counter[str]:
        return Counter(self._orders[parts_file].made)

    def sawn(self, parts_file: Path) -> Counter[str]:
        return Counter(self._orders[parts_file].sawn)

    def still_wanted(self, parts_file: Path, parts: Sequence[Part]) -> list[Part]:
        made = self.made(parts_file)
        return [
            part if part.quantity is None else replace(part, quantity=max(part.quantity - made[part.name], 0))
            for part in parts
        ]

    def add(self, parts_file: Path, cuts: Iterable[Cut]) -> str:
        """Returns the id of the order that they now count against."""
        self._count(parts_file, Counter(cut.part for cut in cuts), {})
        _DISK.submit(self._write, parts_file)
        return self._orders[parts_file].id

    def correct(self, parts_file: Path, order_id: str, made: Mapping[str, int], sawn: Mapping[str, int]) -> None:
        """Adds amounts that may be negative, unless that order is over. Returns once they are on the disk."""
        self.load(parts_file)
        if self._orders[parts_file].id == order_id:
            self._count(parts_file, made, sawn)
            _DISK.submit(self._write, parts_file).result()

    def next_lot(self) -> "Tally":
        """This one goes on counting, in memory only, for a board of its lot that is still in view."""
        self._is_over = True
        following = Tally(self._folder.parent)
        following._orders = {parts_file: _Order() for parts_file in list(self._orders)}
        _DISK.submit(self._erase)
        return following

    def _count(self, parts_file: Path, made: Mapping[str, int], sawn: Mapping[str, int]) -> None:
        with self._counting:
            counts = {"made": self.made(parts_file), "sawn": self.sawn(parts_file)}
            counts["made"].update(made)
            counts["sawn"].update(sawn)
            positive = {name: dict(+count) for name, count in counts.items()}
            self._orders[parts_file] = self._orders[parts_file].model_copy(update=positive)

    def _path(self, parts_file: Path) -> Path:
        return self._folder / f"{hashlib.sha256(bytes(parts_file)).hexdigest()[:16]}.json"

    def _read(self, parts_file: Path) -> _Order:
        path = self._path(parts_file)
        try:
            return _Order.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return _Order()
        except (OSError, ValidationError):
            raise InputError(f"{path}: cannot be read. Delete it to count the parts made from zero.") from None

    def _write(self, parts_file: Path) -> None:
        order = self._orders[parts_file]
        if not self._is_over and order != self._written.get(parts_file) and _save(self._path(parts_file), order):
            self._written[parts_file] = order

    def _erase(self) -> None:
        for path in list(self._folder.glob("*.json")):
            _save(path, _Order())


def _save(path: Path, order: _Order) -> bool:
    try:
        write_durably(path, order.model_copy(update={"follows_moves": True}).model_dump_json().encode())
    except DeviceError as error:  # the store raises the alarm for a full disk
        logging.getLogger(__name__).warning("%s", error)
        return False
    return True
