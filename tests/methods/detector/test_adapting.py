"""Adapting `lumber` to a few drawn boards."""

import subprocess
import sys
from collections import Counter

import cv2
import numpy as np
import pytest

from flawline.errors import FlawlineError
from flawline.inspection.stills import inspect_picture
from flawline.methods.detector.adaptation.adapting import adapt
from flawline.methods.detector.adaptation.comparison import Comparison, tally
from flawline.methods.detector.adaptation.examples import Example
from flawline.methods.detector.adaptation.memory import MEMORY_NAME, Memory
from flawline.methods.detector.adapter import ADAPTER_NAME, FEATURES_NAME, Adapter, FeatureNetwork
from flawline.methods.detector.cells import PRESENCE, SIDE_GROWTH, SIDES
from flawline.methods.detector.inspector import NETWORK_NAME
from flawline.models.card import DataCredit
from flawline.models.folder import load_model, read_model_files, unsaved_model
from flawline.models.payloads import open_network
from flawline.models.soundness.record import SURFACE_NAME, SoundSurface
from flawline.models.soundness.widening import with_colours_of, with_limits_of
from flawline.sim.materials import lumber
from tests.datasets.folders import write

SIDE = 250
SOURCE = DataCredit(source="drawn boards")
WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "sklearn", "scipy", "pywt"]))
from flawline_tools.main import main
main()
"""


def board(random):
    """With a pale plug, which is no defect that `lumber` knows, and a harmless inked ring, which it takes for one."""
    pixels = lumber.draw(random, 60, 60, 0).pixels[:SIDE, :SIDE].copy()
    (x, ring_x), (y, ring_y) = random.permutation([65, 185]).tolist(), random.integers(50, 200, 2).tolist()
    radius = int(random.integers(16, 25))
    cv2.circle(pixels, (x, y), radius, (pixels[y, x] * 0.5 + (100, 112, 120)).tolist(), -1)
    cv2.circle(pixels, (ring_x, ring_y), 20, (60, 50, 50), 5)
    return pixels, [("plug", (x - radius, y - radius, x + radius, y + radius))]


def mistakes(model, pictures):
    counts = sum((tally(boxes, inspect_picture(model, pixels, 0.24)) for pixels, boxes in pictures), Counter())
    return counts["missed"] + counts["false"] + counts["misnamed"]


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """The model's folder, and what the command printed."""
    folder, random = tmp_path_factory.mktemp("adapted"), np.random.default_rng(0)
    files = {"data/classes.txt": "plug"}
    for index in range(10):
        files[f"data/images/{index}.png"], [(_, box)] = board(random)
        shares = np.r_[np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2])] / SIDE
        files[f"data/labels/{index}.txt"] = " ".join(map(str, [0, *shares]))
    write(folder, files)
    command = ["train", "detector", "data", "-o", "model", "--start-from", "lumber", "--mm-per-px", "0.24"]
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA, *command], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return folder / "model", result.stdout


def test_ten_examples_teach_a_class_and_a_harmless_mark_without_the_training_extra(adapted):
    random = np.random.default_rng(1)
    fresh = [board(random) for _ in range(20)]
    assert mistakes(load_model("lumber"), fresh) >= 30
    assert mistakes(load_model(adapted[0]), fresh) <= 4
    assert "It is better" in adapted[1] and "plug is new, from 10 examples." in adapted[1]


def test_it_still_finds_what_it_knew_and_what_has_no_name(adapted):
    random, model = np.random.default_rng(2), load_model(adapted[0])
    drawings = [lumber.draw(random, 200, 100, 3) for _ in range(12)]
    pictures = [(each.pixels, [(found.label, found.box_px) for found in each.defects]) for each in drawings]
    assert mistakes(model, pictures) <= mistakes(load_model("lumber"), pictures) + 2
    for colour in ((200, 60, 20), (30, 160, 30), (20, 20, 200), (15, 15, 15)):
        painted = cv2.circle(lumber.draw(random, 60, 60, 0).pixels, (120, 120), 20, colour, -1)
        assert inspect_picture(model, painted, 0.24).findings


