"""The peer: YOLO26n at 640 px, exported by ultralytics in a throwaway environment and run by our ONNX Runtime."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.timing import race
from flawline.models.payloads import open_network

PEER_NAME = "YOLO26n at 640, network alone"
PEERS_FOLDER = Path("build/peers")
_NETWORK_PATH = PEERS_FOLDER / "yolo26n.onnx"
# These borrow our torch and onnx: their own dependencies would bring a second torch, and CUDA with it.
_BARE_PACKAGES = ("ultralytics>=8.4,<8.5", "torchvision", "onnxslim")
_OTHER_PACKAGES = ("matplotlib", "psutil", "pyyaml", "requests", "colorama")
# The weights are random: they do not change the time, and need no download.
_EXPORT = """
from ultralytics import YOLO, settings
settings.update(sync=False)
YOLO("yolo26n.yaml").export(format="onnx", imgsz=640, opset=17, simplify=True, device="cpu")
"""


def yolo_runner() -> Callable[[], object] | None:
    """One pass of the network on one thread, for `race`; None until `make peers` has exported it."""
    if not _NETWORK_PATH.is_file():
        return None
    session = open_network(_NETWORK_PATH.read_bytes())
    feed = {session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, 640, 640), np.float32)}
    return lambda: session.run(None, feed)


def run_with_ultralytics(program: str) -> None:
    """Ultralytics is under the AGPL, so it gets a folder of its own and only ever runs in another process."""
    packages = (PEERS_FOLDER / "packages").resolve()
    settings = (PEERS_FOLDER / "settings").resolve()
    settings.mkdir(parents=True, exist_ok=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(packages)]
    if not (packages / "colorama").is_dir():
        subprocess.run([*install, "--no-deps", *_BARE_PACKAGES], check=True)
        subprocess.run([*install, *_OTHER_PACKAGES], check=True)
    environment = os.environ | {
        "PYTHONPATH": str(packages),
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(settings),
    }
    subprocess.run([sys.executable, "-c", program], check=True, cwd=PEERS_FOLDER, env=environment)


if __name__ == "__main__":
    if not _NETWORK_PATH.is_file():
        run_with_ultralytics(_EXPORT)
    if runner := yolo_runner():
        print(f"{PEER_NAME}: {race({PEER_NAME: runner})[PEER_NAME]:.1f} ms on one thread")
