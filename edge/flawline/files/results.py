"""Pictures that flawline writes carry a checksum, by which it knows that it may replace them."""

import struct
import zlib
from pathlib import Path

from flawline.files.images import encode_image
from flawline.types import Image

_HEADER_BYTES = {".jpg": 20, ".png": 33}  # to the end of the JFIF segment, and of the IHDR chunk


def encode_result(image: Image, suffix: str) -> bytes:
    return _signed(encode_image(image, suffix), suffix)


def may_replace(path: Path) -> bool:
    """Whether nothing is there, or a result that nobody has edited since."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return not path.is_symlink()
    except OSError:
        return False
    start = _HEADER_BYTES[path.suffix]
    return content == _signed(content[:start] + content[start + len(_comment(b"", path.suffix)) :], path.suffix)


def _signed(content: bytes, suffix: str) -> bytes:
    return content[: _HEADER_BYTES[suffix]] + _comment(content, suffix) + content[_HEADER_BYTES[suffix] :]


def _comment(content: bytes, suffix: str) -> bytes:
    text = b"flawline %08x" % zlib.crc32(content)
    if suffix == ".jpg":
        return struct.pack(">HH", 0xFFFE, len(text) + 2) + text
    chunk = b"tEXtSoftware\0" + text
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
