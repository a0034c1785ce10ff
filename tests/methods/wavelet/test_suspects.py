import cv2
import numpy as np

from flawline.imaging.masks import paint_mask
from flawline.models.folder import load_model
from flawline.sim.materials import steel
from flawline.types import Finding


def test_outlines_are_the_labels_that_fusing_the_whole_picture_gives():
    inspector, pixels = load_model("steel-wavelet").inspector, steel.draw(np.random.default_rng(0), 151, 99, 5).pixels
    suspects, (height, width) = inspector.suspects(pixels), pixels.shape[:2]
    outlines = [Finding("", 0, *suspects.outline(index)) for index in np.flatnonzero(suspects.odds() > -1)]
    fused = inspector.segment(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))[1]
    finest, regions = (np.kron(fused[scale], np.ones((2 << scale,) * 2))[:height, :width] > 0 for scale in (0, 2))
    parts = cv2.connectedComponents(regions.view(np.uint8))[1]
    painted = paint_mask(outlines, height, width)
    assert len(outlines) >= 3
    assert np.array_equal(painted, finest & np.isin(parts, parts[painted]))
