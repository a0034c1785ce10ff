import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flawline.species.retrieval import TextureIndex
from flawline.species.texture import homogeneity, to_hsi, window_statistics


def test_hsi_of_plain_colours():
    red, green, blue, grey, pink = (0, 0, 255), (0, 255, 0), (255, 0, 0), (90, 90, 90), (100, 100, 250)
    hsi = to_hsi(np.uint8([[red, green, blue, grey, pink]]))[0].tolist()
    assert hsi == [[0, 255, 85], [85, 255, 85], [170, 255, 85], [0, 0, 90], [0, 85, 150]]


@given(arrays(np.uint8, (4, 4), elements=st.integers(0, 255)))
def test_homogeneity_is_that_of_the_co_occurrence_matrix(window):
    counts = np.zeros((256, 256))
    np.add.at(counts, (window[:, :-1], window[:, 1:]), 1)
    i, j = np.indices(counts.shape)
    assert homogeneity(window) == pytest.approx((counts / counts.sum() / (1 + (i - j) ** 2)).sum(), rel=1e-5)


def test_windows_come_in_reading_order():
    image = np.full((4, 4, 3), 10, np.uint8)
    image[:2, 3] = 12
    assert window_statistics(image, grid=2)[:, 6:] == pytest.approx(
        np.array([[10, 0, 1], [11, 1, 0.2], [10, 0, 1], [10, 0, 1]])
    )


def test_photos_are_compared_by_their_histograms():
    dark, light = np.zeros(9, np.float32), np.full(9, 200, np.float32)
    index = TextureIndex(np.array([[dark] * 4, [light] * 4, [dark, light] * 2]), centroid_count=2)
    assert index.likeness(np.array([dark, dark, dark + 5, light])) == pytest.approx([0.75, 0.25, 0.75])
