import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flawline.methods.percentile.run_hulls import convex_hulls, row_runs, without_specks


def specks(seed, share):
    random = np.random.default_rng(seed)
    return np.uint8(random.random(random.integers(1, 30, 2)) < share)


@given(st.integers(0, 999), st.floats(0.1, 0.7), st.integers(1, 12))
def test_specks_are_those_of_opencvs_components(seed, share, least_area):
    mask = specks(seed, share)
    _, shapes, extents, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    kept = np.zeros(mask.shape, bool)
    for y, first, last in without_specks(row_runs(mask), least_area):
        kept[y, first : last + 1] = True
    assert np.array_equal(kept, (mask > 0) & (extents[shapes, cv2.CC_STAT_AREA] >= least_area))


@given(st.integers(0, 999))
def test_a_hull_holds_what_opencvs_holds_and_no_more_than_its_rim(seed):
    mask = specks(seed, 0.03)
    mask[0, 0] = 1
    hull = cv2.convexHull(cv2.findNonZero(mask))
    depth = np.array([cv2.pointPolygonTest(hull, (x, y), True) for y, x in np.ndindex(mask.shape)]).reshape(mask.shape)
    ours = convex_hulls(row_runs(mask), 99, mask.shape)
    assert ours[depth >= 0].all()
    assert (depth[ours] >= -0.51).all()
