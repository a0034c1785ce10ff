import numpy as np
import pytest

from flawline.models.boosted_tables import UNITS, BoostedTables
from flawline_tools.train.boosting import Boosting, fit_boosted

TREE = BoostedTables(np.int32([[1, 0]]), np.float32([[0.5, 2]]), np.int32([[1, 2, 3, 4]]) * UNITS)


def test_the_first_comparison_is_the_highest_bit_and_a_tie_is_not_greater():
    assert TREE.odds(np.array([[2, 0.5], [3, 0], [0, 1], [3, 1]])).tolist() == [1, 2, 3, 4]


def test_boosting_learns_what_no_sum_of_curves_can():
    random = np.random.default_rng(0)
    values = random.uniform(-1, 1, (3000, 3))
    truth = values[:, 0] * values[:, 1] > 0
    tables = fit_boosted(values[:2000], truth[:2000], random, Boosting(60, 10, 3, 0.3, 1), np.zeros(2000))
    stored = BoostedTables.unpack(tables.arrays(), 3)
    assert np.mean((stored.odds(values[2000:]) > 0) == truth[2000:]) > 0.93


def test_tables_that_read_a_missing_feature_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        BoostedTables.unpack(TREE.arrays(), 1)
