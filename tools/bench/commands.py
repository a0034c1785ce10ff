"""Each command as a user runs it, start-up included, on a usual job and on ten times as much."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.timing import Comparison, peak_mb
from flawline.files.images import encode_image
from flawline.mqtt.settings import MqttSettings
from flawline.sim.materials import lumber, pulp, species, steel
from flawline.types import Image
from tests.soak.drain_run import fill_outbox

# The child tells its own peak: the parent's figure for it would include the parent's memory.
_RUN_AND_TELL_PEAK = """
import atexit, pathlib, runpy, sys
atexit.register(lambda: pathlib.Path("status").write_text(pathlib.Path("/proc/self/status").read_text()))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
_MATERIALS = {"lumber": lumber, "steel": steel, "pulp": pulp}
_MODELS = ("lumber", "lumber-percentile", "steel", "steel-wavelet", "pulp")
_PICTURES = 12


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory(prefix="flawline-bench-") as name:
        folder = Path(name)
        for times in (1, 10):
            _make_inputs(folder, times)
        yield _timed(folder, "flawline --help", runs=5)
        for model in _MODELS:
            material = model.split("-")[0]
            inspect = f"flawline inspect -m {model} --json --threads 1 --mm-per-px {_MATERIALS[material].MM_PER_PX}"
            yield _timed(folder, f"{inspect} {material}1/0.jpg", f"inspect one picture: {model}", runs=3)
            yield _grown(folder, f"{inspect} {material}{{}}", f"inspect {_PICTURES} pictures: {model}")
        yield _timed(folder, "flawline demo --pieces 1 --fast", "demo, from start to one board published", runs=2)
        yield _first_start(folder)
        yield _timed(folder, "flawline calibrate --simulate --yes", "calibrate the simulated camera")
        yield _grown(folder, "flawline enrol -m library{0} woods{0}", f"enrol {_PICTURES} photos")
        yield _grown(folder, "flawline identify -m library{0} --json woods1/0/0.jpg", "identify a photo among them")
        yield _grown(folder, "flawline_tools train good-only clear{} -o taught", f"teach from {_PICTURES} pictures")
        yield _grown(folder, "flawline export --state state{} -o pieces.csv", "export 2,000 pieces as CSV")
        yield _grown(folder, "flawline export --state state{} -o report.html", "report on 2,000 pieces")


def _make_inputs(folder: Path, times: int) -> None:
    random = np.random.default_rng(times)
    woods = list(species.WOODS.values())

    def save(path: str, pixels: Image) -> None:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(encode_image(pixels))

    for number in range(_PICTURES * times):
        for name, material in _MATERIALS.items():
            drawing = material.draw(random, 1088 * material.MM_PER_PX, 728 * material.MM_PER_PX)
            save(f"{name}{times}/{number}.jpg", drawing.pixels)
        save(f"clear{times}/{number}.jpg", lumber.draw(random, 100, 100, defect_count=0).pixels)
        save(f"woods{times}/{number % 4}/{number}.jpg", species.draw_end_grain(random, woods[number % 4]))
    fill_outbox(folder / f"state{times}", MqttSettings(url="mqtt://127.0.0.1"), 2000 * times)


def _run(folder: Path, command: str, **environment: str) -> tuple[float, float]:
    """Milliseconds on the clock, and megabytes."""
    started_s = time.perf_counter()
    arguments = [sys.executable, "-c", _RUN_AND_TELL_PEAK, *command.split()]
    subprocess.run(arguments, cwd=folder, env=os.environ | environment, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - started_s) * 1000, peak_mb(folder / "status")


def _timed(folder: Path, command: str, job: str | None = None, runs: int = 1) -> Comparison:
    """The best run, since the first may compile."""
    elapsed_ms, memory_mb = min(_run(folder, command) for _ in range(runs))
    return Comparison(job or command, elapsed_ms, remark=f"{memory_mb:.0f} MB")


def _first_start(folder: Path) -> Comparison:
    command = "flawline demo --pieces 1 --fast --no-web"
    elapsed_ms, memory_mb = _run(folder, command, NUMBA_CACHE_DIR=str(folder / "compiled"))
    return Comparison("demo with nothing compiled, and no page", elapsed_ms, remark=f"{memory_mb:.0f} MB")


def _grown(folder: Path, command: str, job: str) -> Comparison:
    (usual_ms, usual_mb), (large_ms, large_mb) = (_run(folder, command.format(times)) for times in (1, 10))
    return Comparison(
        job, usual_ms, remark=f"{usual_mb:.0f} MB; ten times as many: {large_ms:.0f} ms, {large_mb:.0f} MB"
    )
