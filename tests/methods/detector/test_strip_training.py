from pathlib import Path

import pytest

from flawline.models.folder import load_model
from flawline_tools.datasets import Dataset, Sample
from flawline_tools.datasets.pieces import in_runs
from tests.methods.wavelet.drawn_data import run, write_data, write_masks, write_patches

pytestmark = pytest.mark.training
pytest.importorskip("torch")


def test_a_clear_window_stays_in_one_piece_with_the_picture_that_it_was_cut_from():
    names = ["inclusion_15", "clear_in15", "inclusion_1", "inclusion_16"]
    dataset = in_runs(Dataset((), tuple(Sample(Path(f"{name}.jpg"), (), name) for name in names)), 15)
    assert [sample.piece for sample in dataset.samples] == ["run 0", "run 0", "run 0", "run 1"]


def test_the_command_saves_a_model_that_loads(tmp_path):
    result = run("train", "strip", write_data(tmp_path / "data", write_masks), "-o", tmp_path / "model", "--steps", 8)
    assert result.exit_code == 0, result.output
    card = load_model(tmp_path / "model").card
    assert (card.method, card.fills_picture, card.parameters["outlined"]) == ("detector", True, ["defect"])


def test_folders_of_patches_are_refused_with_the_remedy(tmp_path):
    result = run("train", "strip", write_data(tmp_path / "data", write_patches), "-o", tmp_path / "model")
    assert result.exit_code == 1
    assert "train wavelet" in result.output