def test_cracks_keep_the_extents_that_tell_them_apart(adapted):
    before, after = load_model("lumber"), load_model(adapted[0])
    pixels = lumber.draw(np.random.default_rng(5), 120, 60, 0).pixels
    for x, top, bottom in ((90, 40, 260), (112, 200, 440)):
        cv2.line(pixels, (x, top), (x + 3, bottom), (30, 40, 55), 2, cv2.LINE_AA)
    old, new = (model.inspector.raw_output(pixels) for model in (before, after))
    on_cracks = old[..., PRESENCE] > 0
    assert on_cracks.sum() >= 20 and after.card.parameters["thin"] == before.card.parameters["thin"]
    assert np.median(np.exp(SIDE_GROWTH * np.abs(new[on_cracks, SIDES] - old[on_cracks, SIDES]))) < 1.05
    assert [len(inspect_picture(model, pixels, 0.24).findings) for model in (before, after)] == [2, 2]


def test_adapting_again_keeps_the_first_and_is_not_tried_on_known_pieces(adapted):
    random = np.random.default_rng(3)
    clear = [lumber.draw(random, 60, 60, 0).pixels for _ in range(3)]
    examples = [Example(str(at), each.copy, [], is_known=True) for at, each in enumerate(clear)]
    again = adapt(*read_model_files(adapted[0]), examples, SOURCE)
    assert "no piece was left" in " ".join(again.sentences())
    assert mistakes(unsaved_model(again.card, again.payloads), [board(random) for _ in range(20)]) <= 4


@pytest.mark.parametrize(
    ("better", "worse", "outcome"), [(4, 0, "unclear"), (5, 0, "better"), (7, 3, "unclear"), (1, 8, "worse")]
)
def test_few_pieces_are_too_few_to_tell(better, worse, outcome):
    before = {str(at): Counter(missed=1) for at in range(better + worse)}
    after = {piece: Counter(found=1) if int(piece) < better else Counter(missed=1, false=1) for piece in before}
    assert Comparison(before, after).outcome == outcome


@pytest.mark.parametrize(("model", "count", "cause"), [("lumber", 2, "3 pieces"), ("pulp", 5, "can be adapted")])
def test_what_cannot_be_adapted_is_refused(model, count, cause):
    with pytest.raises(FlawlineError, match=cause):
        adapt(*read_model_files(model), [Example(str(at), list, []) for at in range(count)], SOURCE)


def test_a_widened_surface_holds_both():
    wood, other = (
        SoundSurface.model_validate_json(read_model_files(name)[1][SURFACE_NAME]) for name in ("lumber", "pulp")
    )
    both = with_colours_of(with_limits_of(wood, other), other)
    for each in (wood, other):
        assert both.material.warmth[0] <= each.material.warmth[0] <= each.material.warmth[1] <= both.material.warmth[1]
        assert both.judgeable.least_level <= each.judgeable.least_level
        assert both.judgeable.most_noise >= each.judgeable.most_noise
    assert np.greater_equal(both.colours.reaches, wood.colours.reaches).all()


def test_the_bundled_features_are_those_of_the_bundled_network():
    pixels = lumber.draw(np.random.default_rng(0), 60, 60, 1).pixels[:240, :240].copy()
    payloads = read_model_files("lumber")[1]
    [cells] = open_network(payloads[NETWORK_NAME]).run(None, {"pictures": pixels[None]})
    own_cells, features = FeatureNetwork(payloads[FEATURES_NAME])(pixels[None])
    assert np.array_equal(own_cells, cells[0])
    assert Memory.unpack(payloads[MEMORY_NAME]).features.shape[1] == features.shape[2]


def test_a_model_whose_memory_holds_no_context_is_still_adapted():
    card, payloads = read_model_files("lumber")
    memory, random = Memory.unpack(payloads[MEMORY_NAME]), np.random.default_rng(4)
    payloads[MEMORY_NAME] = Memory(memory.features[:, :131], memory.cells).pack()
    boards = [board(random) for _ in range(16)]
    examples = [Example(str(at), pixels.copy, boxes, is_known=True) for at, (pixels, boxes) in enumerate(boards[:10])]
    result = adapt(card, payloads, examples, SOURCE)
    assert len(Adapter.unpack(result.payloads[ADAPTER_NAME]).hidden_weights) == 131
    assert mistakes(unsaved_model(result.card, result.payloads), boards[10:]) <= 2
