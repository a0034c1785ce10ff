import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import InputError
from flawline.files.images import decode_image, encode_image, image_size, list_images, read_image, read_pages
from flawline.files.raw import RawFormat

CLEAN = cv2.resize(np.random.default_rng(0).integers(30, 230, (3, 4, 3), np.uint8), (64, 48))
GREY = cv2.cvtColor(CLEAN, cv2.COLOR_BGR2GRAY)


def saved(array, kind, **options):
    buffer = io.BytesIO()
    PIL.Image.fromarray(array).save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (encode_image(cv2.cvtColor(CLEAN, cv2.COLOR_BGR2BGRA), ".png"), CLEAN),
        (encode_image(CLEAN.astype(np.uint16) * 257, ".png"), CLEAN),
        (encode_image(CLEAN.astype(np.uint16) * 257, ".tif"), CLEAN),
        (encode_image(CLEAN, ".bmp"), CLEAN),
        (encode_image(GREY, ".png"), GREY[..., None]),
        (encode_image(GREY.astype(np.uint16) * 257, ".png"), GREY[..., None]),
    ],
    ids=["alpha", "16-bit png", "16-bit tiff", "bmp", "grey", "16-bit grey"],
)
def test_other_ways_of_saving_give_the_same_pixels(content, expected):
    assert (decode_image(content, "a") == expected).all()


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_a_phone_picture_is_turned_upright(tmp_path, kind):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "a").write_bytes(saved(np.rot90(CLEAN[..., ::-1]), kind, exif=exif.tobytes(), quality=95))
    assert image_size(tmp_path / "a") == (64, 48)
    assert np.abs(read_image(tmp_path / "a").astype(int) - CLEAN).mean() < 3


@pytest.mark.parametrize("bits", [12, 14])
def test_fewer_bits_in_sixteen_are_not_guessed(bits):
    with pytest.raises(InputError, match=f"where white is.*--bits {bits}"):
        decode_image(encode_image(GREY.astype(np.uint16) << (bits - 8), ".png"), "a.png")


def test_a_cut_off_jpeg_is_refused():
    with pytest.raises(InputError, match=r"a\.jpg: the picture is damaged"):
        decode_image(encode_image(CLEAN)[:-200], "a.jpg")


def test_a_picture_too_large_is_refused_by_its_header():
    content = bytearray(encode_image(GREY, ".png"))
    content[16:24] = struct.pack(">II", 40_000, 40_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match="limit of 250 megapixels"):
        decode_image(bytes(content), "a.png")


@settings(max_examples=200)
@given(
    suffix=st.sampled_from([".jpg", ".png", ".tif", ".bmp", ".webp", ".ppm", ".jp2"]),
    damage=st.lists(st.tuples(st.integers(-200, 200), st.integers(0, 255)), max_size=4),
)
def test_a_damaged_file_ends_in_pixels_or_a_clear_error(suffix, damage):
    content = bytearray(encode_image(CLEAN, suffix))
    for index, value in damage:
        content[index] = value
    try:
        assert decode_image(bytes(content), "broken").shape[2] == 3
    except InputError as error:
        assert str(error).startswith("broken: ")


def test_a_folder_is_listed_without_its_litter(tmp_path):
    for name in ("b.JPG", "a.png", "notes.txt", "._a.png", ".thumbs/c.png", "more/c.jpeg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [str(path.relative_to(tmp_path)) for path in list_images(tmp_path)] == ["a.png", "b.JPG", "more/c.jpeg"]


def pages(folder, content, raw=None):
    (folder / "a").write_bytes(content)
    return [pixels for pixels, _ in read_pages(folder / "a", raw or RawFormat())]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_exif_turn_is_as_pillow_shows_it(tmp_path, kind, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    content = saved(CLEAN, kind, exif=exif.tobytes())
    shown = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(content)))
    assert np.array_equal(pages(tmp_path, content)[0][..., ::-1], shown)
    assert image_size(tmp_path / "a") == shown.size


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "AVIF", "HEIF"])
def test_each_picture_of_a_file_is_read(tmp_path, kind):
    first, *others = (np.full((16, 16, 3), level, np.uint8) for level in (40, 120, 200))
    content = saved(first, kind, save_all=True, append_images=[PIL.Image.fromarray(other) for other in others])
    assert [page.mean() for page in pages(tmp_path, content)] == pytest.approx([40, 120, 200], abs=3)
    with pytest.raises(InputError, match="holds 3 pictures"):
        read_image(tmp_path / "a")


def test_previews_are_not_taken_for_pictures(tmp_path):
    assert len(pages(tmp_path, saved(CLEAN, "MPO", save_all=True, append_images=[PIL.Image.fromarray(GREY)]))) == 1
    with pytest.raises(InputError, match="only its preview"):
        pages(tmp_path, saved(CLEAN, "TIFF", tiffinfo={254: 1}))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("clean", [GREY[..., None], CLEAN], ids=["grey", "colour"])
def test_a_stated_depth_gives_the_picture(tmp_path, suffix, clean):
    content = encode_image(clean.astype(np.uint16) * 16, suffix)
    assert (pages(tmp_path, content, RawFormat(12))[0] == clean).all()
    assert "--bits 12" in str(pages(tmp_path, content)[0])
    assert "10 bits cannot hold" in str(pages(tmp_path, content, RawFormat(10))[0])


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG"])
def test_a_mosaic_is_refused_until_its_pattern_is_stated(tmp_path, pattern):
    wood = {"B": 90, "G": 140, "R": 190}
    content = encode_image(np.tile(np.uint8([wood[site] for site in pattern]).reshape(2, 2), (40, 40)), ".png")
    assert "--bayer" in str(pages(tmp_path, content)[0])
    assert (pages(tmp_path, content, RawFormat(bayer=pattern))[0] == (90, 140, 190)).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("end_kept", [0, 12])
def test_a_file_whose_tail_was_never_written_is_refused(suffix, share, end_kept):
    content = bytearray(encode_image(np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8), suffix))
    lost = slice(int(share * len(content)), len(content) - end_kept)
    content[lost] = bytes(len(content[lost]))
    with pytest.raises(InputError, match="damaged"):
        decode_image(bytes(content), "a")


@pytest.mark.parametrize("tail", [b"\0\0\xff\xd9", bytes(500) + b"\xff\xd9", b"\xff\xd9" + b"a live photo's video"])
def test_a_cameras_padding_is_no_damage(tail):
    content = encode_image(CLEAN)
    assert (decode_image(content[:-2] + tail, "a") == decode_image(content, "a")).all()
