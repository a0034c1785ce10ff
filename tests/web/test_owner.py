"""From a box to graded boards, and every change after that, with no file edited by hand."""

import io
import re
import stat

import openpyxl
import pytest
from playwright.sync_api import expect

from flawline.hardware import wiring
from flawline.hardware.discovery import FoundCamera
from flawline.web import first_start
from tests.mqtt.brokers import mosquitto  # noqa: F401
from tests.web.shop import assert_fits_the_screen, boards, press
from tests.web.workshop import STATION

pytestmark = pytest.mark.browser


def open_tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name, exact=True).click()
    expect(page.locator(".tabs [aria-current]")).to_have_text(name)


def save(page):
    """Returns what the review said."""
    press(page, "Review and save")
    review = page.locator("dialog.review").inner_text()
    press(page, "Save")
    expect(page.locator(".toast")).to_have_text("Saved.")
    page.evaluate("document.querySelector('.toast')?.remove()")  # a click would wait for one that has gone by itself
    return review


def choose_file(page, button, name, content):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_the_guide_leads_a_phone_from_a_code_to_a_graded_board(open_workshop, visit, monkeypatch, capsys):
    shop = open_workshop(boards(0) * 500, text=None)
    monkeypatch.setattr(first_start, "find_cameras", lambda: [FoundCamera("Webcam", {"kind": "usb"})])
    monkeypatch.setitem(wiring._CAMERAS, "usb", shop.camera_for_the_guide)
    assert [shop.api.get(path).status_code for path in ("status", "first-start", "set-up")] == [401] * 3
    page = visit(shop, "", "phone")
    page.get_by_label("Password").fill(re.search(r"code (\S+)", capsys.readouterr().out)[1])
    press(page, "Sign in")
    press(page, "Webcam")
    expect(page.locator(".view img")).to_be_visible()
    press(page, "Turn the picture")
    expect(page.get_by_role("button", name="Turn the picture")).to_be_enabled()
    press(page, "Next")
    page.get_by_label("Softwood boards").check()
    press(page, "Next")
    page.get_by_label("Inches").check()
    press(page, "Next")
    expect(page.get_by_label("Fastest belt speed in ft/min")).to_have_value("98.4")
    page.reload()
    press(page, "Start calibration")
    for number in range(1, 7):
        expect(page.locator("main h2")).to_contain_text(f"Step {number} of 6")
        if number == 2:
            page.get_by_label("Length of the line").fill("59")
            press(page, "Measure")
            expect(page.locator(".note")).to_contain_text("9.99 times larger")
            page.get_by_label("Length of the line").fill("5 29/32")
        assert_fits_the_screen(page)
        press(page, "Measure")
    press(page, "Save and use")
    expect(page.locator(".verdict")).to_contain_text("Run one past the camera")
    record = shop.run(3)[-1]
    assert (record.grade, record.width_mm) == ("A", pytest.approx(100, abs=1))
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"PassGradeA.* 11 \d+/\d+″ × 3 \d+/\d+″"))
    assert all(line in shop.file.read_text() for line in ("units: inch", "belt_moves: right"))
    assert stat.S_IMODE(shop.file.stat().st_mode) == 0o600


