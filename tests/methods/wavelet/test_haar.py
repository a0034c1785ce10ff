import numpy as np
import pytest

from flawline.methods.wavelet.haar import haar_details, haar_step, padded_to_roots


def test_one_step_can_be_checked_by_eye():
    sums, details = haar_step(np.array([[9, 1, 5, 5], [9, 1, 2, 2]], np.uint8))
    assert sums.tolist() == [[20, 14]]
    assert details[:, 0].tolist() == [[0, 6], [16, 0], [0, 0]]


@pytest.mark.training
@pytest.mark.parametrize("levels", [np.arange(256), np.array([0, 255])])
def test_details_are_those_of_pywavelets(levels):
    pywt = pytest.importorskip("pywt")
    grey = np.random.default_rng(0).choice(levels, (48, 80)).astype(np.uint8)
    reference = pywt.wavedec2(grey, "haar", level=4)[:0:-1]
    for scale, (details, expected) in enumerate(zip(haar_details(grey), reference, strict=True), 1):
        np.testing.assert_allclose(details / 2**scale, expected, atol=1e-9)


def test_the_largest_details_fit_16_bits():
    grey = np.zeros((16, 16), np.uint8)
    grey[:8] = 255
    assert haar_details(grey)[3][0, 0, 0] == 128 * 255
    assert haar_details(255 - grey)[3][0, 0, 0] == -128 * 255


@pytest.mark.parametrize(("shape", "padded"), [((1, 1), (16, 16)), ((17, 32), (32, 32)), ((16, 3), (16, 16))])
def test_padding_keeps_the_picture_and_adds_no_edge(shape, padded):
    result = padded_to_roots(np.full(shape, 90, np.uint8))
    assert result.shape == padded
    assert (result == 90).all()
