"""Pictures as people save them, in; 8-bit B, G, R arrays, out."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pillow_heif

from flawline.errors import InputError
from flawline.files.folders import list_files
from flawline.files.jpeg import decode_jpeg
from flawline.files.raw import AS_SAVED, RawFormat, refuse_mosaic
from flawline.types import Image

MAX_MEGAPIXELS = 250
_NOT_DECODED = ("EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF")  # Pillow knows these, but leaves them to other programs
_SINGLE_PICTURES = ("MPO", "PSD")  # their further frames are previews, gain maps or layers
_EXIF_ORIENTATION, _TIFF_SUBFILE_TYPE, _TIFF_BITS = 0x0112, 254, 258
_PREVIEW_OR_MASK = 0b101
_STRIP_PIXELS = 100_000

warnings.filterwarnings("ignore", module="PIL")  # about damaged metadata; damaged pixels raise
pillow_heif.register_heif_opener()
PIL.Image.MAX_IMAGE_PIXELS = None  # our own limit is checked on the header, with a clearer message


class NotAPicture(InputError):
    """No decoder knows the file."""


@cache
def image_suffixes() -> frozenset[str]:
    return frozenset(suffix for suffix, kind in PIL.Image.registered_extensions().items() if kind in _formats())


def list_images(folder: Path) -> list[Path]:
    """The files in and below a folder that are named as pictures, in name order."""
    return [path for path in list_files(folder) if path.suffix.lower() in image_suffixes()]


def read_image(path: Path) -> Image:
    """A file's only picture."""
    with _opened(path, str(path)) as (picture, file):
        if len(pages := _pages(picture, str(path))) > 1:
            raise InputError(f"{path}: holds {len(pages)} pictures. Save each in a file of its own.")
        return _pixels(picture, file, pages[0], str(path), AS_SAVED)


def read_pages(path: Path, raw: RawFormat = AS_SAVED) -> Iterator[tuple[Image | InputError, int | None]]:
    """Each picture of a file, or its error, with its number from 0 if there are several."""
    with _opened(path, str(path)) as (picture, file):
        pages = _pages(picture, str(path))
        for number, page in enumerate(pages):
            name = str(path) if len(pages) == 1 else f"{path}, frame {number}"
            pixels: Image | InputError
            try:
                with _explained(name):
                    pixels = _pixels(picture, file, page, name, raw)
                if not raw.bayer and picture.mode.startswith(("L", "I")):
                    refuse_mosaic(pixels, name)
            except InputError as error:
                pixels = error
            if number == len(pages) - 1:
                picture.close()  # its own copy of the pixels, while ours are inspected
            yield pixels, number if len(pages) > 1 else None


def decode_image(content: bytes, name: str) -> Image:
    """The main picture of an upload or a stored file."""
    with _opened(content, name) as (picture, file):
        return _pixels(picture, file, picture.tell(), name, AS_SAVED)