def test_grades_parts_and_products_are_edited_previewed_and_undone(open_workshop, visit):
    shop = open_workshop(boards(0, 3, 0, 0, 0))
    _, knotty = shop.run(2)
    page = visit(shop, "settings", "phone")
    expect(page.locator(".rules").first).to_contain_text("Live knot: none larger than 15 mm plus 10% of the width")
    for _ in range(3):
        press(page, "Remove the grade")
    press(page, "Add a rule")
    page.get_by_label("The rule limits").select_option("largest")
    page.get_by_label("Largest allowed (mm)").fill("a bit")
    page.get_by_role("dialog").get_by_label("All", exact=True).check()
    press(page, "Done")
    page.get_by_label("Verdict").select_option("pass")
    press(page, "Review and save")
    expect(page.get_by_role("alert").last).to_contain_text("Grade D, rule 1: 'a bit' is not a length")
    press(page, "Edit")
    page.get_by_label("Largest allowed (mm)").fill("1/8 in")
    press(page, "Done")
    press(page, "Add a rule")
    page.get_by_label("The rule limits").select_option("width_at_least")
    expect(page.get_by_role("dialog").get_by_label("All", exact=True)).to_be_hidden()
    page.get_by_label("Least width (mm)").fill("9 cm")
    press(page, "Done")
    expect(page.locator(".rules")).to_contain_text("At least 9 cm wide")
    assert_fits_the_screen(page)
    review = save(page)
    assert re.search(rf"Piece 2\s+\w+\s+{knotty.grade}\s+→\s+Reject.*allows 3.2 mm", review, re.S)
    assert shop.file.read_text() == STATION.replace("softwood", "rules/pine.yaml")
    assert "# Pin knots and specks" in (shop.file.parent / "rules/pine.yaml").read_text()
    assert shop.run(1)[0].grade == "D"
    press(page, "Undo")
    expect(page.locator(".grade-card")).to_have_count(4)
    assert shop.file.read_text() == STATION

    open_tab(page, "Parts")
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["Order 7"], ["Name", "Length (in)", "Qty"], ["Block", "4 1/2", 10]):
        workbook.active.append(row)
    workbook.save(content)
    choose_file(page, "Upload a spreadsheet", "order.xlsx", content.getvalue())
    expect(page.get_by_label("Length (mm), row 1")).to_have_value("4 1/2 in")
    page.get_by_label("Length (mm), row 1").fill("120")
    assert_fits_the_screen(page)
    assert re.search(r"Parts\s+0\s+[1-9]", save(page))
    assert [(cut.part, cut.end_mm - cut.start_mm) for cut in shop.run(1)[0].cuts] == [("Block", 120)] * 2

    other = visit(shop, "settings?tab=parts")
    other.get_by_label("Qty, row 1").fill("20")
    page.get_by_label("Qty, row 1").fill("3")
    save(page)
    press(other, "Review and save")
    expect(other.get_by_role("alert").last).to_contain_text("Someone else has changed this")
    assert shop.api.get("status").json()["parts"] == [{"name": "Block", "length_mm": 120, "quantity": 3, "made": 2}]

    open_tab(page, "Products")
    page.get_by_label("Saw kerf").fill("1/8 in")
    save(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    press(page, "Import")
    page.get_by_label("Exported product").set_input_files(download.value.path())
    page.get_by_label("Name here").fill("<b>spruce")
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(page.locator("main h2")).to_have_text("<b>spruce")
    shop.api.post("product", json={"name": "<b>spruce"}).raise_for_status()
    assert shop.station.product.settings.cutting.kerf_mm == pytest.approx(3.175)
    assert shop.station.product.judge.parts_file.name == "b-spruce.csv"


def test_gate_and_broker_restart_the_station_and_a_backup_brings_all_back(open_workshop, visit, mosquitto):  # noqa: F811
    shop = open_workshop(boards(0, 0, 0))
    shop.run(1)
    page = visit(shop, "settings?tab=backup")
    with page.expect_download() as backup:
        page.get_by_role("link", name="Download a backup").click()

    open_tab(page, "Gate and devices")
    page.get_by_label("Reject gate").check()
    page.get_by_label(re.compile("^Pin")).first.fill("17")
    page.get_by_label("Distance from the camera").fill("1 ft")
    assert "The gate is too near the camera" in save(page)
    assert shop.file.read_text() == f"{STATION}gate:\n  pin: 17\n  distance_mm: 1 ft\n"
    assert shop.station.jobs.settings.gate.distance_mm == pytest.approx(304.8)

    page.get_by_label("Button or photo-eye").check()
    page.locator("fieldset", has_text="Button or photo-eye").get_by_label(re.compile("^Pin")).fill("27")
    press(page, "Review and save")
    press(page, "Save")
    expect(page.locator(".note.reject")).to_contain_text("so it was undone. Pin 27 is in use")
    assert "trigger" not in shop.file.read_text()

    listener = mosquitto.listen()
    open_tab(page, "Broker")
    page.get_by_label("Send records to a broker").check()
    page.get_by_label("Broker's address").fill(mosquitto.url)
    assert "accepts the connection" in save(page)
    (record,) = shop.run(1)
    assert listener.wait_for("piece", 1)[-1]["station"] == record.station

    open_tab(page, "Backup")
    choose_file(page, "Choose a backup", "cut.zip", backup.value.path().read_bytes()[:-100])
    expect(page.locator(".toast")).to_contain_text("cut.zip: damaged")
    choose_file(page, "Choose a backup", "saw.zip", backup.value.path().read_bytes())
    expect(page.get_by_role("dialog")).to_contain_text("1 piece, with settings")
    press(page, "Restore")
    expect(page.locator(".verdict")).to_contain_text("No piece has come since the start")
    expect(page.locator(".recent button")).to_have_count(0)
    assert shop.file.read_text() == STATION
    assert shop.api.get("history").json()["totals"]["pieces"] == 1
