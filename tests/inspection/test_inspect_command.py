import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.files.images import encode_image, read_image
from tests.inspection.dark_spots import save_dark_spot_model, surface

RANDOM = np.random.default_rng(0)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    (folder / "a.png").write_bytes(encode_image(surface(RANDOM, 200, 200, [(50, 80, 10)]), ".png"))
    (folder / "b.JPG").write_bytes(encode_image(surface(RANDOM, 200, 200)))
    return folder


@pytest.fixture
def inspect(spot_model):
    return lambda *arguments: CliRunner().invoke(main, ["inspect", "-m", str(spot_model), *map(str, arguments)])


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("threads", [1, 2])
def test_json_keeps_to_the_contract(inspect, photos, threads):
    result = inspect("--json", "--threads", threads, photos)
    first, second = lines(result)
    assert result.exit_code == 0
    assert (first["image"], first["verdict"], second["verdict"]) == (f"{photos}/a.png", "reject", "pass")
    assert first["defects"] == [{"class": "spot", "score": 0.9, "box_px": [40, 70, 61, 91]}]
    assert first["elapsed_ms"] > 0


def test_millimetres_come_with_a_scale(inspect, photos):
    (defect,) = lines(inspect("--json", "--mm-per-px", 0.5, photos / "a.png"))[0]["defects"]
    assert (defect["length_mm"], defect["area_mm2"]) == pytest.approx((10.5, 79), rel=0.02)
    assert "10.5 x" in inspect("--mm-per-px", 0.5, photos).stdout
    assert inspect("--mm-per-px", "nan", photos).exit_code == 2


def test_an_unreadable_file_is_named_and_the_rest_go_on(inspect, photos, tmp_path):
    (photos / "aa.jpg").write_text("not a picture")
    (tmp_path / "empty").mkdir()
    result = inspect("--json", photos, tmp_path / "missing.png", tmp_path / "empty")
    assert result.exit_code == 1
    assert [line["verdict"] for line in lines(result)] == [
        "reject",
        "uninspected",
        "pass",
        "uninspected",
        "uninspected",
    ]
    assert all(name in result.stderr for name in ("aa.jpg", "missing.png", "empty"))


def test_masks_and_overlays_replace_neither_inputs_nor_each_other(inspect, photos, tmp_path):
    (photos / "a.jpg").write_bytes((photos / "b.JPG").read_bytes())
    inspect("--masks", tmp_path / "m", "--overlay", tmp_path / "o", photos)
    assert sorted(file.name for file in (tmp_path / "o").iterdir()) == ["a-2.jpg", "a.jpg", "b.jpg"]
    assert read_image(tmp_path / "m/a-2.png")[80, 50, 0] == 255
    assert not read_image(tmp_path / "m/b.png").any()
    assert inspect("--masks", photos, photos).exit_code == 2


def test_a_video_gives_a_line_for_each_frame_whatever_its_name(inspect, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (160, 120))
    for number in range(20):
        writer.write(surface(RANDOM, 120, 160, [(80, 60, 9)] * (number == 1)))
    writer.release()
    video = (tmp_path / "v.avi").rename(tmp_path / os.fsdecode(b"\xe5.AVI"))
    found = lines(inspect("--json", tmp_path))
    assert [(line["frame"], line["verdict"]) for line in found[:3]] == [(0, "pass"), (1, "reject"), (2, "pass")]
    assert inspect(tmp_path).exit_code == 0
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    assert "cut short" in inspect(tmp_path).stderr


def test_pulp_asks_for_a_scale(photos):
    result = CliRunner().invoke(main, ["inspect", "-m", "pulp", str(photos)])
    assert result.exit_code == 2
    assert "--mm-per-px" in result.stderr


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from flawline.cli.main import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "cv2", "pydantic"} & set(loaded)


def test_a_second_run_leaves_out_its_own_results(inspect, photos, monkeypatch):
    monkeypatch.chdir(photos)
    for _ in range(2):
        assert len(lines(inspect("--json", "--overlay", "marked", "--masks", photos / "m", "."))) == 2


