import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from flawline.grading.dirt import DEFAULT_SIZE_CLASSES, DirtCount, SizeClass, SizeClasses, count_dirt


def test_a_sheet_gives_counts_and_area_per_square_metre_and_kilogram():
    count = count_dirt([0.03, 0.08, 0.2, 0.3, 0.8, 8.62], 0.25, DEFAULT_SIZE_CLASSES, grammage_g_m2=200)
    assert count.counts == {"E": 1, "D": 1, "C": 1, "B": 1, "A": 1}
    assert count.mm2_per_m2 == pytest.approx(40)
    assert count.mm2_per_kg == pytest.approx(200)


def test_size_classes_can_be_edited_and_given_in_any_order():
    classes = [SizeClass(name="large", from_mm2=1), SizeClass(name="small", from_mm2=0.15)]
    count = count_dirt([0.1, 0.15, 0.99, 1.0], 1, classes)
    assert list(count.counts.items()) == [("small", 2), ("large", 1)]
    assert count.mm2_per_kg is None


@pytest.mark.parametrize("second", [{"name": "a", "from_mm2": 2}, {"name": "b", "from_mm2": 1}, {"name": "b", "to": 3}])
def test_ambiguous_size_classes_are_refused(second):
    with pytest.raises(ValidationError):
        TypeAdapter(SizeClasses).validate_python([{"name": "a", "from_mm2": 1}, second])


@pytest.mark.parametrize(
    ("specks", "low", "high"), [(0, 0, 3.6889), (1, 0.025318, 5.5716), (10, 4.7954, 18.390), (100, 81.364, 121.63)]
)
def test_specks_of_one_size_get_the_exact_poisson_interval(specks, low, high):
    count = count_dirt([0.5] * specks, 0.5, [SizeClass(name="any", from_mm2=0.5)])
    assert count.mm2_per_m2_interval == pytest.approx((low, high), rel=2e-4)


def test_the_interval_covers_the_true_rate_for_mixed_sizes():
    random, sizes, rates = np.random.default_rng(0), np.array([0.08, 0.2, 0.8]), np.array([12, 6, 3])
    intervals = [count_dirt(np.repeat(sizes, random.poisson(rates)), 1).mm2_per_m2_interval for _ in range(400)]
    assert 0.93 < np.mean([low < sizes @ rates < high for low, high in intervals]) < 0.995


def test_nothing_inspected_is_not_called_clean():
    assert count_dirt([], 0, grammage_g_m2=200).summary()["mm2_per_m2"] is None


def test_a_lot_has_no_figure_per_kilogram_if_one_grammage_is_unknown():
    assert (count_dirt([1], 1, grammage_g_m2=200) + count_dirt([1], 1)).mm2_per_kg is None


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.lists(st.floats(0.01, 500), max_size=20), min_size=1, max_size=5))
def test_sheets_add_up_to_the_count_of_all_their_specks(sheets):
    lot = sum((count_dirt(areas, 0.5, grammage_g_m2=80) for areas in sheets), DirtCount({}))
    whole = count_dirt([area for areas in sheets for area in areas], 0.5 * len(sheets), grammage_g_m2=80)
    assert lot.counts == whole.counts
    assert lot.mm2_per_kg == pytest.approx(whole.mm2_per_kg)
    assert lot.mm2_per_m2_interval == pytest.approx(whole.mm2_per_m2_interval)
