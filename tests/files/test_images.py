import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import InputError
from flawline.files.images import decode_image, encode_image, image_size, list_images, read_image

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


def test_twelve_bits_in_sixteen_are_not_guessed():
    with pytest.raises(InputError, match="where white is"):
        decode_image(encode_image(GREY.astype(np.uint16) * 16, ".png"), "a.png")


def test_a_cut_off_jpeg_is_refused():
    with pytest.raises(InputError, match=r"a\.jpg: the picture is damaged"):
        decode_image(encode_image(CLEAN)[:-200], "a.jpg")


def test_a_picture_too_large_is_refused_by_its_header():
    content = bytearray(encode_image(GREY, ".png"))
    content[16:24] = struct.pack(">II", 40_000, 40_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match="limit of 250 megapixels"):
        decode_image(bytes(content), "a.png")


@settings(max_examples=300)
@given(
    suffix=st.sampled_from([".jpg", ".png", ".tif", ".bmp", ".webp", ".ppm"]),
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
