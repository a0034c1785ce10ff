import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flawline.methods.percentile.percentiles import PERCENTS, block_features, block_percentiles
from flawline.methods.percentile.stages import Wood
from flawline.methods.percentile.wood_shade import CELL_PX, cell_means, estimate_background
from tests.methods.percentile.boards import board, with_knot

SIDES = st.integers(1, 100)


def every_block(image, block_px):
    return np.argwhere(np.ones([-(-side // block_px) for side in image.shape[:2]])).copy()


@given(SIDES, SIDES, st.sampled_from([32, 64]), st.sampled_from([1, 3, 256]), st.sampled_from([0.5, 1]))
def test_percentiles_equal_numpys_exactly(height, width, block_px, levels, wood_share):
    random = np.random.default_rng(height * width)
    image = (255 - random.integers(0, levels, (height, width, 3))).astype(np.uint8)
    surface = random.random((-(-height // CELL_PX), -(-width // CELL_PX))) < wood_share
    on_wood = surface.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[:height, :width]
    blocks = every_block(image, block_px)
    for (top, left), ours in zip(blocks * block_px, block_percentiles(image, blocks, block_px, surface), strict=True):
        area = np.s_[top : top + block_px, left : left + block_px]
        if on_wood[area].any():
            assert np.array_equal(ours, np.percentile(image[area][on_wood[area]], PERCENTS, 0, method="inverted_cdf").T)


def test_features_are_the_papers_ratio_and_a_flat_block_has_some():
    percentiles = np.array([[np.arange(100, 160, 5)] * 3, np.full((3, 12), 9)], np.uint8)
    background = np.full((3, 1, 16), 200, np.uint8)
    sloped, flat = block_features(percentiles, np.array([[0, 0], [0, 1]]), 32, background, background)
    assert np.allclose(sloped[:12] / 64, percentiles[0, 0] / 55, atol=0.01)
    assert np.allclose(sloped[36:48] / 256, percentiles[0, 0] / 200, atol=0.003)
    assert set(flat[:36]) == {9 * 64}


def test_relative_features_ignore_the_lamp():
    image = with_knot(board(1).pixels, (200, 200))
    blocks = every_block(image, 32)
    plain, dim = (Wood.seen_in(each).block_codes(blocks, 32) for each in (image, np.uint8(image * (0.6, 0.7, 0.8))))
    assert np.abs(plain[:, 36:] / 256 - dim[:, 36:] / 256).mean() < 0.01


@given(SIDES, st.integers(1, 300))
def test_cells_and_backgrounds_equal_plain_numpy(height, width):
    image = np.random.default_rng(height).integers(0, 256, (4 * height - 1, width, 3), np.uint8)
    padded = np.pad(image, [(0, 1), (0, -width % 4), (0, 0)], "edge")
    cells = cell_means(image)
    assert np.array_equal(cells, np.floor(padded.reshape(height, 4, -1, 4, 3).mean((1, 3)) + 0.5).transpose(2, 0, 1))

    background = estimate_background(cells, np.ones(cells.shape[1:], bool), np.zeros(3, np.uint8))
    wide = np.pad(background.grain, [(0, 0), (0, 0), (24, 24)], "symmetric")
    taps = [wide[..., shift : shift + cells.shape[2]] for shift in range(0, 49, 6)]
    assert np.array_equal(background.surround, np.median(taps, axis=0))
