"""Each part of the page, used as an operator would use it."""

import csv
import re
from dataclasses import replace

import cv2
import pytest
from playwright.sync_api import expect

from tests.web.shop import assert_fits_the_screen, boards, press

pytestmark = pytest.mark.browser

BACKGROUND_JOB_MS = 300_000  # teaching and comparing give way to all other work on the machine
MARKUP = '=1+1 <img src=x onerror="alert(1)">'


def test_live_follows_the_belt_and_says_when_it_cannot(open_shop, visit):
    shop = open_shop(boards(0, 3, 3, 0, 0))
    page = visit(shop, screen="phone")
    expect(page.locator(".verdict")).to_contain_text("No piece has come yet")
    shop.run(1)
    expect(page.locator(".verdict")).to_contain_text("PassGradeA")
    expect(page.locator(".cuts span")).to_have_count(len(shop.records[0].cuts))
    press(page, "Switch product")
    page.get_by_role("dialog").get_by_role("combobox").select_option("ungraded")
    press(page, "Switch")
    expect(page.locator(".job")).to_contain_text("any defect rejects")
    record = shop.run(2)[1]
    expect(page.locator(".verdict")).to_contain_text(re.compile(f"Reject{re.escape(record.reason)}Piece 3", re.I))
    expect(page.locator(".strip rect")).to_have_count(record.defect_count)
    expect(page.locator(".view polygon")).to_have_count(len(shop.station.live().findings))
    expect(page.locator(".belt")).to_contain_text("115.2 m/min")
    assert_fits_the_screen(page)
    press(page, "Pause")
    expect(page.locator("#alarms")).to_contain_text("not inspected")
    press(page, "Resume")
    expect(page.locator("#alarms")).to_be_empty()
    shop.rig.lamp.set_level(0)
    for _ in range(100):
        shop.station.step()
    expect(page.locator("#alarms")).to_contain_text(shop.station.state().alarms["drift"])
    page.context.set_offline(True)
    expect(page.locator("#alarms")).to_contain_text("What you see is out of date")


def test_history_filters_and_exports_and_names_stay_text(open_shop, visit):
    shop = open_shop(boards(0, 0, 3, 3))
    shop.run(1)
    page = visit(shop)
    press(page, "Start a lot")
    page.get_by_label("Lot name or number").fill(MARKUP)
    page.get_by_role("dialog").get_by_label("Supplier").fill("Sägewerk & Söhne")
    press(page, "Start")
    expect(page.locator(".job")).to_contain_text(MARKUP)
    record = shop.run(3)[-1]
    in_lot = [each for each in shop.records if each.lot]
    page.get_by_role("link", name="History").click()
    expect(page.locator(".piece")).to_have_count(4)
    expect(page.locator(".card", has_text="Yield by supplier")).to_contain_text("Sägewerk & Söhne")
    page.locator("[name=lot]").select_option(MARKUP)
    expect(page.locator(".piece")).to_have_count(len(in_lot))
    assert page.locator("img[src=x]").count() == 0

    press(page, "Download CSV")
    with page.expect_download() as download:
        press(page, "Download")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["lot"] for row in rows] == [f"'{MARKUP}"] * len(in_lot)
    with page.expect_popup() as report:
        page.get_by_role("link", name="Shift report").click()
    expect(report.value.locator("body")).to_contain_text(MARKUP)
    report.value.close()

    page.locator(".piece").first.click()
    expect(page.locator(".defect")).to_have_count(record.defect_count)
    press(page, "Close")

    page.locator("[name=period]").select_option("between")
    page.locator("[name=until]").fill("2001-01-01T00:00")
    expect(page.locator("main")).to_contain_text("No piece matches")
    assert_fits_the_screen(visit(shop, "history", "phone"))


