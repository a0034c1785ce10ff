"""What version 0.1.0 stored still opens whole. Later versions may add to an answer, but not lose or change any."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from tests.mqtt.brokers import mosquitto  # noqa: F401

SAMPLES = Path(__file__).parent / "v1"
ANSWERS = SAMPLES / "answers"
METHODS = ("percentile", "wavelet", "filters", "detector", "strip", "good-only", "classifier")
SCALES = {"percentile": 0.24, "detector": 0.24, "filters": 1 / 15, "good-only": 0.5}
STATION_FILES = ("station", "pi-conveyor", "jetson-strip", "sheet-rig", "usb-camera")
ROWS = ("pieces", "defects", "lots", "identifications")
RENAMED = {"marks": "annotations"}  # keys of the page's API, which only the page itself reads

# For what is computed anew: networks round differently from one processor and runtime to the next.
TOLERANCES = {
    "score": {"abs": 0.05},
    "box_px": {"abs": 3},
    "length_mm": {"rel": 0.1},
    "width_mm": {"rel": 0.1},
    "area_mm2": {"rel": 0.15},
}


def copy_samples(folder):
    shutil.copytree(SAMPLES, folder, ignore=shutil.ignore_patterns("answers"))
    # A copy loses the date of a watched picture.
    os.utime(folder / "inbox/knotty.png", (1_700_000_000, 1_700_000_000))
    return folder


@pytest.fixture
def samples(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.chdir(copy_samples(tmp_path / "v1"))
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield Path.cwd()
    time.tzset()


def answer(name):
    return json.loads((ANSWERS / f"{name}.json").read_text("utf-8"))


def assert_holds(found, released, tolerances=None, path=("answer",)):
    tolerances = tolerances or {}
    if isinstance(released, dict):
        for key, value in released.items():
            name = RENAMED.get(key, key)
            assert name in found, (*path, name)
            assert_holds(found[name], value, tolerances, (*path, name))
    elif path[-1] in tolerances:
        assert found == pytest.approx(released, **tolerances[path[-1]]), path
    elif isinstance(released, list):
        assert len(found) == len(released), path
        for index, value in enumerate(released):
            assert_holds(found[index], value, tolerances, (*path, index))
    else:
        assert found == (pytest.approx(released) if isinstance(released, float) else released), path


def decode(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def released_picture(name):
    return decode((ANSWERS / "pictures" / name).read_bytes())


def middle_colour(picture):
    height, width = picture.shape[:2]
    return np.median(picture[height // 4 : -height // 4, width // 4 : -width // 4], axis=(0, 1))


def assert_same_picture(content, name):
    found, released = decode(content), released_picture(name)
    assert found.shape == released.shape, name
    assert cv2.absdiff(found, released).mean() < 2, name


def flawline(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def inspect(method):
    scale = ("--mm-per-px", SCALES[method]) if method in SCALES else ()
    line = json.loads(flawline("inspect", "-m", f"models/{method}", "--json", *scale, f"pictures/{method}.png"))
    return line | {"defects": sorted(line["defects"], key=lambda defect: defect["box_px"])}


def eventually(ask):
    deadline_s = time.monotonic() + 60
    while not (found := ask()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return found


@contextmanager
def running_station(folder, broker):
    """The page's API of `flawline run`, on the sample's station file with the test's broker in it."""
    settings = folder / "station.yaml"
    settings.write_text(settings.read_text().replace("mqtt://broker.example:1883", broker.url))
    command = [sys.executable, "-m", "flawline", "run", settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next((line.split()[-1] for line in process.stdout if "http://127.0.0.1" in line), None)
            assert url, "the station did not start"
            options = {"headers": {"X-Flawline": "1"}, "trust_env": False, "timeout": 60}
            with httpx.Client(base_url=f"{url}api/", **options) as api:
                yield SimpleNamespace(
                    get=lambda path: api.get(path).raise_for_status(),
                    post=lambda path, **form: api.post(path, json=form).raise_for_status(),
                )
        finally:
            process.terminate()


@pytest.mark.parametrize("method", METHODS)
def test_a_model_finds_what_it_found(samples, method):
    assert_holds(inspect(method), answer(f"inspect-{method}"), TOLERANCES)


def test_the_species_library_names_the_wood_that_it_named(samples):
    found = json.loads(flawline("identify", "-m", "state/species", "--json", "pictures/end-grain.png"))
    released = answer("identify")
    assert found["species"] == released["species"]
    assert found["candidates"][0]["reference"] == released["candidates"][0]["reference"]  # scores are on a new scale
    assert {each["species"] for each in found["candidates"]} == {each["species"] for each in released["candidates"]}


@pytest.mark.parametrize("rows", ROWS)
def test_the_export_gives_the_rows_that_it_gave(samples, rows):
    found = table(flawline("export", "--state", "state", "--rows", rows))
    assert_holds(found, table((ANSWERS / f"export-{rows}.csv").read_text("utf-8")))


@pytest.mark.parametrize("name", STATION_FILES)
def test_a_station_file_is_read_and_leads_to_its_state_folder(samples, name):
    assert len(table(flawline("export", f"{name}.yaml"))) == len(answer("pieces"))


def test_a_station_goes_on_where_the_released_one_stopped(samples, mosquitto):  # noqa: F811
    """One test with several steps, since a station takes seconds to start."""
    listener = mosquitto.listen()
    with running_station(samples, mosquitto) as page:
        check_waiting_messages_arrive(listener)
        check_history_pieces_and_annotations(page)
        check_species_and_specimens(page)
        check_choices_and_tally(page)
        check_a_new_piece_is_judged_alike(page, samples)
        check_the_other_products(page)


def check_waiting_messages_arrive(listener):
    for kind, released in answer("messages").items():
        assert_holds(listener.wait_for(kind, len(released))[: len(released)], released, path=(kind,))
    for topic, name in answer("picture-messages").items():
        assert_same_picture(eventually(lambda topic=topic: listener.payloads(topic))[0], name)


def check_history_pieces_and_annotations(page):
    history, released = page.get("history").json(), answer("history")
    alarms = released.pop("alarms")
    assert_holds(history["alarms"][-len(alarms) :], alarms)
    assert_holds(history, released)
    for piece in answer("pieces"):
        assert_holds(page.get(f"pieces/{piece['id']}").json(), piece)
    for path, name in answer("page-pictures").items():
        assert_same_picture(page.get(path).content, name)


def check_species_and_specimens(page):
    species = [[each["name"], each["photos"]] for each in page.get("library").json()["species"]]
    found = {"species": species, "specimens": page.get("specimens").json()["specimens"]}
    assert_holds(found, answer("species"))
    for _, photos in found["species"]:
        for photo in photos:
            stored = SAMPLES / f"state/species/photos/{photo['id']}.jpg"
            assert page.get(f"library/photos/{photo['id']}.jpg?full=true").content == stored.read_bytes()
    (report,) = SAMPLES.glob("state/specimens/*/report.html")
    path = f"specimens/{found['specimens'][0]['id']}"
    assert page.get(f"{path}/report.html").content == report.read_bytes()
    assert page.get(f"{path}/photos/0.jpg?full=true").content == report.with_name("photo1.jpg").read_bytes()
    assert page.post(path, lot="L-2", reason="misread").json()["declaration"] == "disagrees"
    assert "lot: L-1 → L-2" in page.get(f"{path}/report.html").text


def check_choices_and_tally(page):
    assert_holds(page.get("status").json(), answer("status"))


def check_a_new_piece_is_judged_alike(page, folder):
    """By the stored profile, model, rules and parts. The picture that was taken before is not taken again."""
    last = answer("pieces")[-1]
    shutil.copy2(folder / "inbox/knotty.png", folder / "again.png").rename(folder / "inbox/again.png")
    (row,) = eventually(
        lambda: [row for row in page.get("history/pieces").json()["pieces"] if row["seq"] > last["seq"]]
    )
    piece = page.get(f"pieces/{row['id']}").json()
    assert (piece["file"], piece["seq"]) == ("again.png", last["seq"] + 1)
    same = ("series", "product", "lot", "supplier", "model", "profile", "verdict", "grade")
    assert_holds(piece, {key: last[key] for key in same})
    sizes = [{key: defect[key] for key in ("class", "length_mm", "area_mm2")} for defect in last["defects"]]
    assert_holds(piece["defects"], sizes, TOLERANCES)
    assert (piece["cuts"][0]["part"], piece["cuts"][0]["value"]) == (last["cuts"][0]["part"], last["cuts"][0]["value"])
    corrected = decode(page.get(f"pieces/{row['id']}/sections/0.jpg").content)  # the raw frame has a colour cast
    assert middle_colour(corrected) == pytest.approx(middle_colour(released_picture("piece-5-section-0.jpg")), abs=5)


def check_the_other_products(page):
    for name, released in answer("products").items():
        page.post("product", name=name)
        assert_holds(page.get("status").json(), released["status"])
        assert page.get("teach").json()["can_roll_back"] == released["can_roll_back"]
