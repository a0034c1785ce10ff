import numpy as np
import pytest

from flawline.methods.wavelet.fusion import CONTEXTS, COUNTS, contexts, fuse


def neighbour_count(labels, y, x, neighbours):
    around = np.pad(labels, 1, mode="edge")[y : y + 3, x : x + 3].astype(int)
    return around.sum() - around[1, 1] - (around[::2, ::2].sum() if neighbours == 4 else 0)


@pytest.mark.parametrize("neighbours", [4, 8])
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (4, 3)])
def test_a_context_is_the_parent_its_neighbours_and_the_blocks_own(shape, neighbours):
    random = np.random.default_rng(0)
    parents = random.integers(2, size=shape, dtype=np.uint8)
    ratios = random.integers(-3, 4, (2 * shape[0], 2 * shape[1]), np.int32)
    for (y, x), context in np.ndenumerate(contexts(ratios, parents, neighbours)):
        assert np.unravel_index(context, (2, COUNTS, COUNTS)) == (
            parents[y // 2, x // 2],
            neighbour_count(parents, y // 2, x // 2, neighbours),
            neighbour_count(ratios > 0, y, x, neighbours),
        )


def test_fusion_drops_a_lone_fine_block_and_keeps_the_fine_outline_of_a_coarse_defect():
    coarse, fine = np.full((4, 4), -5, np.int32), np.full((8, 8), -5, np.int32)
    coarse[0, 0] = fine[0, :2] = fine[7, 7] = 5
    needed = np.zeros((2, CONTEXTS), np.int32)
    needed[0, :COUNTS] = 100
    assert np.argwhere(fuse([fine, coarse], needed, 8)[0]).tolist() == [[0, 0], [0, 1]]
