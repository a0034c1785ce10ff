"""A piece's stored pictures, put together again: to look at, or as the image that was inspected."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.files.images import decode_image, encode_image
from flawline.imaging.zoom import zoomed
from flawline.inspection.piece import Piece, Section
from flawline.inspection.piece_image import PieceImage
from flawline.types import Image, Mask, Scale

_NOT_STORED = "part of it was not seen, or its pictures are not kept"
_SLICE_ROWS = 8 * 16
_FRAME_HEADER, _SCAN_HEADER, _RESTART_7 = b"\xff\xc0", b"\xff\xda", b"\xff\xd7"
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_THUMBNAIL_SHRINK, _LEAST_THUMBNAILED_PX, _MOST_ENLARGED = 3, 512, 1.3
_DECODINGS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}


@dataclass(frozen=True, eq=False)
class Span:
    pixels: Image
    mask: Mask  # where the station found the piece
    start_mm: float
    left_mm: float
    mm_per_px: float

    def on_plain_belt(self) -> Image:
        """With the belt in its usual colour, since dust and seams would keep the piece from being found in a file."""
        pixels, is_belt = self.pixels.copy(), ~self.mask
        if (seen := pixels[is_belt & pixels.any(axis=2)]).size:
            pixels[is_belt] = np.median(seen, axis=0)
        return pixels


def encode_section(pixels: Image) -> bytes:
    """Finer than a picture that is only looked at, and with full colour, since it may be inspected again.

    A restart marker after every 16 rows lets a defect's rows be decoded alone. A thumbnail follows as a second JPEG,
    as in a camera's files, since decoding a JPEG at a reduced size saves little.
    """
    options = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    blocks_in_16_rows = 2 * math.ceil(pixels.shape[1] / 8)
    jpeg = cv2.imencode(".jpg", pixels, [*options, cv2.IMWRITE_JPEG_RST_INTERVAL, blocks_in_16_rows])[1].tobytes()
    if len(pixels) < _LEAST_THUMBNAILED_PX or pixels.shape[1] < 2:
        return jpeg
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
    return jpeg + encode_image(zoomed(even, 1 / _THUMBNAIL_SHRINK), quality=85)


def decode_reduced(section: Section, zoom: float) -> Image:
    """At about this share of its size or more, whichever is quickest."""
    jpeg, thumbnail = _parts(section)
    shrink, flag = next(each for each in _DECODINGS.items() if zoom * each[0] <= _MOST_ENLARGED or each[0] == 1)
    if thumbnail and zoom * _THUMBNAIL_SHRINK <= _MOST_ENLARGED:
        jpeg, flag = thumbnail, _DECODINGS[max(shrink // 4, 1)]
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), flag)


def _parts(section: Section) -> tuple[bytes, bytes]:
    """The picture, and its thumbnail if it has one."""
    end = section.jpeg.rfind(_JPEG_END + _JPEG_START) + 2
    return (section.jpeg[:end], section.jpeg[end:]) if end > 1 else (section.jpeg, b"")


def _decode_rows(section: Section, first: int, last: int) -> Image:
    """A JPEG's restart markers count from 0 to 7, and decoding can begin anew after each 7."""
    slices = _parts(section)[0].split(_RESTART_7)
    if not 1 < len(slices) == math.ceil(section.height_px / _SLICE_ROWS):
        return decode_image(section.jpeg, "a stored picture")[first:last]  # stored without them
    start, end = first // _SLICE_ROWS, math.ceil(last / _SLICE_ROWS)
    height_at, scan_at = slices[0].index(_FRAME_HEADER) + 5, slices[0].index(_SCAN_HEADER) + 14
    header, slices[0], slices[-1] = bytearray(slices[0][:scan_at]), slices[0][scan_at:], slices[-1][:-2]
    height_px = min(end * _SLICE_ROWS, section.height_px) - start * _SLICE_ROWS
    header[height_at : height_at + 2] = height_px.to_bytes(2, "big")
    pixels = cv2.imdecode(
        np.frombuffer(header + _RESTART_7.join(slices[start:end]) + _JPEG_END, np.uint8), cv2.IMREAD_COLOR
    )
    return pixels[first - start * _SLICE_ROWS : last - start * _SLICE_ROWS]


def pack_mask(mask: Mask) -> bytes:
    """One bit for each pixel, row after row, deflated."""
    return zlib.compress(np.packbits(mask).tobytes(), 1)


