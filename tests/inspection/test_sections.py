"""Stored pictures, put together again."""

import numpy as np
import pytest

from flawline.files.images import decode_image, encode_image
from flawline.inspection.piece import Section
from flawline.inspection.sections import assemble, encode_section


@pytest.mark.parametrize("encode", [encode_section, encode_image], ids=["restart markers", "stored without"])
@pytest.mark.parametrize("height_px", [100, 256, 389])
def test_some_rows_decode_as_they_do_in_the_whole_picture(encode, height_px):
    jpeg = encode(np.random.default_rng(0).integers(0, 256, (height_px, 75, 3), np.uint8))
    section, whole = Section(0, 0, 1, 75, height_px, jpeg), decode_image(jpeg, "it")
    for top, bottom in ((0, 1), (0, height_px), (height_px // 3, height_px // 2 + 1), (height_px - 5, height_px)):
        assert np.array_equal(assemble([section], top, bottom)[0], whole[top:bottom])
