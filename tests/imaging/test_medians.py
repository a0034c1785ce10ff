import numpy as np

from flawline.imaging.medians import upper_median


def test_it_is_the_middle_of_the_sorted_values_with_or_without_ties():
    random = np.random.default_rng(0)
    for count in range(1, 200):
        values = random.integers(0, random.choice([2, 10, 1000]), count).astype(float)
        assert upper_median(values.copy()) == np.sort(values)[count // 2]
