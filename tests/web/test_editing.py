"""What the editors refuse, keep and never tell, through the page's API."""

import io
import shutil
import zipfile
from contextlib import ExitStack

import pytest

from tests.web.shop import boards
from tests.web.workshop import STATION, Workshop, eventually

SECRET = "a broker's secret"
PARTS = "\ufeff# Order 7, oak\r\nname;length_mm;value\r\nBlock;  120;1,50\r\nRail;200;2\r\n"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("saw")).joinpath("parts.csv").write_text(PARTS, newline="")
    camera = f'camera: {{kind: rtsp, url: "rtsp://me:{SECRET}@127.0.0.1:1/"}}'
    text = STATION.replace("camera: {kind: usb}", camera) + "    cutting: {parts: parts.csv}\n"
    with ExitStack() as stack:
        yield Workshop(stack, folder, boards(0), text)


def change(shop, place, edit, settings=None, save=True):
    settings = settings or shop.api.get("settings").json()
    is_product = len(place) == 2
    value = settings["values"]["products"][place[1]] if is_product else settings["values"].get(place[0])
    revision = settings["products"][place[1]] if is_product else settings["revisions"].get(place[0], "")
    changes = [{"place": place, "value": edit(value), "revision": revision}]
    answer = shop.api.post("settings", json={"changes": changes, "save": save})
    shop.wait_until_up()
    return answer


def undo(shop):
    answer = shop.api.post("settings/undo", json={"number": shop.api.get("settings").json()["last_change"]["number"]})
    shop.wait_until_up()
    return answer


def test_a_password_is_never_shown_and_outlasts_a_change_beside_it(shop):
    assert SECRET not in shop.api.get("settings").text
    assert change(shop, ["camera"], lambda camera: camera | {"latency_ms": "300"}).json() == {"restarts": True}
    camera = shop.station.jobs.settings.camera
    assert (SECRET in camera.url.get_secret_value(), camera.latency_ms) == (True, 300)


@pytest.mark.parametrize(
    ("place", "edit", "message"),
    [
        (["gate"], lambda _: {"pin": "17", "distance_mm": "far"}, "a length like 3/8 in"),
        (["web"], lambda _: {"host": "0.0.0.0"}, "needs a password"),
        (["web"], lambda _: {"enabled": "false"}, "cannot switch itself off"),
        (["products", "pine"], lambda _: None, "at least 1"),
        (["products", "pine"], lambda pine: pine | {"rules": "../rules.yaml"}, "may name only files in"),
        (["products", "pine"], lambda pine: pine | {"model": "steel"}, "rules are for another model"),
    ],
)
def test_a_change_that_the_files_would_refuse_is_not_saved(shop, place, edit, message):
    before = shop.file.read_bytes()
    assert message in change(shop, place, edit).json()["error"]
    assert shop.file.read_bytes() == before


def test_a_text_editor_and_the_page_do_not_overwrite_each_other(shop):
    seen = shop.api.get("settings").json()
    shop.file.write_text(shop.file.read_text() + "    sensitivity: 0.1  # by hand\n")
    assert not shop.api.get("settings").json()["is_in_force"]
    assert change(shop, ["products", "pine"], lambda pine: pine | {"sensitivity": "0.5"}, seen).status_code == 409
    assert change(shop, ["units"], lambda _: "inch", seen).json() == {"restarts": False}
    assert (shop.station.product.sensitivity, shop.api.get("settings").json()["is_in_force"]) == (0.1, True)
    header = shop.api.get("history/export.csv").text
    assert "length_mm" in header and "length_in" in header
    shop.file.write_text(shop.file.read_text() + "# later\n")
    assert "undoing would lose that" in undo(shop).json()["error"]


def test_what_was_chosen_while_running_is_shown_and_goes_into_the_file(shop):
    shop.station.jobs.use_profile(shutil.copytree(shop.file.parent / "profiles/pine", shop.file.parent / "state/new"))
    assert shop.api.get("settings").json()["values"]["products"]["pine"]["profile"] == "state/new"
    change(shop, ["products", "pine"], lambda pine: pine | {"profile": "profiles/pine"}).raise_for_status()
    assert shop.station.product.profile.name == "pine"
    undo(shop).raise_for_status()
    assert (shop.station.product.profile.name, "profile: state/new" in shop.file.read_text()) == ("new", True)


def test_a_parts_file_keeps_its_form_and_takes_no_formula(shop):
    table = shop.api.get("settings/parts?product=pine").json()

    def save(row):
        form = {"product": "pine", "revision": table["revision"], "rows": [*table["rows"][:-1], row], "save": True}
        return shop.api.post("settings/parts", json=form)

    assert "as a formula" in save(["=1+1", "200", "2"]).json()["error"]
    assert "parts.csv:4: length_mm 'long' is not a length" in save(["Rail", "long", "2"]).json()["error"]
    save(["Rail; long", "8 1/4 in", "2"]).raise_for_status()
    assert (shop.file.parent / "parts.csv").read_bytes().decode() == PARTS.replace("Rail;200", '"Rail; long";8 1/4 in')
    assert shop.station.product.judge.parts[1].length_mm == pytest.approx(209.55)


def test_a_copied_product_has_files_of_its_own(shop):
    shop.api.post("settings/copy-product", json={"product": "pine", "name": "Fir: 2×4"}).raise_for_status()
    assert shop.station.jobs.settings.products["Fir: 2×4"].cutting.parts == shop.file.parent / "parts/fir-2-4.csv"
    undo(shop).raise_for_status()
    assert (shop.station.product_names, (shop.file.parent / "parts/fir-2-4.csv").exists()) == (["pine"], False)


def test_a_restored_station_that_cannot_start_is_mended_on_its_page(shop):
    with zipfile.ZipFile(io.BytesIO(shop.api.get("backup.zip").content)) as old:
        files = {name: old.read(name) for name in old.namelist()}
    files["settings/station.yaml"] += b"trigger: {pin: 27}\n"
    with zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name, data in files.items():
            new.writestr(name, data)
    shop.api.post("restore/check", content=content.getvalue()).raise_for_status()
    shop.api.post("restore/confirm").raise_for_status()
    shop.wait_until_up()
    assert "Pin 27 is in use" in shop.api.get("status").json()["notices"][0][1]
    change(shop, ["trigger"], lambda _: None).raise_for_status()
    assert eventually(lambda: shop.api.get("status").json().get("state"))["state"] == "idle"


def test_a_new_password_keeps_the_port_and_the_page_outlasts_a_recording(open_workshop):
    shop = open_workshop(boards(0))
    first, section = shop.station, {"place": ["web"], "value": {"password": SECRET}}
    section["revision"] = shop.api.get("settings").json()["revisions"]["web"]
    shop.api.post("settings", json={"changes": [section], "save": True}).raise_for_status()
    eventually(lambda: shop.operation.editor.station not in (None, first))
    assert shop.api.get("status").status_code == 401
    shop.api.post("sign-in", json={"password": SECRET}).raise_for_status()
    shop.wait_until_up()
    shop.run(1)
    shop.run_to_the_end()
    eventually(lambda: shop.api.get("status").json()["has_ended"])
    assert shop.api.get("history").json()["totals"]["passed"] == 1
