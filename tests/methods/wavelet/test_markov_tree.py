"""The integer trees against the floating-point ones, and those against the definition."""

import itertools

import numpy as np
import pytest

from flawline.methods.wavelet.inspector import TABLES_NAME, Segmenter
from flawline.methods.wavelet.markov_tree import UNITS_PER_NAT, log_ratios
from flawline.methods.wavelet.roughness import surfaces
from flawline.models.folder import read_model_files
from flawline.sim.materials.steel import draw
from flawline_tools.train.wavelet.quantise import quantise
from flawline_tools.train.wavelet.reference import TREES_NAME, exact_ratios, unpack_pairs
from flawline_tools.train.wavelet.tree import Tree, coefficients, fit_tree, improve, log_likelihoods


@pytest.fixture(scope="module")
def bundled():
    payloads = read_model_files("steel-wavelet")[1]
    return Segmenter.unpack(payloads[TABLES_NAME]), unpack_pairs(payloads[TREES_NAME])


def even_tree(narrow, wide, stay=0.9):
    transitions = np.tile([[stay, 1 - stay], [1 - stay, stay]], (4, 3, 1, 1))
    transitions[-1] = 0.5
    return Tree(np.tile([narrow, wide], (4, 3, 1)).astype(float), np.full((4, 3, 2), 0.5), transitions)


def harshest_pictures():
    rows, columns = np.mgrid[:16, :16]
    patterns = [(axis // side) % 2 for side in (1, 2, 4, 8) for axis in (rows, columns)]
    patterns += [(rows // side + columns // side) % 2 for side in (1, 2, 4, 8)]
    patterns += [np.zeros((16, 16)), np.ones((16, 16)), *np.random.default_rng(0).integers(2, size=(6, 16, 16))]
    return (255 * np.hstack(patterns)).astype(np.uint8)


def test_the_upward_pass_equals_the_sum_over_all_states(bundled):
    tree = bundled[1][0][1]
    details = coefficients(np.random.default_rng(0).integers(100, 108, (16, 16), np.uint8))

    def density(value, variance):
        return np.exp(-(value**2) / variance / 2) / np.sqrt(2 * np.pi * variance)

    expected = 0.0
    for band in range(3):
        children, total = details[0][band, :2, :2].ravel(), 0.0
        for parent, *states in itertools.product(range(2), repeat=5):
            own = tree.priors[1, band, parent] * density(details[1][band, 0, 0], tree.variances[1, band, parent])
            below = tree.transitions[0, band, parent, states] * density(children, tree.variances[0, band, states])
            total += own * below.prod()
        expected += np.log(total)
    assert log_likelihoods(tree, details)[1][0, 0] == pytest.approx(expected)


def test_em_recovers_the_tree_that_drew_the_coefficients():
    random, truth = np.random.default_rng(0), even_tree(1, 100)
    details, wide = [], random.random((3, 1, 300)) < 0.5
    for _ in range(4):
        details.insert(0, random.standard_normal(wide.shape) * np.where(wide, 10, 1))
        wide = wide.repeat(2, 1).repeat(2, 2)
        wide ^= random.random(wide.shape) < 0.1
    tree = fit_tree(details)
    np.testing.assert_allclose(tree.variances[:3], truth.variances[:3], rtol=0.25)
    np.testing.assert_allclose(tree.transitions[:3], truth.transitions[:3], atol=0.05)
    better, before = improve(even_tree(3, 20, 0.6), details)
    assert improve(better, details)[1] > before


def test_the_bundled_tables_label_as_the_floating_point_trees_do(bundled):
    segmenter, pairs = bundled
    grey = draw(np.random.default_rng(0), 96, 96, 3).pixels[..., 0].copy()
    exact = exact_ratios(grey, surfaces(grey, segmenter.roughness_limits), pairs)
    for ratios, nats in zip(segmenter.ratios(grey), exact, strict=True):
        assert ((ratios > 0) == (nats > 0)).mean() >= 0.995
        assert np.median(np.abs(ratios / UNITS_PER_NAT - nats)) < 0.1


@pytest.mark.parametrize("stay", [0.001, 0.999])
@pytest.mark.parametrize("variances", [((0.25, 0.25), (0.25, 4e6)), ((0.25, 4e6), (0.25, 0.25)), ((1, 4), (4e6, 1))])
def test_nothing_overflows_on_the_harshest_pictures_and_trees(variances, stay):
    grey, pairs = harshest_pictures(), [tuple(even_tree(*each, stay) for each in variances)]
    kinds = np.zeros((1, grey.shape[1] // 16), np.uint8)
    for ratios, nats in zip(log_ratios(grey, kinds, quantise(pairs)), exact_ratios(grey, kinds, pairs), strict=True):
        clear_cut = np.abs(nats) > 1
        assert ((ratios > 0) == (nats > 0))[clear_cut].all()
        assert (np.abs(ratios / UNITS_PER_NAT) >= np.minimum(np.abs(nats), 500) * 0.5 - 1).all()
