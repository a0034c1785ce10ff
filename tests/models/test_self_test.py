import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from flawline.errors import InputError
from flawline.methods.detector import cells
from flawline.models.folder import bundled_models, find_model, load_model, read_model_files, save_model
from flawline.models.payloads import pack_arrays, unpack_arrays

FORMAT_1 = Path(__file__).parents[1] / "released/v1/models"


def rewrite(folder, name, change):
    """Change a payload and its hash, so that only the self-test can object."""
    content = change((folder / name).read_bytes())
    card = json.loads((folder / "model.json").read_text())
    card["payloads"][name] = hashlib.sha256(content).hexdigest()
    (folder / name).write_bytes(content)
    (folder / "model.json").write_text(json.dumps(card))


def with_last_step(operator, channels, value, otherwise):
    def change(payload):
        onnx = pytest.importorskip("onnx")
        network = onnx.load_from_string(payload)
        graph, output = network.graph, network.graph.output[0]
        operand = np.full(output.type.tensor_type.shape.dim[-1].dim_value, otherwise, np.float32)
        operand[channels] = value
        graph.initializer.append(onnx.numpy_helper.from_array(operand, "operand"))
        graph.node.append(onnx.helper.make_node(operator, [output.name, "operand"], ["tampered"]))
        output.name = "tampered"
        return network.SerializeToString()

    return "network.onnx", change


def with_arrays(name, change):
    def repack(payload):
        arrays = unpack_arrays(payload)
        return pack_arrays(arrays | change(arrays))

    return name, repack


def without_odds(arrays):
    tables = arrays["region_tables"].copy()
    tables[..., 0] = tables[..., 0].min()
    return {"region_tables": tables}


ERASE = {
    "detector": with_last_step("Min", cells.FIT, -3.6, np.inf),  # format 1 has its heat in that channel
    "strip": with_last_step("Min", cells.FIT, -2.8, np.inf),
    "percentile": with_arrays("tables.npz", without_odds),
    "wavelet": with_arrays(
        "tables.npz", lambda arrays: {"needed": np.full_like(arrays["needed"], np.iinfo(arrays["needed"].dtype).max)}
    ),
    "filters": with_arrays(
        "filters.npz",
        lambda arrays: {"output_biases": np.append(arrays["output_biases"][:-1], np.float32(99))},
    ),
    "good-only": with_arrays(
        "surface.npz", lambda arrays: {key: arrays[key] - 999 for key in arrays if "offset" in key}
    ),
}


def copy_with_findings_only(name, tmp_path):
    folder = shutil.copytree(find_model(name), tmp_path / name)
    stored = unpack_arrays((folder / "self_test.npz").read_bytes())
    kept = {key: array for key, array in stored.items() if key.startswith(("picture", "findings"))}
    rewrite(folder, "self_test.npz", lambda _: pack_arrays(kept))
    return folder


def assert_refused(folder, tampering):
    load_model(folder)
    rewrite(folder, *tampering)
    with pytest.raises(InputError, match="fails its self-test"):
        load_model(folder)


@pytest.mark.parametrize("name", bundled_models())
def test_findings_alone_show_erased_detections(name, tmp_path):
    assert_refused(copy_with_findings_only(name, tmp_path), ERASE[read_model_files(name)[0].method])


@pytest.mark.parametrize(
    ("name", "tampering"),
    [("lumber", with_last_step("Mul", cells.CLASSES, -1, 1)), ("steel", with_last_step("Add", cells.SIDES, 4, 0))],
    ids=["classes", "boxes"],
)
def test_findings_alone_show_changed_ones(name, tampering, tmp_path):
    assert_refused(copy_with_findings_only(name, tmp_path), tampering)


@pytest.mark.parametrize("method", ERASE)
def test_the_raw_outputs_of_format_1_show_erased_detections(method, tmp_path):
    assert_refused(shutil.copytree(FORMAT_1 / method, tmp_path / method), ERASE[method])


@pytest.mark.parametrize("method", [*ERASE, "classifier"])
def test_every_method_is_saved_with_findings(method, tmp_path):
    save_model(tmp_path, *read_model_files(FORMAT_1 / method))
    assert json.loads(unpack_arrays((tmp_path / "self_test.npz").read_bytes())["findings0"].item())["findings"]


@pytest.mark.parametrize("name", ["lumber", "steel"])
def test_outputs_that_are_one_int8_step_off_pass(name, tmp_path):
    folder = shutil.copytree(find_model(name), tmp_path / name)
    rewrite(folder, *with_last_step("Add", np.s_[::2], 0.1, -0.1))
    assert load_model(folder).name == name


def test_a_user_may_rename_classes_and_move_the_threshold(tmp_path):
    card = shutil.copytree(find_model("lumber"), tmp_path / "own") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"classes": list("abcdefghijk"), "threshold": 0.99}))
    assert load_model(card.parent).card.classes[0] == "a"
