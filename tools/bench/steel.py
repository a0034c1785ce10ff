"""Both steel models on a frame of drawn strip, from B, G, R pixels to findings."""

from collections.abc import Iterator

import numpy as np
import pywt

from bench.timing import Comparison, race
from bench.yolo import PEER_NAME, yolo_runner
from flawline.inspection.stills import inspect_picture
from flawline.methods.wavelet.haar import SCALES
from flawline.models.folder import load_model
from flawline.sim.materials.steel import MM_PER_PX, draw

_WIDTH_PX, _HEIGHT_PX = 1408, 1024
_DEFECTS = 12
_YOLO_PIXELS = 640 * 640


def comparisons() -> Iterator[Comparison]:
    frame = draw(np.random.default_rng(0), _HEIGHT_PX * MM_PER_PX, _WIDTH_PX * MM_PER_PX, _DEFECTS).pixels
    job = f"{_WIDTH_PX} x {_HEIGHT_PX} with {_DEFECTS} defects"
    grey, wavelet, network = frame[..., 0].copy(), load_model("steel-wavelet"), load_model("steel")

    times = race(
        {
            "ours": lambda: inspect_picture(wavelet, frame),
            "method": lambda: wavelet.inspector.inspect(frame, wavelet.threshold, None),
            "peer": lambda: pywt.wavedec2(grey, "haar", level=SCALES),
        }
    )
    yield Comparison(f"steel-wavelet, {job}", times["ours"], "pywt.wavedec2 alone", times["peer"], 8)
    yield Comparison("  the method alone", times["method"], "pywt.wavedec2 alone", times["peer"])

    yolo = yolo_runner()
    times = race({"ours": lambda: inspect_picture(network, frame)} | ({"peer": yolo} if yolo else {}))
    peer_ms = times["peer"] * grey.size / _YOLO_PIXELS if yolo else None
    yield Comparison(f"steel, {job}", times["ours"], f"{PEER_NAME}, for as many pixels", peer_ms, 10)