def unpack_mask(packed: bytes, shape: tuple[int, ...]) -> Mask:
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=math.prod(shape))
    return bits.reshape(shape).view(bool)


def section_mask(section: Section) -> Mask:
    """One that has none is material all over."""
    shape = section.height_px, section.width_px
    return unpack_mask(section.mask, shape) if section.mask else np.ones(shape, bool)


def stored_bands(sections: Sequence[Section]) -> Iterator[PieceImage]:
    """The piece's image from its first section on, decoded band by band."""
    mm_per_px, first_mm = sections[0].mm_per_px, min(section.left_mm for section in sections)

    def left_px(section: Section) -> int:
        return round((section.left_mm - first_mm) / mm_per_px) if section.left_px is None else section.left_px

    width_px, scale = max(left_px(section) + section.width_px for section in sections), Scale.of(mm_per_px)
    # Sections of format 1 have no mask: each is material from side to side.
    has_mask = any(section.mask or (section.left_px is None and section.width_px < width_px) for section in sections)
    end_mm = sections[0].start_mm
    for (start_mm, height_px), band in itertools.groupby(sections, lambda each: (each.start_mm, each.height_px)):
        if (missing_px := round((start_mm - end_mm) / mm_per_px)) > 0:
            yield PieceImage.missing(missing_px, width_px, scale, _NOT_STORED)
        pixels, mask = np.zeros((height_px, width_px, 3), np.uint8), np.zeros((height_px, width_px), bool)
        for section in band:
            columns = slice(left_px(section), left_px(section) + section.width_px)
            pixels[:, columns] = decode_image(section.jpeg, "a stored picture")
            mask[:, columns] = section_mask(section)
        yield PieceImage(pixels, mask if has_mask else None, scale)
        end_mm = start_mm + height_px * mm_per_px


def spans(piece: Piece, most_rows: int) -> Iterator[Span]:
    """Pictures of a size that is easy to label: from the leading end on, all of nearly one length."""
    if not piece.sections:
        return
    mm_per_px = piece.sections[0].mm_per_px
    first_mm, last_mm = pictured_span_mm(piece.sections, piece.length_mm)
    rows = max(round((last_mm - first_mm) / mm_per_px), 0)
    places_mm = first_mm + mm_per_px * np.linspace(0, rows, math.ceil(rows / most_rows) + 1).round()
    for start_mm, end_mm in itertools.pairwise(places_mm.tolist()):
        pixels, left_mm = assemble(piece.sections, start_mm, end_mm)
        mask = np.zeros(pixels.shape[:2], bool)
        for section, own_rows, place in _placed(piece.sections, start_mm, len(mask)):
            mask[place] = section_mask(section)[own_rows]
        yield Span(pixels, mask, start_mm, left_mm, mm_per_px)


def assemble(sections: Sequence[Section], start_mm: float, end_mm: float) -> tuple[Image, float]:
    """The span between two places along a piece, and how far across its left column lies, in mm.

    Only the rows that it touches are decoded. What no section shows is black.
    """
    mm_per_px = sections[0].mm_per_px
    left_mm = min(section.left_mm for section in sections)
    width = max(round((section.left_mm - left_mm) / mm_per_px) + section.width_px for section in sections)
    picture = np.zeros((max(round((end_mm - start_mm) / mm_per_px), 1), width, 3), np.uint8)
    for section, rows, place in _placed(sections, start_mm, len(picture)):
        picture[place] = _decode_rows(section, rows.start, rows.stop)
    return picture, left_mm


def _placed(
    sections: Sequence[Section], start_mm: float, row_count: int
) -> Iterator[tuple[Section, slice, tuple[slice, slice]]]:
    """Each section that a span touches, its rows in the span, and where those lie there."""
    mm_per_px, left_mm = sections[0].mm_per_px, min(section.left_mm for section in sections)
    for section in sections:
        left, top = round((section.left_mm - left_mm) / mm_per_px), round((section.start_mm - start_mm) / mm_per_px)
        first, last = max(top, 0), min(top + section.height_px, row_count)
        if first < last:
            yield section, slice(first - top, last - top), (slice(first, last), slice(left, left + section.width_px))


def pictured_span_mm(sections: Sequence[Section], length_mm: float) -> tuple[float, float]:
    """The part of a piece that its sections show."""
    last = sections[-1]
    return max(sections[0].start_mm, 0), min(last.start_mm + last.height_px * last.mm_per_px, length_mm)
