from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.errors import InputError
from flawline_tools.datasets import Sample, folds_by_piece, piece_of, read_dataset, split_by_piece
from tests.datasets.folders import write


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("board01-07.jpg", "Board01-08.jpg", True),
        ("board01-07.jpg", "board02-07.jpg", False),
        ("part002-exp1_num_1810.jpg", "part002-exp5_num_9.jpg", True),
        ("crazing_12.jpg", "crazing_13.jpg", False),
        ("crazing_12.jpg", "crazing_12_flipped.jpg", True),
        ("IMG_0012.jpg", "IMG_0013.jpg", False),
        ("IMG_20260101_101500.jpg", "IMG_20260101_101503.jpg", False),
        ("9a1b2c3d-board01-01.jpg", "e4f5a6b7-board01-02.jpg", True),
        ("capture_2027-01-02_10-15-00.png", "capture_2027-01-02_10-15-01.png", False),
        ("shot20270102_101500.png", "shot20270102_101501.png", False),
        ("scan 02.01.2027 1.png", "scan 02.01.2027 2.png", False),
        ("board2027-01.jpg", "board2027-02.jpg", True),
        ("board7_2027-01-02.jpg", "board7_2027-01-03.jpg", True),
        ("clear003.jpg", "clear004.jpg", False),
        ("crack/1000.jpg", "resin/1000.jpg", False),
        ("17_jpg.rf.0a1b.jpg", "17_jpg.rf.ffe2.jpg", True),
        ("17_jpg.rf.0a1b.jpg", "18_jpg.rf.ffe2.jpg", False),
    ],
)
def test_pieces_by_name(first, second, same):
    assert (piece_of(Path(first)) == piece_of(Path(second))) == same


def test_a_prefix_that_names_a_class_is_no_piece(tmp_path):
    write(tmp_path, {f"type{kind}/type{kind}_{n}.jpg": None for kind in (1, 2) for n in range(4)})
    _, held_out = split_by_piece(read_dataset(tmp_path).samples, 0.25, 0)
    assert sorted(sample.image_class for sample in held_out) == ["type1", "type2"]


def samples_of(pairs):
    return [Sample(Path(f"{index}.jpg"), (), f"p{piece}", name) for index, (piece, name) in enumerate(pairs)]


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abc"))), st.floats(0.05, 0.95), st.integers(0, 9))
def test_no_piece_is_on_both_sides(pairs, share, seed):
    samples = samples_of([(10, "a"), (11, "a"), *pairs])
    train, held_out = split_by_piece(samples, share, seed)
    assert held_out
    assert len(train) + len(held_out) == len(samples)
    assert {sample.piece for sample in train}.isdisjoint(sample.piece for sample in held_out)
    assert {sample.image_class for sample in train} == {sample.image_class for sample in samples}
    folds = folds_by_piece(samples, 3, seed)
    assert len(set(zip(folds, (s.piece for s in samples), strict=True))) == len({s.piece for s in samples})
    assert len(set(folds)) >= 2


def test_rare_classes_are_held_out_in_proportion():
    _, held_out = split_by_piece(samples_of(enumerate("a" * 200 + "b" * 10)), 0.2, 1)
    assert [sample.image_class for sample in held_out] == ["a"] * 40 + ["b"] * 2


def test_one_piece_cannot_be_split():
    with pytest.raises(InputError, match="1 piece"):
        split_by_piece(samples_of([(0, "a"), (0, "b")]), 0.2, 0)
