"""Both bundled models, through the whole pipeline, on drawn strip."""

import cv2
import numpy as np
import pytest

from flawline.inspection.stills import inspect_picture
from flawline.methods.wavelet.inspector import TABLES_NAME, Segmenter
from flawline.models.folder import load_model, read_model_files
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.sim.materials.steel import draw
from flawline_tools.datasets import Label
from flawline_tools.evaluation.matching import Outcome, figures


@pytest.fixture(scope="module", params=["steel", "steel-wavelet"])
def model(request):
    return load_model(request.param)


def measured(model, drawing):
    labels = [Label(defect.label, defect.box_px) for defect in drawing.defects]
    return figures([Outcome(labels, inspect_picture(model, drawing.pixels).findings)])


def test_a_web_of_clear_drawings_passes(model):
    random = np.random.default_rng(5)
    assert inspect_picture(model, np.vstack([draw(random, 200, 140, 0).pixels for _ in range(4)])).verdict == "pass"


def test_each_defect_of_a_frame_of_many_windows_is_found_once(model):
    result = measured(model, draw(np.random.default_rng(6), 620, 560, 40))
    assert result.recall >= 0.9
    assert result.precision >= 0.9
    if model.name == "steel":
        assert result.type_accuracy >= 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (15, 17), (33, 129), (201, 199)])
def test_any_size_of_the_harshest_picture_gives_findings_inside_it(model, shape):
    grey = np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8) * 255
    for finding in model.inspector.inspect(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), 0.001, None).findings:
        left, top, right, bottom = finding.box_px
        assert 0 <= left < right <= shape[1]
        assert 0 <= top < bottom <= shape[0]
        assert finding.mask.shape == (bottom - top, right - left)


def test_a_defect_is_still_found_in_a_picture_made_of_its_mirror_images(model):
    drawing = draw(np.random.default_rng(7), 300, 200, 8)
    for defect in drawing.defects:
        left, top, right, bottom = defect.box_px
        window = drawing.pixels[max(top - 16, 0) : bottom + 16, max(left - 16, 0) : right + 16]
        assert (
            inspect_picture(model, cv2.copyMakeBorder(window, 68, 68, 68, 68, cv2.BORDER_REFLECT)).verdict == "reject"
        )


def test_a_burnt_out_strip_does_not_pass(model):
    pixels = draw(np.random.default_rng(0), 60, 60, 0).pixels
    pixels[20:] = 255
    assert inspect_picture(model, pixels).verdict == "uninspected"


def test_tables_of_the_wrong_shape_are_refused_before_a_compiled_loop_reads_them():
    arrays = unpack_arrays(read_model_files("steel-wavelet")[1][TABLES_NAME])
    with pytest.raises(ValueError, match="leaves"):
        Segmenter.unpack(pack_arrays(arrays | {"leaves": arrays["leaves"][:1]}))
