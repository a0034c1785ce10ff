"""A library's photos on disk, and what is worked out from each. The latter can always be made again."""

import hashlib
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from flawline.errors import DeviceError, InputError
from flawline.files.durable import write_durably
from flawline.files.images import decode_image, encode_image
from flawline.species.catalogue import Photo
from flawline.species.description import LENGTH, QUARTERS, VERSION, Description, describe
from flawline.species.photos import short_side_px, with_short_side, working_side_px, working_view
from flawline.species.quality import Quality, measure_quality
from flawline.types import Image

_KEPT_SIDE_PX = 768
_LARGEST_FILE_BYTES = 2**24  # far beyond any kept copy; a colleague's library may hold anything


@dataclass(frozen=True, eq=False)
class Reference:
    photo: Photo
    path: Path
    description: Description
    quality: Quality


def kept_copy(pixels: Image) -> bytes:
    """Larger than today's description needs, so that a later one can see more."""
    return encode_image(with_short_side(pixels, min(short_side_px(pixels), _KEPT_SIDE_PX)), quality=95)


def photo_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def photo_path(folder: Path, photo: Photo) -> Path:
    return folder / "photos" / f"{photo.id}.jpg"


def read_photo(folder: Path, photo: Photo) -> bytes:
    path = photo_path(folder, photo)
    content = path.read_bytes() if path.is_file() and path.stat().st_size < _LARGEST_FILE_BYTES else b""
    if photo_id(content) != photo.id:
        raise InputError(
            f"{path}: missing or changed. Copy the library again, or drop this photo of {photo.species} with "
            f"`flawline enrol -m {folder} --remove {photo.id}`."
        )
    return content


def working_picture(folder: Path, photo: Photo) -> Image:
    pixels = decode_image(read_photo(folder, photo), str(photo_path(folder, photo)))
    return working_view(pixels, working_side_px(photo.side_px))


def load_reference(folder: Path, photo: Photo) -> Reference:
    cache = folder / "features" / f"{photo.id}-{VERSION}.bin"
    values = _cached(cache) if photo_path(folder, photo).is_file() else None
    if values is None:
        picture = working_picture(folder, photo)
        description, quality = describe(picture), measure_quality(picture)
        values = np.concatenate([description.whole, description.quarters.ravel(), astuple(quality)]).astype("<f4")
        with suppress(DeviceError):  # a library on a read-only card still works, only slower
            write_durably(cache, hashlib.sha256(values.tobytes()).digest() + values.tobytes())
    vectors, measures = np.split(values, [(1 + QUARTERS) * LENGTH])
    description = Description(vectors[:LENGTH], vectors[LENGTH:].reshape(QUARTERS, LENGTH))
    return Reference(photo, photo_path(folder, photo), description, Quality(*measures.tolist()))


def delete_reference(folder: Path, photo: Photo) -> None:
    for path in (photo_path(folder, photo), *folder.glob(f"features/{photo.id}-*.bin")):
        path.unlink(missing_ok=True)


def _cached(path: Path) -> np.ndarray | None:
    """The file is a SHA-256 and the values that it covers."""
    content = path.read_bytes() if path.is_file() else b""
    return np.frombuffer(content[32:], "<f4") if hashlib.sha256(content[32:]).digest() == content[:32] else None
