# ruff: noqa: E402
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytestmark = pytest.mark.training

from flawline.models.card import DataCredit
from flawline.types import Scale
from flawline_tools.datasets import Dataset, Label, Sample
from flawline_tools.train.detector import synthetic
from flawline_tools.train.detector.patches import Patches, Sources
from flawline_tools.train.detector.recipe import BOARD_PASTING, STRIP, Pasting, Recipe
from flawline_tools.train.detector.scenes import BELT, BOXED, SOUND, Classes, Scene
from flawline_tools.train.detector.training_data import TrainingData
from tests.datasets.folders import write

CLASSES = Classes(
    ("knot", "crack", "wane", "blue_stain", "unknown"), frozenset(("crack", "wane", "blue_stain", "unknown"))
)


def board(width=150, height=120):
    labels = np.zeros((height, width), np.uint8)
    labels[30:70, :45] = BOXED
    pixels = np.dstack([np.where(labels, 200, 30).astype(np.uint8)] * 3)
    return Scene(pixels, labels, np.float32([[0, 30, 45, 70, 0]]), (0, 0, width, height))


@pytest.mark.parametrize("recipe", [STRIP, Recipe()])
def test_boxes_and_outlines_follow_the_pixels_through_mirrors_turns_zooms_and_mosaics(recipe):
    plain = Pasting(foreign_matter=0, sawdust=0, shadow=0)
    recipe = replace(recipe, pasting=plain, lighting=STRIP.lighting, sampling=replace(recipe.sampling, belt_share=0))
    patches, agreements = Patches(Sources([board()]), CLASSES, recipe), []
    for _ in range(60):
        patch, boxed = patches.patch(200, 200), np.zeros((200, 200), bool)
        for left, top, right, bottom in patch.boxes[:, :4].round().astype(int):
            boxed[top:bottom, left:right] = True
        agreements.append([(mask == (patch.labels == BOXED)).mean() for mask in (boxed, patch.pixels[..., 1] > 100)])
    assert (np.mean(agreements, axis=0) > 0.98).all()


@pytest.mark.parametrize("name", synthetic.PAINTERS)
def test_a_synthetic_defect_is_labelled_where_it_shows_and_never_lies_on_the_belt(name):
    random, changed, labelled = np.random.default_rng(0), 0, 0
    pixels, labels = np.full((200, 200, 3), (110, 160, 200), np.uint8), np.full((200, 200), SOUND, np.uint8)
    pixels[:, :20], labels[:, :20] = 15, BELT
    clean = Scene(pixels, labels, np.zeros((0, 5), np.float32), (22, 0, 200, 200))
    for _ in range(25):
        scene, _ = synthetic.paint(name, clean.copy(), CLASSES, np.array((100.0, 100.0)), 160, random)
        plainly = np.abs(scene.pixels - pixels.astype(int)).max(axis=2) > 50
        changed += plainly.sum()
        labelled += (scene.labels[plainly] == CLASSES.code(synthetic.PAINTERS[name][0])).sum()
        assert (scene.pixels[:, :20] == 15).all()
    assert labelled > 0.95 * changed > 0


@pytest.mark.parametrize("size", [(1, 1), (9, 400), (700, 30)])
def test_pictures_of_any_shape_give_batches(size):
    scene = Scene(
        np.full((*size, 3), 150, np.uint8), np.zeros(size, np.uint8), np.zeros((0, 5), np.float32), (0, 0, *size[::-1])
    )
    batch = Patches(
        Sources([scene]), CLASSES, Recipe(pasting=replace(BOARD_PASTING, wane=0.5, foreign_matter=0.5))
    ).batch()
    assert batch.targets.isfinite().all()


def test_long_pixels_are_made_square_and_slender_classes_become_areas(tmp_path):
    path = write(tmp_path, {"a.png": np.full((100, 400, 3), 150, np.uint8)}) / "a.png"
    sample = Sample(path, (Label("knot", (40, 10, 100, 30)), Label("crack", (200, 10, 220, 40))), "a")
    data = TrainingData([(Dataset(("knot", "crack"), (sample,)), Scale(0.25, 0.75))], DataCredit(source=""))
    classes = data.classes(Recipe(), 0.5)
    scene = data.scenes(classes, Recipe(), 0.5)[0][sample]
    assert (data.mm_per_px, scene.size_px) == (0.25, (200, 150))
    assert scene.boxes[0].tolist() == [20, 15, 50, 45, 0]
    assert classes == Classes(("knot", "crack", "unknown"), frozenset(("crack", "unknown")), frozenset(("crack",)))


def test_the_dark_side_of_a_strip_is_not_taken_for_belt(tmp_path):
    pixels = np.full((200, 200, 3), 150, np.uint8)
    pixels[:, :120] = 30
    folder = write(tmp_path, {"a.png": pixels, "mask.png": np.full((200, 200), 255, np.uint8)})
    sample = Sample(folder / "a.png", (Label("patch", (10, 10, 50, 50)),), "a", mask_path=folder / "mask.png")
    data = TrainingData([(Dataset(("patch",), (sample,)), None)], DataCredit(source=""))
    scene = data.scenes(data.classes(STRIP, 1), STRIP, 1)[0][sample]
    assert scene.piece == (0, 0, 200, 200)
    assert set(scene.labels.ravel()) == {SOUND, BOXED}
