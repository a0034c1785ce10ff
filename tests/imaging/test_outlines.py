import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flawline.imaging.outlines import cropped, seeded_shapes, shapes


@given(st.integers(0, 999), st.floats(0.1, 0.9), st.sampled_from([0.0, 0.3]), st.sampled_from([4, 8]))
def test_seeded_shapes_are_among_opencvs_components(seed, density, least_share, connectivity):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 30, 2)) < density
    seeds = random.random(mask.shape) < 0.25
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    wanted = np.bincount(labels[seeds], minlength=count) > least_share * np.bincount(labels.ravel())
    assert np.array_equal(seeded_shapes(mask, seeds, least_share, connectivity), wanted[labels] & mask)


def test_a_crop_holds_the_mask_and_the_given_box():
    mask = np.zeros((4, 4), bool)
    assert cropped(mask, 10, 20, (12, 22, 14, 23))[0] == (12, 22, 14, 23)
    mask[1, 1] = True
    assert cropped(mask, 10, 20)[0] == (11, 21, 12, 22)
    box, crop = cropped(mask, 10, 20, (12, 22, 14, 23))
    assert (box, crop.tolist()) == ((11, 21, 14, 23), [[True, False, False], [False, False, False]])


def test_shapes_are_the_connected_components_also_within_holes():
    mask = np.random.default_rng(0).random((40, 50)) < 0.3
    mask[10:30, 10:30], mask[12:28, 12:28], mask[18:20, 18:20] = True, False, True
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    expected = [((x, y, x + width, y + height), area) for x, y, width, height, area in stats[1:].tolist()]
    assert sorted((box, shape.sum()) for box, shape in shapes(mask)) == sorted(expected)
