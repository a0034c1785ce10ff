"""Imports a made-up export, whose network reports each dark 32 x 32 cell. `make peers` tries the real package."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.materials import lumber
from flawline_tools.main import main

onnx = pytest.importorskip("onnx")

SIDE, CELL = 128, 32
METADATA = {"task": "detect", "names": "{0: 'sound knot', 1: 'hole'}", "imgsz": f"[{SIDE}, {SIDE}]", "stride": "32"}


def write_export(path, is_end_to_end=False, batch=1, **metadata):
    """Each cell comes twice, as candidates do. A mask is where the picture lacks red."""
    nodes, constants, outlines = [], [], metadata.get("task") == "segment"

    def add(operator, *inputs, **attributes):
        for given in inputs:
            if not isinstance(given, str):
                constants.append(onnx.numpy_helper.from_array(given, f"constant{len(constants)}"))
            inputs = [*inputs[1:], given if isinstance(given, str) else constants[-1].name]
        nodes.append(onnx.helper.make_node(operator, inputs, [f"node{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    red = add("Slice", "images", *np.array([[0], [1], [1]]))
    dark = add("Sub", np.array(0.3, np.float32), red)
    share = add("AveragePool", add("Relu", add("Sign", dark)), kernel_shape=[CELL] * 2, strides=[CELL] * 2)
    scores = add("Reshape", share, np.array([batch, 1, -1]))
    ys, xs = (np.mgrid[:4, :4].reshape(2, 1, 1, -1).repeat(batch, 1).astype(np.float32) + 0.5) * CELL
    ones = np.ones_like(xs)
    if is_end_to_end:
        rows = [xs - CELL / 2, ys - CELL / 2, xs + CELL / 2, ys + CELL / 2, scores, ones, *[ones] * outlines]
        outputs = [add("Transpose", add("Concat", *rows, axis=1), perm=[0, 2, 1])]
    else:
        once = add("Concat", xs, ys, CELL * ones, CELL * ones, 0 * ones, scores, *[ones] * outlines, axis=1)
        outputs = [add("Concat", once, once, axis=2)]
    outputs += [add("AveragePool", dark, kernel_shape=[2, 2], strides=[2, 2])] * outlines
    given = onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [batch, 3, SIDE, SIDE])
    results = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
    graph = onnx.helper.make_graph(nodes, "cells", [given], results, constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    onnx.helper.set_model_props(model, {key: value for key, value in (METADATA | metadata).items() if value})
    path.write_bytes(model.SerializeToString())
    return path


def run_import(export, *options):
    return CliRunner().invoke(main, ["import", str(export), "-o", str(export.with_name("model")), *options])


def board(height, width, *holes):
    pixels = lumber.draw(np.random.default_rng(0), 0.25 * height, 0.25 * width, 0).pixels[:height, :width].copy()
    for middle in holes:
        cv2.circle(pixels, middle, 28, (200, 30, 20), -1)
    return pixels


@pytest.mark.parametrize("task", ["detect", "segment"])
@pytest.mark.parametrize("is_end_to_end", [False, True])
def test_boxes_and_outlines_come_back_through_the_letterbox(tmp_path, task, is_end_to_end):
    result = run_import(write_export(tmp_path / "best.onnx", is_end_to_end, task=task))
    assert "sound knot, hole" in result.output
    face = inspect_picture(load_model(tmp_path / "model"), board(128, 256, (160, 32)), 0.5)
    [found], [defect] = face.findings, face.defects
    assert (found.label, found.box_px) == ("hole", (128, 0, 192, 64))
    assert defect.area_mm2 == pytest.approx(np.pi * 14**2 if task == "segment" else 32**2, rel=0.1)


def test_a_long_board_is_cut_into_windows_and_each_defect_counts_once(tmp_path):
    run_import(write_export(tmp_path / "best.onnx", task="segment"), "--picture-size", "256", "--threshold", "0.02")
    holes = [(96, along) for along in range(100, 2600, 310)]
    findings = inspect_picture(load_model(tmp_path / "model"), board(2600, 256, *holes)).findings
    assert sum(found.area_px for found in findings) == pytest.approx(len(holes) * np.pi * 28**2, rel=0.12)
    assert all(any(f.box_px[1] <= along < f.box_px[3] for f in findings) for _, along in holes)


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (b"", "cannot open it"),
        (b"not a network", "cannot open it"),
        (b"PK\x03\x04 weights", "PyTorch file"),
        ({"names": ""}, "lacks the task, classes and size"),
        ({"names": "{0: "}, "lacks the task, classes and size"),
        ({"names": "{0: 'a', 2: 'b'}"}, "class 1 has no name"),
        ({"names": "{0: 'a'}"}, "outputs are not those"),
        ({"task": "pose"}, "a model for pose"),
        ({"head": "RTDETRDecoder"}, "RT-DETR"),
        ({"batch": 2}, "batch=1"),
    ],
)
def test_other_files_are_refused(tmp_path, made, cause):
    path = tmp_path / "other.onnx"
    path.write_bytes(made) if isinstance(made, bytes) else write_export(path, **made)
    result = run_import(path)
    assert result.exit_code and f"{path}: " in result.output and cause in result.output
    assert not (tmp_path / "model").exists()