@pytest.fixture
def inspect_scaled(inspect, tmp_path):
    save_dark_spot_model(tmp_path / "scaled", mm_per_px=0.5)
    return lambda *arguments: inspect("-m", tmp_path / "scaled", "--json", *arguments)


def test_an_assumed_scale_is_told_once_and_stays_out_of_the_results(inspect_scaled, inspect, photos):
    result = inspect_scaled(photos)
    assert result.stderr.count("--mm-per-px") == 1
    assert "a.png 100 mm wide" in result.stderr
    assert "_mm" not in result.stdout
    assert not inspect_scaled("--mm-per-px", 0.5, photos).stderr + inspect(photos).stderr


def test_a_picture_that_its_scale_shrinks_to_little_does_not_pass(inspect_scaled, photos):
    (line,) = lines(inspect_scaled("--mm-per-px", 0.05, photos / "b.JPG"))
    assert (line["verdict"], "only 10 mm across" in line["reason"]) == ("uninspected", True)
    (photos / "long.png").write_bytes(encode_image(surface(RANDOM, 2500, 400), ".png"))
    assert lines(inspect_scaled("--mm-per-px", 0.15, photos / "long.png"))[0]["verdict"] == "pass"


def test_a_decimal_comma_in_the_scale_is_explained(inspect, photos):
    assert "decimal point" in inspect("--mm-per-px", "0,24", photos).stderr


def test_every_file_of_a_folder_is_inspected_or_named(inspect, photos, tmp_path):
    spotted = (photos / "a.png").read_bytes()
    for name in ("c.jfif", "no-extension", "../away/d.png"):
        (photos / name).parent.mkdir(exist_ok=True)
        (photos / name).write_bytes(spotted)
    (photos / "linked").symlink_to(tmp_path / "away")
    (tmp_path / "away" / "back").symlink_to(photos)
    (photos / "notes.txt").write_text("Lot 7")
    (photos / "order.xyz").write_bytes(bytes(range(256)))
    result = inspect("--json", photos)
    rejected = [os.path.relpath(line["image"], photos) for line in lines(result) if line["verdict"] == "reject"]
    assert (rejected, result.exit_code) == (["a.png", "c.jfif", "linked/d.png", "no-extension"], 0)
    assert f"Left out, as neither pictures nor videos: {photos}/notes.txt, {photos}/order.xyz." in result.stderr
    (photos / "e.nef").write_bytes(bytes(100))
    (photos / "f.jpg").symlink_to(tmp_path / "gone.jpg")
    assert [line["verdict"] for line in lines(inspect("--json", photos))].count("uninspected") == 2


def test_each_page_of_a_raw_stack_gives_a_line(inspect, tmp_path):
    stack = [surface(RANDOM, 200, 200, spots)[..., 0].astype(np.uint16) * 16 for spots in ([], [(50, 80, 10)])]
    cv2.imwritemulti(str(tmp_path / "stack.tif"), stack)
    result = lines(inspect("--json", "--bits", 12, tmp_path / "stack.tif"))
    assert [(line["frame"], line["verdict"]) for line in result] == [(0, "pass"), (1, "reject")]


@pytest.mark.parametrize(("option", "name"), [("--overlay", "b.jpg"), ("--masks", "b.png")])
def test_results_replace_only_unedited_results(inspect, photos, tmp_path, option, name):
    assert [inspect(option, tmp_path / "out", photos).exit_code for _ in range(2)] == [0, 0]
    assert read_image(tmp_path / "out" / name).shape == (200, 200, 3)
    for mine in ((tmp_path / "out" / name).read_bytes() + b"edited", (photos / "b.JPG").read_bytes()):
        (tmp_path / "out" / name).write_bytes(mine)
        assert "would be replaced" in inspect(option, tmp_path / "out", photos).stderr
        assert (tmp_path / "out" / name).read_bytes() == mine