def is_picture(path: Path) -> bool:
    """Whether a decoder knows the content, be it whole or not."""
    try:
        image_size(path)
    except InputError as error:
        return not isinstance(error, NotAPicture)
    return True


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as `read_image` would give them."""
    return read_header(path)[0]


def read_header(path: Path) -> tuple[tuple[int, int], bool]:
    """The upright size, and whether an EXIF mark shows the picture otherwise than it is stored."""
    with _opened(path, str(path)) as (picture, _):
        size, orientation = picture.size, _orientation(picture)
        on_its_side = orientation >= 5 and picture.format != "TIFF"  # Pillow gives a TIFF's size upright
        return (size[1], size[0]) if on_its_side else size, orientation > 1


def encode_image(image: Image, suffix: str = ".jpg", quality: int = 90) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, image, options)[1].tobytes()


@contextmanager
def open_picture(path: Path) -> Iterator[PIL.Image.Image]:
    """The upright picture in its own mode, for files whose values are no brightness."""
    with _opened(path, str(path)) as (picture, _):
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        yield picture


@cache
def _formats() -> tuple[str, ...]:
    PIL.Image.preinit()  # the common ones are tried first
    PIL.Image.init()
    return tuple(kind for kind in PIL.Image.ID if kind not in _NOT_DECODED)


@contextmanager
def _opened(source: Path | bytes, name: str) -> Iterator[tuple[PIL.Image.Image, BinaryIO]]:
    with (
        _explained(name),
        io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
        PIL.Image.open(file, formats=_formats()) as picture,
    ):
        if picture.format == "TGA" and isinstance(source, Path) and source.suffix.lower() not in image_suffixes():
            raise PIL.UnidentifiedImageError  # that format has no signature, so any file can look like it
        _check_size(picture, name)
        yield picture, file


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except PIL.UnidentifiedImageError as error:
        raise NotAPicture(f"{name}: not a picture, or an empty one. Save it as JPEG, PNG, TIFF or HEIC.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: {error.strerror}. Check the path and its permissions.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, cv2.error) as error:
        raise InputError(f"{name}: the picture is damaged ({error}). Copy or save it again.") from error


def _check_size(picture: PIL.Image.Image, name: str) -> None:
    if picture.width * picture.height > MAX_MEGAPIXELS * 1_000_000:
        raise InputError(
            f"{name}: {picture.width} x {picture.height} pixels is over the limit of "
            f"{MAX_MEGAPIXELS} megapixels. Cut it into parts."
        )


def _orientation(picture: PIL.Image.Image) -> int:
    """Some cameras write a value that EXIF does not define; viewers show those pictures as they are stored."""
    orientation = picture.getexif().get(_EXIF_ORIENTATION, 1)
    return orientation if orientation in range(1, 9) else 1


def _pages(picture: PIL.Image.Image, name: str) -> list[int]:
    if picture.format in _SINGLE_PICTURES:
        return [picture.tell()]
    pages = list(range(getattr(picture, "n_frames", 1)))
    if picture.format == "TIFF":
        pages = [page for page in pages if not _tiff_tag(picture, page, _TIFF_SUBFILE_TYPE) & _PREVIEW_OR_MASK]
    if not pages:
        raise InputError(f"{name}: only its preview can be read, as of a camera's raw file. Export it as TIFF or JPEG.")
    return pages


def _tiff_tag(picture: PIL.Image.Image, page: int, tag: int) -> int:
    picture.seek(page)
    return int(np.max(getattr(picture, "tag_v2", {}).get(tag, 0)))


def _pixels(picture: PIL.Image.Image, file: BinaryIO, page: int, name: str, raw: RawFormat) -> Image:
    if page != picture.tell():
        picture.seek(page)
        _check_size(picture, name)
    tiff_bits = _tiff_tag(picture, page, _TIFF_BITS) if picture.format == "TIFF" else 0
    deep = tiff_bits > 8 or any(";16B" in str(tile[3]) for tile in getattr(picture, "tile", None) or ())
    if picture.format == "PNG" and not page:
        with PIL.Image.open(file, formats=["PNG"]) as again:
            again.verify()  # decoding skips the checksums
    if picture.format in ("JPEG", "MPO") and picture.mode in ("L", "RGB"):
        orientation = _orientation(picture)
        file.seek(0)
        if (pixels := decode_jpeg(file.read())) is not None:
            return raw.develop(_upright(pixels, orientation), name)
    if deep and picture.mode.startswith("RGB"):  # Pillow would keep only the upper 8 bits
        file.seek(0)
        content, flags = np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        return raw.develop(cv2.imdecodemulti(content, flags, None, (page, page + 1))[1][0], name)
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        stated = RawFormat(tiff_bits, raw.bayer) if 8 < tiff_bits < 16 else raw
        return stated.develop(np.asarray(picture), name)
    # In strips, since each step makes a copy, and a phone's picture is 150 MB.
    pixels = np.empty((picture.height, picture.width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // picture.width, 1)
    for top in range(0, picture.height, rows):
        strip = picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        cv2.cvtColor(np.asarray(strip.convert("RGB")), cv2.COLOR_RGB2BGR, pixels[top : top + rows])
    return raw.develop(pixels, name)


def _upright(pixels: Image, orientation: int) -> Image:
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip, pixels)