def test_set_up_leads_to_a_profile_that_the_station_uses(open_shop, visit):
    shop = open_shop(boards(0) * 500)  # the belt runs on meanwhile
    page = visit(shop, "set-up", "phone")
    page.get_by_label("Fastest belt speed").fill("20")
    press(page, "Start calibration")
    expect(page.locator(".sharpness")).to_contain_text("%")
    for number in range(1, 7):
        expect(page.locator("main h2")).to_contain_text(f"Step {number} of 6")
        assert_fits_the_screen(page)
        if number == 2:
            page.get_by_label("Length of the line").fill("15")
            press(page, "Measure")
            expect(page.locator(".note")).to_contain_text("10 times smaller than under the profile in use")
            page.get_by_label("Length of the line").fill("15 cm")
        press(page, "Measure")
    page.get_by_label("Name of the profile").fill("../New lamp")
    press(page, "Save and use")
    expect(page.locator(".facts")).to_contain_text("new-lamp")
    record = shop.run(2)[-1]
    assert (record.profile, record.verdict, record.width_mm) == ("new-lamp", "pass", pytest.approx(100, abs=1))
    press(page, "Use this one")
    expect(page.locator(".facts")).to_contain_text("simulated")
    assert shop.station.product.profile.name == "simulated"


def test_a_surface_is_taught_and_a_defective_piece_rejected_with_nothing_but_the_page(open_shop, visit):
    drawings = boards(3, *[0] * 16)
    cv2.circle(drawings[-1].pixels, (200, 600), 30, (200, 60, 20), -1)  # paint: no defect that `lumber` was taught
    shop = open_shop(drawings)
    shop.run(13)
    page = visit(shop, "teach", "phone")
    page.get_by_label("Piece 1 is good").uncheck()
    page.get_by_label("The unticked pieces are flawed").check()
    page.get_by_label("Name of the surface").fill("Clear pine")
    shop.run(1)
    page.reload()
    expect(page.get_by_role("button", name="List 1 newer piece")).to_be_visible()
    expect(page.locator("main")).to_contain_text("12 good pieces chosen")
    shop.station.jobs.set_sensitivity(0.3)
    press(page, "Teach")
    expect(page.locator(".note")).to_be_visible(timeout=BACKGROUND_JOB_MS)
    expect(page.locator(".note")).to_contain_text("Model clear-pine is ready")
    expect(page.locator(".note")).to_contain_text("caught 1 of the 1 flawed pieces")
    press(page, "Compare it first")
    expect(page.locator(".replay")).to_contain_text("The grading rules do not name", timeout=BACKGROUND_JOB_MS)
    expect(page.locator(".replay")).to_contain_text("taught from 13 of these pieces")
    assert_fits_the_screen(page)
    press(page, "Use clear-pine")
    expect(page.locator(".toast")).to_contain_text("any such defect rejects")
    expect(page.locator(".toast")).to_contain_text("sensitivity of +0.3 stays with lumber")
    assert shop.station.product.model.card.outline == "rectangle"
    *_, good, painted = shop.run(3)
    assert (good.model, good.verdict, painted.verdict) == ("clear-pine", "pass", "reject")
    press(page, "Roll back")
    expect(page.locator(".toast")).to_contain_text("Back to lumber")
    assert shop.station.product.judge.rules is not None


def test_sensitivity_is_tried_on_stored_pieces_before_it_is_used(open_shop, visit):
    *knotty, clear = boards(3, 3, 3, 0)
    # Half faded, since plain defects are found at any sensitivity.
    shop = open_shop([replace(board, pixels=board.pixels // 2 + clear.pixels // 2) for board in knotty])
    records = shop.run(3)
    shop.api.post(f"pieces/{records[0].id}/annotations", json={"kind": "false_alarm", "defect_index": 0})
    page = visit(shop, "teach")
    page.get_by_role("slider").fill("-1")
    use = page.get_by_role("button", name="Use sensitivity -1")
    expect(use).to_be_visible(timeout=BACKGROUND_JOB_MS)
    now, other = map(int, page.get_by_role("row", name="Defects found").locator("b").all_inner_texts())
    assert other < now == pytest.approx(sum(record.defect_count for record in records), abs=1)
    expect(page.get_by_role("row", name="Marked false alarms").locator("b").first).to_have_text("1 of 1")
    assert shop.station.product.sensitivity == 0
    use.click()
    expect(page.locator("main")).to_contain_text("In use: -1")
    assert shop.station.product.sensitivity == -1
