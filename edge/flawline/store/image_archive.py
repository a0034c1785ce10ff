"""Pictures and outlines of pieces, appended to a few large files.

An SD card bears that best: each byte is written once, in order, and old pictures go a whole file at a time.
Packs are not synced, so a power cut may cost the last few seconds' pictures; a checksum tells which.
"""

import json
import struct
import zlib
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawline.inspection.piece import Defect, Piece, Section

_HEAD = struct.Struct("<4sII")  # format, checksum of the rest, length of the description
_FORMAT = b"FLP2"
_FORMATS = (b"FLP1", _FORMAT)  # the first has no masks


class Place(NamedTuple):
    pack: int
    offset: int
    size: int


def pack_entry(piece: Piece) -> bytes:
    description = {
        "id": piece.id,
        "sections": [
            vars(section) | {"jpeg": len(section.jpeg), "mask": len(section.mask)} for section in piece.all_sections
        ],
        "front_sections": len(piece.sections),
        "carried": [vars(defect) | {"outline_mm": ()} for defect in piece.carried_defects],
        "corners": [len(defect.outline_mm) for defect in (*piece.defects, *piece.carried_defects)],
    }
    text = json.dumps(description, default=lambda number: number.item()).encode()
    corners = [x for defect in (*piece.defects, *piece.carried_defects) for xy in defect.outline_mm for x in xy]
    body = b"".join(
        [text, *(section.jpeg + section.mask for section in piece.all_sections), np.array(corners, "<f4").tobytes()]
    )
    return _HEAD.pack(_FORMAT, zlib.crc32(body), len(text)) + body


def with_entry(piece: Piece, entry: bytes) -> Piece:
    """The piece with its pictures and outlines; as it was, if the entry is missing, damaged or another's."""
    body = entry[_HEAD.size :]
    if not body or _HEAD.unpack_from(entry)[:2] not in product(_FORMATS, [zlib.crc32(body)]):
        return piece
    at = _HEAD.unpack_from(entry)[2]
    description = json.loads(body[:at])
    if description["id"] != piece.id:
        return piece
    sections = []
    for section in description["sections"]:
        for name in ("jpeg", "mask"):
            size = section.get(name, 0)
            section[name], at = body[at : at + size], at + size
        sections.append(Section(**section))
    corners = iter(np.frombuffer(body, "<f4", offset=at).reshape(-1, 2).astype(float).round(3).tolist())
    bare = [*piece.defects, *(Defect(**fields) for fields in description["carried"])]
    defects = tuple(
        replace(defect, outline_mm=tuple(tuple(next(corners)) for _ in range(count)))
        for defect, count in zip(bare, description["corners"], strict=True)
    )
    own, of_front = len(piece.defects), description.get("front_sections", len(sections))
    back = piece.back and replace(piece.back, sections=tuple(sections[of_front:]))
    return replace(
        piece, defects=defects[:own], carried_defects=defects[own:], sections=tuple(sections[:of_front]), back=back
    )


class ImageArchive:
    """Each pack is named after the sequence number of the first piece in it."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "pictures"
        self._open: int | None = None

    def append(self, seq: int, entry: bytes, pack_bytes: float) -> Place:
        pack, self._open = self._open or seq, None
        self.folder.mkdir(exist_ok=True)
        with self._path(pack).open("ab") as file:
            offset = file.tell()
            file.write(entry)
        if offset + len(entry) < pack_bytes:
            self._open = pack
        return Place(pack, offset, len(entry))

    def start_another(self) -> None:
        self._open = None

    def read(self, place: Place) -> bytes:
        try:
            with self._path(place.pack).open("rb") as file:
                file.seek(place.offset)
                return file.read(place.size)
        except OSError:
            return b""

    def exists(self, pack: int | None) -> bool:
        return pack is not None and self._path(pack).exists()

    def sizes(self) -> dict[int, int]:
        """In bytes, oldest first."""
        return {int(path.stem): path.stat().st_size for path in sorted(self.folder.glob("[0-9]" * 12 + ".pack"))}

    def drop(self, pack: int) -> None:
        self._path(pack).unlink(missing_ok=True)
        if pack == self._open:
            self._open = None

    def _path(self, pack: int) -> Path:
        return self.folder / f"{pack:012}.pack"
