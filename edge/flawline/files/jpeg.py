"""JPEG decoding that heeds libjpeg's warnings. Pillow and OpenCV hide them, and fill what is lost with grey."""

import re

import simplejpeg

from flawline.types import Image

_LOST_DATA = re.compile(r"premature end|bad huffman|bad arithmetic|instead of rst|inconsistent progression", re.I)
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd[0-79]")
_MOST_PADDING_BYTES = 8  # webcams round each run of data up to whole words
_END = b"\xff\xd9"


def decode_jpeg(content: bytes) -> Image | None:
    """Raises ValueError for damage. None is a file that is only unusual, for a lenient decoder to read."""
    try:
        return simplejpeg.decode_jpeg(content, "BGR", strict=True)
    except ValueError as error:
        left_over = _LEFT_OVER.search(str(error))
        if left_over and int(left_over[1]) > _MOST_PADDING_BYTES:
            # Zeros before the end mark are padding if the picture is whole without them.
            unpadded = content[: content.rfind(_END)].rstrip(b"\0") + b"\0" + _END
            if len(unpadded) >= len(content):
                raise
            return decode_jpeg(unpadded)
        if _LOST_DATA.search(str(error)):
            raise
    return None
