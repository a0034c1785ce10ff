"""Stored pictures, put together again."""

import numpy as np
import pytest

from flawline.files.images import decode_image, encode_image
from flawline.inspection.piece import Section
from flawline.inspection.sections import assemble, decode_reduced, encode_section


@pytest.mark.parametrize("encode", [encode_section, encode_image], ids=["restart markers", "stored without"])
@pytest.mark.parametrize("height_px", [100, 256, 709])
def test_some_rows_decode_as_they_do_in_the_whole_picture(encode, height_px):
    jpeg = encode(np.random.default_rng(0).integers(0, 256, (height_px, 75, 3), np.uint8))
    section, whole = Section(0, 0, 1, 75, height_px, jpeg), decode_image(jpeg, "it")
    for top, bottom in ((0, 1), (0, height_px), (height_px // 3, height_px // 2 + 1), (height_px - 5, height_px)):
        assert np.array_equal(assemble([section], top, bottom)[0], whole[top:bottom])


@pytest.mark.parametrize("encode", [encode_section, encode_image], ids=["with a thumbnail", "stored without"])
@pytest.mark.parametrize("zoom", [0.05, 0.2, 0.4, 0.6, 2])
def test_a_reduced_picture_shows_the_same_and_is_large_enough(encode, zoom):
    pixels = np.zeros((701, 301, 3), np.uint8)
    pixels[:350, :150] = 200
    reduced = decode_reduced(Section(0, 0, 1, 301, 701, encode(pixels)), zoom)
    assert min(zoom / 1.3, 1) <= len(reduced) / 701 <= max(2 * zoom, 0.17)
    assert (reduced.mean(), reduced[5, 5, 0]) == pytest.approx((50, 200), abs=3)
