"""The page never shows what is no longer so, or a number that reads as another."""

import csv
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from flawline.errors import DeviceError
from flawline.station.web_settings import WebSettings
from flawline.store import recorder
from flawline.web.app import serve_page
from tests.web.shop import assert_fits_the_screen, boards, press

pytestmark = pytest.mark.browser

PASSWORD = "dovetail joint"


def height_px(locator):
    return locator.first.evaluate("element => parseFloat(getComputedStyle(element).fontSize)")


def test_live_keeps_no_green_pass_when_the_store_or_the_camera_fails(open_shop, visit, monkeypatch):
    shop = open_shop(boards(0, 3, 0, 0))
    shop.run(1)
    page = visit(shop, viewport={"width": 1920, "height": 1080})
    verdict = page.locator(".verdict")
    expect(verdict).to_contain_text("Piece 1")
    expect(verdict).to_have_class("verdict pass")
    assert min(height_px(page.locator(part)) for part in (".verdict b", ".verdict p", ".cut-list b")) >= 50
    page.set_viewport_size({"width": 360, "height": 740})
    lengths = [f"{cut.end_mm - cut.start_mm:g} mm" for cut in shop.records[0].cuts]
    expect(page.locator(".cut-list b")).to_have_text(lengths)
    assert page.locator(".cut-list li").evaluate_all("all => all.every((one) => one.scrollWidth <= one.clientWidth)")

    def fail(*_, **__):
        raise DeviceError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(shop.station.reporter.store.database, "_connection", fail)
        while len(shop.station.verdicts.newest_first) < 2:
            shop.station.step()
        expect(verdict).to_contain_text(re.compile("Disk trouble.*not being recorded.*grade [B-D]"))  # the first was A
        expect(page.locator(".recent button")).to_have_count(2)

    shop.rig.camera.fault = "unplugged"
    for _ in range(3):
        shop.station.step()
    expect(verdict).to_contain_text("Camera fault")
    expect(page.locator(".caption")).to_contain_text("Not live")
    page.context.set_offline(True)
    expect(verdict).to_contain_text("No contact")


def test_history_keeps_its_place_and_its_files_agree_with_it(open_shop, visit):
    shop = open_shop(boards(0, 0, 3, 0))
    shop.run(1)
    shop.station.reporter.report_gap(9000, "before the lot")
    shop.station.jobs.start_lot("7")
    shop.station.reporter.report_gap(90, "in the lot")
    *_, knotty = shop.run(2)
    page = visit(shop, "history", "phone", timezone_id="Asia/Kolkata")
    expect(page.locator(".piece")).to_have_count(3)
    assert page.locator(".piece").first.bounding_box()["y"] < 600
    page.locator(".filters summary").click()
    page.locator("[name=product]").select_option("pine")
    page.locator("[name=lot]").select_option("7")
    expect(page.locator(".piece")).to_have_count(2)
    page.reload()
    expect(page.locator(".filters summary")).to_have_text("Filter: All time, product pine, lot 7")
    expect(page.locator(".piece")).to_have_count(2)

    shop.run(1)
    press(page, "Download CSV")
    with page.expect_download() as download:
        press(page, "Download")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    local = datetime.fromisoformat(rows[-1]["time"].replace("Z", "+00:00")).astimezone(ZoneInfo("Asia/Kolkata"))
    assert (len(rows), rows[-1]["local_time"][-8:]) == (2, f"{local:%H:%M:%S}")
    assert "+05:30" in rows[-1]["time_zone"]
    expect(page.locator(".piece").first).to_contain_text(f"{local:%H:%M:%S}")
    report = shop.api.get(page.get_by_role("link", name="Shift report").get_attribute("href")[4:]).text
    assert all(text in report for text in ("<b>2</b>pieces", "0.09 m of belt", "+05:30"))

    page.locator(".piece").first.dblclick()
    expect(page.get_by_role("dialog")).to_have_count(1)
    deciding = rf"Deciding rule[^_]* \(a rule of grade {knotty.rule.split('.')[0]}\)$"
    expect(page.locator("dialog .facts")).to_contain_text(re.compile(deciding))
    expect(page.locator(".face .deciding")).to_be_visible()
    page.get_by_label("Outlines").uncheck()
    expect(page.locator(".face polygon").first).to_be_hidden()
    assert_fits_the_screen(page)
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator(".piece")).to_have_count(2)

    page.context.set_offline(True)
    press(page, "Refresh")
    expect(page.locator("main")).to_contain_text("does not answer")
    page.context.set_offline(False)
    expect(page.locator(".piece")).to_have_count(3)


def test_signing_out_and_a_new_password_lead_to_a_form_that_stays(open_shop, visit):
    shop = open_shop(boards(0), password=PASSWORD)
    page = visit(shop)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.locator(".verdict")).to_be_visible()
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    shop.api.cookies.update(cookies)
    assert shop.api.get("status").status_code == 401
    with serve_page(shop.station, WebSettings(port=0, password=PASSWORD)) as url:
        assert shop.api.get(f"{url}api/status").status_code == 401

    page.goto(f"{shop.url}#code={PASSWORD}")
    page.reload()
    expect(page.locator(".verdict")).to_be_visible()
    page.context.clear_cookies()  # as a new password does
    expect(page.get_by_label("Password")).to_be_visible()
    page.evaluate("location.hash = '#history'")
    page.goto(f"{shop.url}api/history/report?lot=7")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.locator("body")).to_contain_text("Only lot 7")


def test_a_pause_shows_and_ends_while_the_disk_is_nearly_full(open_shop, visit, monkeypatch):
    monkeypatch.setattr(recorder, "free_space", lambda *_: False)
    shop = open_shop(boards(0))
    shop.run(1)
    page = visit(shop)
    expect(page.locator("#condition")).to_have_text("Disk trouble")
    expect(page.locator(".verdict")).to_have_class("verdict pass")
    press(page, "Pause")
    expect(page.locator(".verdict")).to_contain_text("Paused")
    press(page, "Resume")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
