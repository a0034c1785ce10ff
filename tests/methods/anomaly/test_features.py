import cv2
import numpy as np

from flawline.methods.anomaly import features as cells
from tests.methods.anomaly.cloth import cloth


def test_the_finest_octave_agrees_with_opencv():
    image = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    features, light = cells.cell_features(image), cells.log_light(image)
    for plane, orders in zip(features[cells.GRAIN], ((2, 0), (0, 2), (1, 1), (1, 0), (0, 1)), strict=False):
        sizes = np.abs(cv2.Sobel(light, -1, *orders, ksize=3, scale=0.25))
        np.testing.assert_allclose(plane, np.log(sizes.reshape(3, 8, 5, 8).mean(axis=(1, 3)) + 0.01), atol=1e-4)
    contrast = (cv2.GaussianBlur(light, (5, 5), 1) - cv2.blur(light, (9, 9))).reshape(3, 8, 5, 8)
    peaks = np.array([contrast.max(axis=(1, 3)), -contrast.min(axis=(1, 3))])
    np.testing.assert_allclose(features[:2], np.arcsinh(10 * peaks), atol=1e-4)


def test_a_window_with_its_context_sees_what_the_whole_picture_does():
    image, margin = cloth(np.random.default_rng(0), 512), cells.REACH_PX // cells.CELL_PX
    whole, window = cells.cell_features(image), cells.cell_features(image[128:384])
    np.testing.assert_allclose(window[:, margin:-margin], whole[:, 16 + margin : 48 - margin], atol=0.02)
