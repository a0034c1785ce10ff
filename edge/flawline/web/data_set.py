"""Stored pieces as data sets in YOLO's layout: one for each product and scale, and reviewed pieces apart."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flawline.files.archives import Member
from flawline.files.folders import free_names
from flawline.files.images import encode_image
from flawline.store.annotations import is_reviewed
from flawline.store.corrected import corrected_boxes, labelled_spans
from flawline.store.store import Store, StoredPiece

_REVIEWED = """Pieces of {product} that were reviewed on a flawline station, at {scale} mm per pixel.
The boxes are model-labelled, then corrected by the reviewer. The belt is painted over in its usual colour.

To adapt the model that inspected them, run this in the folder above:

    flawline-tools train detector {folder} --mm-per-px {scale} --start-from {model} -o {model}-adapted

If {model} is not a bundled model, download it from the station's page and unzip it there first.
"""
_UNREVIEWED = """Pieces of {product} from a flawline station, at {scale} mm per pixel.
The boxes are model-labelled, with any marks made so far. Nobody has finished reviewing them,
so correct them in a labelling tool before a model learns from them.
"""


class _Group(NamedTuple):
    product: str
    scale: str
    is_reviewed: bool


class _DataSet:
    def __init__(self, store: Store, group: _Group, folder: str, model: str, known_classes: Sequence[str]) -> None:
        self._store, self._group, self._model, self.folder = store, group, model, folder
        self._classes = store.annotations.numbered_classes(group.product, known_classes)

    def members_of(self, stored: StoredPiece) -> Iterator[Member]:
        if new := [label for label, _ in corrected_boxes(stored) if label not in self._classes]:
            self._classes = self._store.annotations.numbered_classes(self._group.product, new)
        record = stored.record
        for number, (span, boxes) in enumerate(labelled_spans(stored)):
            stem = f"piece{record.seq}_{next(free_names(record.station))}_{number}"
            lines = (_line(self._classes.index(label), box, *span.pixels.shape[1::-1]) for label, box in boxes)
            yield f"{self.folder}/train/images/{stem}.jpg", encode_image(span.on_plain_belt(), quality=95)
            yield f"{self.folder}/train/labels/{stem}.txt", "".join(lines).encode()

    def description(self) -> Iterator[Member]:
        about = _REVIEWED if self._group.is_reviewed else _UNREVIEWED
        texts = {
            "data.yaml": f"train: train/images\nnames: {json.dumps(self._classes, ensure_ascii=False)}\n",
            "classes.txt": "".join(f"{name}\n" for name in self._classes),
            "README.md": about.format(**self._group._asdict(), folder=self.folder, model=self._model),
        }
        return ((f"{self.folder}/{name}", text.encode()) for name, text in texts.items())


def data_set_members(
    store: Store, piece_ids: Iterable[str], known_classes: Mapping[str, Sequence[str]]
) -> Iterator[Member]:
    """Takes the newest piece first. `known_classes` are those of each product's model, which are numbered first."""
    sets: dict[_Group, _DataSet] = {}
    for stored in filter(None, map(store.piece, piece_ids)):
        if not stored.piece.sections:
            continue
        record = stored.record
        group = _Group(record.product, f"{stored.piece.sections[0].mm_per_px:.3g}", is_reviewed(stored.annotations))
        if group not in sets:
            taken = {each.folder for each in sets.values()}
            ending = f"-{group.scale}mm-{'reviewed' if group.is_reviewed else 'unreviewed'}"
            folder = next(name + ending for name in free_names(record.product) if name + ending not in taken)
            sets[group] = _DataSet(store, group, folder, record.model, known_classes.get(record.product, ()))
        yield from sets[group].members_of(stored)
    for data_set in sets.values():
        yield from data_set.description()


def _line(number: int, box_px: Sequence[float], width: int, height: int) -> str:
    left, top, right, bottom = box_px
    shares = (left + right) / 2 / width, (top + bottom) / 2 / height, (right - left) / width, (bottom - top) / height
    return f"{number} {' '.join(f'{share:.6f}' for share in shares)}\n"
