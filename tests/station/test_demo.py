"""The commands as users run them, in processes of their own."""

import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.files.images import encode_image
from flawline.sim.materials.lumber import draw
from flawline.store.store import Store
from flawline.store.totals import Filter

FLAWLINE = [sys.executable, "-m", "flawline"]


def flawline(*arguments):
    return subprocess.run(
        [*FLAWLINE, *map(str, arguments)], capture_output=True, text=True, check=True, timeout=200
    ).stdout


def stored(state):
    store = Store(state)
    try:
        return store.pieces(Filter())[::-1]
    finally:
        store.close()


@pytest.mark.parametrize("options", [["--faces", "2"], ["--turn-over"]])
def test_the_demo_gives_one_record_for_both_faces(options, tmp_path):
    flawline("demo", *options, "--pieces", 2, "--fast", "--no-web", "--state", tmp_path)
    rows = flawline("export", "--state", tmp_path, "--rows", "defects")
    assert [row.verdict != "uninspected" for row in stored(tmp_path)] == [True, True]
    assert (",front," in rows, ",back," in rows) == (True, True)


@pytest.mark.parametrize("material", ["lumber", "steel", "pulp"])
def test_the_demo_judges_and_publishes_each_material(material, tmp_path):
    printed = flawline("demo", "--material", material, "--pieces", 3, "--fast", "--no-web", "--state", tmp_path)
    assert "Published 3 pieces; 0 records wait" in printed
    assert [
        piece.verdict in ("pass", "reject") and bool(piece.grade or piece.reason) for piece in stored(tmp_path)
    ] == [True] * 3


def test_pictures_on_the_belt_give_what_inspect_gives(tmp_path):
    (tmp_path / "boards").mkdir()
    random = np.random.default_rng(5)
    for name, length_mm in (("a", 700), ("b", 400)):
        board = np.pad(draw(random, length_mm, defect_count=6).pixels, ((30, 90), (40, 40), (0, 0)), constant_values=14)
        (tmp_path / f"boards/{name}.jpg").write_bytes(encode_image(board))
    flawline("demo", "--images", tmp_path / "boards", "--fast", "--no-web", "--state", tmp_path / "state")
    inspected = map(json.loads, flawline("inspect", "-m", "lumber", "--json", tmp_path / "boards").splitlines())
    pieces = stored(tmp_path / "state")
    assert [piece.length_mm for piece in pieces] == pytest.approx([700, 400], abs=1)
    assert [piece.defect_count for piece in pieces] == pytest.approx(
        [len(line["defects"]) for line in inspected], abs=1
    )


def test_the_demo_runs_in_real_time_and_a_signal_ends_it_cleanly():
    with subprocess.Popen([*FLAWLINE, "demo", "--no-web"], stdout=subprocess.PIPE, text=True) as demo:
        first_piece = next(line for line in demo.stdout if " mm " in line)
        demo.send_signal(signal.SIGTERM)
        assert "0 records wait" in demo.communicate(timeout=30)[0]
    assert first_piece.split()[0] == "1"
    assert demo.returncode == 0


def test_run_inspects_a_recording_from_a_settings_file(tmp_path):
    board = draw(np.random.default_rng(1), 300, 80, defect_count=2).pixels
    belt = np.pad(board, ((600, 600), (40, 416 - 40 - board.shape[1]), (0, 0)), constant_values=18)
    writer = cv2.VideoWriter(str(tmp_path / "belt.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (416, 400))
    for top in range(0, len(belt) - 400, 57):
        writer.write(belt[top : top + 400])
    writer.release()
    (tmp_path / "rig").mkdir()
    (tmp_path / "rig/profile.yaml").write_text("size_px: [416, 400]\nmm_per_px: 0.24\n")
    (tmp_path / "station.yaml").write_text(
        "camera: {kind: video, path: belt.avi}\nweb: {enabled: no}\nproducts:\n  pine: {profile: rig, model: lumber}\n"
    )
    flawline("run", tmp_path / "station.yaml")
    (piece,) = stored(tmp_path / "state")
    assert (piece.verdict, piece.defect_count, piece.length_mm) == ("reject", 2, pytest.approx(300, rel=0.01))


def test_bench_names_the_lowest_limit():
    printed = CliRunner().invoke(main, ["bench", "--size", "400", "400", "--seconds", "0.2"]).stdout
    *limits, fastest = (float(line.split(" m/s")[0].split()[-1]) for line in printed.splitlines()[1:])
    assert fastest == min(limits) > 0


@pytest.mark.parametrize("arguments", [["--broker", "http://x"], ["--station", "a/#"], ["--mm-per-px", "1"]])
def test_wrong_usage_exits_with_2_and_names_the_option(arguments):
    result = CliRunner().invoke(main, ["demo", *arguments])
    assert (result.exit_code, arguments[0].strip("-") in result.stderr) == (2, True)
