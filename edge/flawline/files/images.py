"""Pictures as people save them, in; 8-bit B, G, R arrays, out."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pillow_heif

from flawline.errors import InputError
from flawline.types import Image

MAX_MEGAPIXELS = 250
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif", ".pgm", ".ppm"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "HEIF", "PPM")
_EXIF_ORIENTATION = 0x0112
_STRIP_PIXELS = 100_000

warnings.filterwarnings("ignore", module="PIL")  # about damaged metadata; damaged pixels raise
pillow_heif.register_heif_opener()
PIL.Image.MAX_IMAGE_PIXELS = None  # our own limit is checked on the header, with a clearer message


def list_images(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The pictures in and below a folder, in name order, without hidden files and folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def read_image(path: Path) -> Image:
    with _opened(path, str(path)) as picture:
        return _pixels(picture, str(path))


def decode_image(content: bytes, name: str) -> Image:
    with _opened(io.BytesIO(content), name) as picture:
        return _pixels(picture, name)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as `read_image` would give them, from the header alone."""
    with _opened(path, str(path)) as picture:
        on_its_side = picture.getexif().get(_EXIF_ORIENTATION, 1) >= 5
        return (picture.height, picture.width) if on_its_side else picture.size


def encode_image(image: Image, suffix: str = ".jpg", quality: int = 90) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, image, options)[1].tobytes()


@contextmanager
def _opened(source: Path | io.BytesIO, name: str) -> Iterator[PIL.Image.Image]:
    try:
        with PIL.Image.open(source, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_MEGAPIXELS * 1_000_000:
                raise InputError(
                    f"{name}: {picture.width} x {picture.height} pixels is over the limit of "
                    f"{MAX_MEGAPIXELS} megapixels. Cut it into parts."
                )
            yield picture
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{name}: not a picture, or an empty one. Save it as JPEG, PNG, TIFF or HEIC.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: {error.strerror}. Check the path and its permissions.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise InputError(f"{name}: the picture is damaged ({error}). Copy or save it again.") from error


def _pixels(picture: PIL.Image.Image, name: str) -> Image:
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        return cv2.cvtColor(_to_8_bits(np.asarray(picture), name), cv2.COLOR_GRAY2BGR)
    # In strips, since each step makes a copy, and a phone's picture is 150 MB.
    pixels = np.empty((picture.height, picture.width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // picture.width, 1)
    for top in range(0, picture.height, rows):
        strip = picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        cv2.cvtColor(np.asarray(strip.convert("RGB")), cv2.COLOR_RGB2BGR, pixels[top : top + rows])
    return pixels


def _to_8_bits(grey: np.ndarray, name: str) -> Image:
    if grey.dtype.kind == "f" or not 4095 < grey.max() <= 65535:
        raise InputError(
            f"{name}: its values reach {grey.max()}, which does not tell where white is. "
            "Save it with 8 bits, or scaled to the full 16."
        )
    return (grey >> 8).astype(np.uint8)
