import numpy as np
import pytest
from click.testing import CliRunner

from flawline.methods.percentile.stages import BlockClassifier, Wood
from flawline.models.folder import load_model
from flawline.types import Scale
from flawline_tools.datasets import Label, read_dataset
from flawline_tools.evaluation.measure import measure
from flawline_tools.main import main
from flawline_tools.train.percentile.resampling import at_finest_scale
from tests.methods.percentile.boards import board, write_data_set

pytestmark = pytest.mark.training
reference = pytest.importorskip("sklearn.discriminant_analysis")
stats = pytest.importorskip("scipy.stats")

from flawline_tools.train.percentile.blocks import Blocks, cut_blocks  # noqa: E402
from flawline_tools.train.percentile.discriminants import VARIABLES, fit_discriminant, leave_one_out  # noqa: E402
from flawline_tools.train.percentile.selection import hotelling_p_values, merge_alike, stepwise  # noqa: E402


def scikit_learns(quadratic, **options):
    return (reference.QuadraticDiscriminantAnalysis if quadratic else reference.LinearDiscriminantAnalysis)(**options)


def clouds(centres, count=60):
    groups = np.arange(len(centres)).repeat(count)
    return np.array(centres, float)[groups] + np.random.default_rng(1).normal(
        size=(len(groups), len(centres[0]))
    ), groups


@pytest.fixture(scope="module")
def blocks():
    parts, random = [], np.random.default_rng(0)
    for seed in range(1, 40):
        drawing = board(seed, 3)
        labels = [Label("live" if d.label == "live_knot" else "other", d.box_px) for d in drawing.defects]
        parts.append(cut_blocks(Wood.seen_in(drawing.pixels), labels, ["live", "other"], 32, 0, 0, 50, random))
    return Blocks.joined(parts)


@pytest.mark.parametrize("variables", VARIABLES)
@pytest.mark.parametrize("quadratic", [False, True])
def test_integer_tables_agree_with_scikit_learn(blocks, variables, quadratic):
    features = stepwise(blocks.codes.astype(float), blocks.classes)[::3]  # scikit-learn needs a full rank
    fitted = fit_discriminant(blocks.codes, blocks.classes, features, variables, quadratic)
    values = blocks.codes[:, features].astype(float) if variables == "original" else fitted.variables(blocks.codes)
    expected = scikit_learns(quadratic).fit(values, blocks.classes).predict(values)
    ours = BlockClassifier(fitted.integer_arrays()).scores(blocks.codes).argmax(axis=1)
    assert len(set(expected)) == 3
    assert (ours == expected).mean() >= 0.995


@pytest.mark.parametrize("quadratic", [False, True])
def test_leave_one_out_equals_fitting_again_without_each(quadratic):
    values, groups = clouds([(0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0)], 25)
    ours = leave_one_out(fit_discriminant(values, groups, range(4), "original", quadratic), values, groups)
    learner = scikit_learns(quadratic, priors=np.full(3, 1 / 3))
    refits = [learner.fit(np.delete(values, i, 0), np.delete(groups, i)).predict(values[[i]])[0] for i in range(75)]
    assert (ours != refits).sum() <= 1
    assert (ours != learner.fit(values, groups).predict(values)).sum() >= 3


def test_hotellings_test_on_one_feature_is_students():
    values, groups = clouds([(0,), (0.5,)])
    expected = stats.ttest_ind(values[groups == 0, 0], values[groups == 1, 0]).pvalue
    assert hotelling_p_values(values, groups)[0, 1] == pytest.approx(expected)


def test_alike_defects_merge_but_never_with_clear_wood():
    assert merge_alike(*clouds([(0, 0), (3, 0), (0, 3), (3, 0), (0, 0)]), 5).tolist() == [0, 1, 2, 1, 4]


def test_stepwise_keeps_what_tells_and_drops_what_repeats():
    values, groups = clouds([(0, 0), (2, 0), (0, 2)], 300)
    blurred_sum = values.sum(axis=1) + np.tile(np.random.default_rng(2).normal(size=300), 3)
    chosen = stepwise(np.c_[values, np.ones(900), values[:, 0] * 2, blurred_sum], groups)
    assert chosen in ([0, 1], [1, 3])


def train(*arguments):
    return CliRunner().invoke(main, ["train", "percentile", *map(str, arguments)], catch_exceptions=False)


def test_a_model_trained_on_drawn_boards_works_on_others(tmp_path):
    write_data_set(tmp_path / "train", range(20))
    write_data_set(tmp_path / "val", range(20, 32))
    result = train(tmp_path, "-o", tmp_path / "model")
    assert result.exit_code == 0, result.output
    assert "the train part" in result.output
    assert "64 px, paper features, canonical variables, quadratic" in result.output
    assert load_model(tmp_path / "model").card.scores["f1"] > 0.7
    assert measure(str(tmp_path / "model"), tmp_path, curve=False)["figures"]["f1"] > 0.7


@pytest.mark.parametrize(("seeds", "message"), [([0, 4], "no defect"), ([0, 1], "too little"), ([1], "1 piece")])
def test_too_little_data_gets_a_message(tmp_path, seeds, message):
    result = train(write_data_set(tmp_path / "few", seeds), "-o", tmp_path / "model")
    assert result.exit_code == 1
    assert message in result.output


def test_data_sets_of_other_pixels_are_brought_to_the_finest_scale(tmp_path):
    dataset = read_dataset(write_data_set(tmp_path / "data", [1]))
    joined, mm_per_px = at_finest_scale([(dataset, Scale(0.3, 0.6)), (dataset, Scale(0.2, 0.2))])
    stretched, same = joined.samples
    assert mm_per_px == 0.2
    assert stretched.read().shape[:2] == pytest.approx(np.multiply(same.read().shape[:2], (3, 1.5)), abs=1)
    assert stretched.labels[0].box_px == pytest.approx(np.multiply(same.labels[0].box_px, (1.5, 3, 1.5, 3)))
